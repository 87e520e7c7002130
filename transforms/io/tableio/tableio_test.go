package tableio_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

func sample() *columnar.Batch {
	return &columnar.Batch{Columns: []columnar.Column{
		{Name: "s", Kind: columnar.String, Text: columnar.TextOf("=1+1", "-5", "a,\"b\"\né", "@x")},
		{Name: "d", Kind: columnar.String, Nullable: true, Dictionary: true, Text: columnar.TextOf("", "-x"), Codes: []uint32{1, 0, 9, 1}, Nulls: []bool{2: true}},
		{Name: "f", Kind: columnar.Float64, Nullable: true, Floats: []float64{3, 0.1, 1e300, math.Inf(1)}},
		{Name: "i", Kind: columnar.Int64, Nullable: true, Ints: []int64{1, -2, 3, 4}, Nulls: []bool{true}},
		{Name: "t", Kind: columnar.Timestamp, Ints: []int64{0, 1, 1e6, -1e6}},
		{Name: "b", Kind: columnar.Bool, Bools: []bool{true, false, false, true}},
	}}
}

// written calls check with the contents of each part.
func written(t *testing.T, format tableio.Format, batches []*columnar.Batch, check func(t testing.TB, parts [][]byte)) {
	t.Helper()
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		dir := filepath.Join(p.TempDir(), "table")
		table := tableio.Write(p.Scope, beam.CreateList(p.Scope, batches), tableio.Params{Dir: dir, Format: format, Schema: sample().Schema()})
		beamtest.Check(p, table, func(got []*tableio.Table) {
			entries, err := os.ReadDir(dir)
			if err != nil || len(got) != 1 || len(entries) != len(got[0].Parts) || got[0].Rows != int64(4*len(batches)) {
				p.Fatalf("got %+v, with %v in the folder: %v", got, entries, err)
			}
			parts := make([][]byte, len(entries))
			for i, name := range got[0].Parts {
				if parts[i], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
					p.Fatal(err)
				}
			}
			check(p, parts)
		})
	})
}

func TestText(t *testing.T) {
	for _, c := range []struct {
		format  tableio.Format
		batches []*columnar.Batch
		want    string
	}{
		{tableio.CSV, nil, "s,d,f,i,t,b\n"},
		{tableio.JSONL, nil, ""},
		{tableio.CSV, []*columnar.Batch{sample()}, `s,d,f,i,t,b
"'=1+1","'-x",3.0,,1970-01-01T00:00:00Z,true
-5,"",0.1,-2,1970-01-01T00:00:00.000001Z,false
"a,""b""
é",,1e+300,3,1970-01-01T00:00:01Z,false
"'@x","'-x",+Inf,4,1969-12-31T23:59:59Z,true
`},
		{tableio.JSONL, []*columnar.Batch{sample()}, `{"s":"=1+1","d":"-x","f":3.0,"i":null,"t":"1970-01-01T00:00:00Z","b":true}
{"s":"-5","d":"","f":0.1,"i":-2,"t":"1970-01-01T00:00:00.000001Z","b":false}
{"s":"a,\"b\"\né","d":null,"f":1e+300,"i":3,"t":"1970-01-01T00:00:01Z","b":false}
{"s":"@x","d":"-x","f":null,"i":4,"t":"1969-12-31T23:59:59Z","b":true}
`},
	} {
		written(t, c.format, c.batches, func(t testing.TB, parts [][]byte) {
			if len(parts) != 1 || string(parts[0]) != c.want {
				t.Errorf("got %s\nwant %s", parts, c.want)
			}
		})
	}
}

func TestParquet(t *testing.T) {
	for _, copies := range []int{0, 1, 9000} {
		written(t, tableio.Parquet, slices.Repeat([]*columnar.Batch{sample()}, copies), func(t testing.TB, parts [][]byte) {
			rows, want := 0, sample().ToArrow()
			for _, part := range parts {
				table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(part), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
				if err != nil || table.NumCols() != want.NumCols() {
					t.Fatal(err)
				}
				for reader := array.NewTableReader(table, 4); reader.Next(); rows += 4 {
					for i, column := range reader.RecordBatch().Columns() {
						for row := range 4 {
							if got, want := column.ValueStr(row), want.Column(i).ValueStr(row); got != want {
								t.Fatalf("row %d of column %d is %s, want %s", rows+row, i, got, want)
							}
						}
					}
				}
			}
			if rows != 4*copies || copies > 1 && len(parts) < 2 {
				t.Errorf("got %d rows in %d parts", rows, len(parts))
			}
		})
	}
}

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	used := t.TempDir()
	if err := os.WriteFile(filepath.Join(used, "part-00000.csv"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	write := func(p tableio.Params) func(beam.Scope) {
		return func(s beam.Scope) { tableio.Write(s, beam.Create(s, sample()), p) }
	}
	checktest.Refused(t, map[string]func(beam.Scope){
		"set both Dir and Schema": write(tableio.Params{Dir: "x"}),
		"unknown format":          write(tableio.Params{Dir: "x", Schema: sample().Schema(), Format: "xls"}),
		"already holds a table":   write(tableio.Params{Dir: used, Schema: sample().Schema()}),
	})
}
