package cluster_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/trackbeam/trackbeam/pipeline/cluster"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func file(t *testing.T, name, contents string) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, []byte(contents), 0o666))
	return path
}

func parquetFile(t *testing.T, rowsJSON string, groupRows int64, fields ...arrow.Field) string {
	for i := range fields {
		fields[i].Nullable = true
	}
	table := must(array.TableFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), []string{rowsJSON}))
	var out bytes.Buffer
	must(0, pqarrow.WriteTable(table, &out, groupRows, nil, pqarrow.DefaultWriterProps()))
	return file(t, "t.parquet", out.String())
}

// An outcome is a result's header and then its rows, in order of file and row.
type outcome struct {
	rows    [][]string
	model   *kmeans.Model
	summary *cluster.Summary
}

func run(t *testing.T, runner string, c cluster.Config) (o outcome, err error) {
	c.Output, c.Format = cmp.Or(c.Output, filepath.Join(t.TempDir(), "out")), tableio.CSV
	job, err := cluster.New(t.Context(), c)
	if err == nil {
		o.summary, err = job.Run(t.Context(), runner)
	}
	if err != nil {
		if _, absent := os.Stat(c.Output); absent == nil {
			t.Errorf("a run that failed with %v left its folder", err)
		}
		return o, err
	}
	var header []string
	for _, part := range must(filepath.Glob(filepath.Join(c.Output, "clusters", "*"))) {
		lines := must(csv.NewReader(bytes.NewReader(must(os.ReadFile(part)))).ReadAll())
		header, o.rows = lines[0], append(o.rows, lines[1:]...)
	}
	slices.SortFunc(o.rows, func(a, b []string) int {
		return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(must(strconv.Atoi(a[1])), must(strconv.Atoi(b[1]))))
	})
	o.rows, o.model = slices.Insert(o.rows, 0, header), must(kmeans.ReadModel(t.Context(), filepath.Join(c.Output, "model.json")))
	return o, nil
}

// withoutFiles returns the table as text, but for its first column.
func (o outcome) withoutFiles() string {
	var lines []string
	for _, row := range o.rows {
		lines = append(lines, strings.Join(row[1:], ","))
	}
	return strings.Join(lines, " ")
}

func TestEveryRowGetsItsNearestCentroid(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var points [][2]float64
	var text strings.Builder
	var objects []string
	text.WriteString("x,name,y\n")
	for i := range 30_000 {
		p := [2]float64{float64(i%3*5) + rng.NormFloat64(), float64(rng.IntN(1000))}
		points, objects = append(points, p), append(objects, fmt.Sprintf(`{"y":%v,"name":"n%d","x":%v}`, p[1], i, p[0]))
		fmt.Fprintf(&text, "%v,n%d,%v\n", p[0], i, p[1])
	}
	c := cluster.DefaultConfig(file(t, "t.csv", text.String()), parquetFile(t, "["+strings.Join(objects, ",")+"]", 7000,
		arrow.Field{Name: "y", Type: arrow.PrimitiveTypes.Int32}, arrow.Field{Name: "name", Type: arrow.BinaryTypes.String}, arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Float64}))
	c.Keep, c.Clusters.K = []string{"name"}, 10
	var first outcome
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		o := must(run(t, runner, c))
		if first.model == nil {
			first = o
		}
		if len(o.rows) != 1+2*len(points) || !reflect.DeepEqual(o.rows, first.rows) || !reflect.DeepEqual(o.model, first.model) {
			t.Fatalf("got %d rows, or others than on the first runner", len(o.rows))
		}
		for i, row := range o.rows[1:] {
			p, deviation := points[i%len(points)], o.model.Scaling.Deviation
			var distances []float64
			for _, centroid := range o.model.Centroids {
				distances = append(distances, math.Hypot((p[0]-centroid[0])/deviation[0], (p[1]-centroid[1])/deviation[1]))
			}
			least, number := slices.Min(distances), strconv.Itoa(i%len(points))
			if row[0] != c.Inputs[i/len(points)] || row[1] != number || row[2] != strconv.Itoa(slices.Index(distances, least)) ||
				math.Abs(must(strconv.ParseFloat(row[3], 64))-least) > 1e-12 || row[4] != "n"+number {
				t.Fatalf("got %v for %v, which is at %v", row, p, distances)
			}
		}
		for i, c := range o.summary.Clusters {
			if c.Rows != o.model.Sizes[i] {
				t.Errorf("the summary has %+v, and the model %d rows", c, o.model.Sizes[i])
			}
		}
	})
}

func small(inputs ...string) cluster.Config {
	c := cluster.DefaultConfig(inputs...)
	c.Clusters.K, c.Clusters.Unscaled = 2, true
	return c
}

func TestSpellingsOfOneTable(t *testing.T) {
	const clean = "x,y\n0.5,1\n2.5,1\n,1\n10.5,4\n10.5,8\n"
	const want = "row,cluster,distance 0,0,1.0 1,0,1.0 2,, 3,1,2.0 4,1,2.0"
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write([]byte(clean)))
	must(0, w.Close())
	inputs := map[string]string{}
	for name, text := range map[string]string{
		"clean": clean, "gzip": zipped.String(),
		"a spreadsheet's":  "\ufeffx;y;\r\n0,5;1;\r\n2,5;1;\r\n#N/A;1;\r\n\r\n10,5;4;\r\n10,5;8;",
		"blanks":           "x;y\n0.5;1\n2.5;1\n  \n10.5;4\n10.5;8\n",
		"quoted commas":    "x,y\n\"0,5\",1\n\"2,5\",1\nNULL,1\n\"10,5\",4\n\"10,5\",8\n",
		"pandas' index":    ",0,1\n0,5e-1,1.0\n1,2.5,1.0\n2,nan,1.0\n3,10.5,4.0\n4,10.5,8.0\n",
		"tabs and a label": " x \tlabel\ty\n 0.5\ta\t+1\n2.5\t\"b\nc\"\t1\n-inf\t7\t1\n10.5\td\t4\n10.5\te\t8\n",
	} {
		inputs[name] = file(t, "t.csv", text)
	}
	for _, types := range [][2]arrow.DataType{
		{arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Uint8}, {&arrow.Decimal128Type{Precision: 20, Scale: 3}, arrow.PrimitiveTypes.Uint64},
		{arrow.FixedWidthTypes.Float16, arrow.PrimitiveTypes.Int64},
	} {
		inputs[types[0].Name()] = parquetFile(t, `[{"x":0.5,"y":1,"l":[1]},{"x":2.5,"y":1},{"y":1},{"x":10.5,"y":4},{"x":10.5,"y":8}]`, 2,
			arrow.Field{Name: "l", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32)}, arrow.Field{Name: "x", Type: types[0]}, arrow.Field{Name: "y", Type: types[1]})
	}
	for name, input := range inputs {
		if o, err := run(t, "direct", small(input)); err != nil || o.withoutFiles() != want || o.summary.Rows.Missing != 1 || len(o.summary.Rows.MissingIn) == 0 {
			t.Errorf("%s: got %s (%v)", name, o.withoutFiles(), err)
		}
	}
}

func TestKeptColumnsKeepTheirValues(t *testing.T) {
	c := small(parquetFile(t, `[{"distance":1,"cluster":"=a","id":9007199254740993,"at":"2026-01-02T03:04:05.678Z","day":"2026-01-02","ok":true},{"distance":5}]`, 10,
		arrow.Field{Name: "distance", Type: arrow.PrimitiveTypes.Int32}, arrow.Field{Name: "cluster", Type: arrow.BinaryTypes.String},
		arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}, arrow.Field{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ms},
		arrow.Field{Name: "day", Type: arrow.FixedWidthTypes.Date32}, arrow.Field{Name: "ok", Type: arrow.FixedWidthTypes.Boolean}))
	c.Columns, c.Keep = []string{"distance"}, []string{"distance", "cluster", "id", "at", "day", "ok", "id"}
	const want = "row,cluster,distance,input_distance,input_cluster,id,at,day,ok 0,0,0.0,1,'=a,9007199254740993,2026-01-02T03:04:05.678Z,2026-01-02,true 1,1,0.0,5,,,,,"
	if got := must(run(t, "direct", c)).withoutFiles(); got != want {
		t.Errorf("got %s", got)
	}
	c = small(file(t, "t.csv", "x,id\n1,007\n2,\n"))
	c.Columns, c.Keep = []string{"x"}, []string{"id"}
	if got := must(run(t, "direct", c)).withoutFiles(); got != "row,cluster,distance,id 0,0,0.0,007 1,1,0.0," {
		t.Errorf("got %s", got)
	}
	c = small(file(t, "t.csv", "x,id\n1.50,007\n2,9007199254740993\n"), parquetFile(t, `[{"x":1}]`, 1, arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int32}, arrow.Field{Name: "id", Type: arrow.Null}))
	c.Keep = []string{"x", "id"}
	if got := must(run(t, "direct", c)).withoutFiles(); got != "row,cluster,distance,x,id 0,0,0.0,1.5,007 1,1,0.0,2.0,9007199254740993 0,,,1.0," {
		t.Errorf("features that are kept give %s", got)
	}
}

func TestFirstRowsAndASavedModel(t *testing.T) {
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		c := small(file(t, "t.csv", "x\nNA\n10\n9\n0\n1\n"))
		c.FirstRows, c.Clusters.MaxRounds, c.Output = true, 1, t.TempDir()
		if o := must(run(t, runner, c)); !reflect.DeepEqual(o.model.Centroids, [][]float64{{10}, {10.0 / 3}}) {
			t.Errorf("one round gives %v", o.model.Centroids)
		}
		next := cluster.DefaultConfig(file(t, "u.csv", "other,X\n0,12\n0,1e300\n"))
		next.Model = filepath.Join(c.Output, "model.json")
		if o := must(run(t, runner, next)); o.withoutFiles() != "row,cluster,distance 0,0,2.0 1,0,+Inf" || len(o.summary.Clusters) != 2 {
			t.Errorf("the saved model gives %s", o.withoutFiles())
		}
	})
}

func TestBadTablesAreRefusedByCause(t *testing.T) {
	many := strings.Repeat("1,2\n", 50_000)
	whole := string(must(os.ReadFile(parquetFile(t, `[{"x":1}]`, 1, arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int32}))))
	for text, want := range map[string]string{
		"":                           "has no rows",
		"x,y\n":                      "has no rows",
		"a,b\nc,d\n":                 `no column of numbers; its columns, which its first line must name, are "a", "b"`,
		"1.5,2\n3,4\n":               "add a header",
		"x,x\n1,2\n":                 `two columns called "x"`,
		"x,y\n" + many + "3,oops\n":  `row 50000 has "oops" in column "y", which is not a number`,
		"x,y\n" + many + "3":         `row 50000, "3", has a stray quote, or not the header's 2 cells`,
		"x\ty\n1,234\t1\n987\t2\n":   "thousands",
		"x;y\n1.234;1\n2,5;2\n":      "thousands",
		"x;y\n1.234;0,5\n987;2\n":    "thousands",
		"x;y\n1.234;1\n987;2\n":      "thousands",
		"x,y\n1 234,1\n5 678,2\n":    `"1 234" in column "x"`,
		"x,y\n1,\n,2\n,3\n":          `each of the 3 rows lacks a value, 2 of them in "x"`,
		"x\n1e200\n1\n":              `"x" holds a value as large as 1e+200`,
		"x\n3.4e38\n1\n2\n3\n":       `"x" holds a value of about`,
		whole[:len(whole)-9]:         "cut short or damaged",
		wide(kmeans.MaxFeatures + 1): "1025 features, and the limit is 1024",
	} {
		if _, err := run(t, "direct", small(file(t, "t.csv", text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		for want, second := range map[string]string{`b.csv: row 1 has "?"`: "x,y\n1,2\n?,2\n", `b.csv has no column "y"`: "x\n1\n"} {
			if _, err := run(t, runner, small(file(t, "a.csv", "x,y\n"+many), file(t, "b.csv", second))); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func wide(columns int) string {
	var names []string
	for i := range columns {
		names = append(names, fmt.Sprint("c", i))
	}
	return strings.Join(names, ",") + "\n" + strings.Repeat("1,", columns-1) + "1\n"
}

func TestWidestTable(t *testing.T) {
	if o := must(run(t, "direct", small(file(t, "t.csv", wide(kmeans.MaxFeatures))))); len(o.model.Centroids) != 1 || !strings.Contains(o.summary.Notes[0], "k shrank from 2 to 1") {
		t.Errorf("got %+v", o.summary)
	}
}
