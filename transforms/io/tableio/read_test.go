package tableio_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

type ride struct {
	RideID int64
	At     time.Time
	Fare   *float64
	Paid   bool
	Note   string
}

type one[T any] struct{ X T }

func init() {
	for _, t := range []reflect.Type{
		reflect.TypeFor[ride](), reflect.TypeFor[one[int64]](), reflect.TypeFor[one[float64]](), reflect.TypeFor[one[string]](),
		reflect.TypeFor[one[time.Time]](), reflect.TypeFor[one[bool]](), reflect.TypeFor[one[*int64]](),
	} {
		beam.RegisterType(t)
	}
}

func save(t *testing.T, name, contents string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(contents), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

// readRows returns the rows and the rejected ones, or the error of Inspect or of the run.
func readRows[T any](t *testing.T, runner string, params tableio.SourceParams) (rows []T, bad []tableio.BadRow, err error) {
	runErr := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) {
		var good, rejected beam.PCollection
		good, rejected, err = tableio.ReadRows[T](t.Context(), p.Scope, params)
		if err != nil {
			beam.Impulse(p.Scope)
			return
		}
		beamtest.Check(p, good, func(got []T) { rows = got })
		beamtest.Check(p, rejected, func(got []tableio.BadRow) { bad = got })
	})
	return rows, bad, cmp.Or(err, runErr)
}

func from(path string) tableio.SourceParams { return tableio.SourceParams{Inputs: []string{path}} }

func writeRows[T any](t *testing.T, rows []T, p tableio.Params) string {
	p.Dir = filepath.Join(t.TempDir(), "table")
	if err := beamtest.RunOn(t, "direct", func(b *beamtest.Pipeline) { tableio.WriteRows[T](b.Scope, beam.CreateList(b.Scope, rows), p) }); err != nil {
		t.Fatal(err)
	}
	return p.Dir
}

func TestRowsComeBackAsTheyWereWrittenHoweverTheFilesAreCut(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var want []ride
	for i := range 600 {
		r := ride{RideID: 1234567890123456789 + int64(i), At: time.UnixMicro(rng.Int64N(2e15)).UTC(), Paid: i%3 == 0}
		r.Note = []string{"", "São Paulo", "a, \"b\"", "007", "null"}[i%5]
		if i%4 > 0 {
			r.Fare = new(rng.NormFloat64())
		}
		want = append(want, r)
	}
	for _, format := range []tableio.Format{tableio.CSV, tableio.JSONL, tableio.Parquet} {
		for _, by := range [][]string{nil, {"Paid", "Note"}} {
			params := from(writeRows(t, want, tableio.Params{Format: format, PartitionBy: by}))
			params.ChunkBytes = 700
			t.Run(fmt.Sprint(format, by), func(t *testing.T) {
				beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
					got, bad, err := readRows[ride](t, runner, params)
					if diff := beamtest.Diff(got, want, 0); diff != "" || len(bad) > 0 || err != nil {
						t.Errorf("%v, %v\n%s", bad, err, diff)
					}
				})
			})
		}
	}
}

func TestFoldersAreColumns(t *testing.T) {
	want := visits(40, nil, new(""), new("../a/b"), new("x=1%20+"), new("NULL"), new("__HIVE_DEFAULT_PARTITION__"), new("St."))
	got, _, err := readRows[visit](t, "direct", from(writeRows(t, want, tableio.Params{PartitionBy: []string{"City", "Day"}})))
	if diff := beamtest.Diff(got, want, 0); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	for path, want := range map[string]string{"x=far/x=100%/a.csv": "100%", "X=São Paulo/a.csv": "São Paulo", "x=NULL/a.csv": "NULL"} {
		got, _, err := readRows[one[string]](t, "direct", from(save(t, path, "y\n1\n2\n")))
		if !slices.Equal(got, []one[string]{{want}, {want}}) || err != nil {
			t.Errorf("%s gives %v, %v", path, got, err)
		}
	}
}

// cells reads each cell as a file of its own, and returns what becomes of it: a value, or a cause.
func cells[T any](t *testing.T, params tableio.SourceParams, cells ...string) (outcomes []string) {
	for _, cell := range cells {
		params.Inputs, params.MaxBad = []string{save(t, "a.csv", "x\ty\n"+cell+"\ta\n")}, 1
		rows, bad, err := readRows[one[T]](t, "direct", params)
		switch {
		case err != nil:
			outcomes = append(outcomes, err.Error())
		case len(bad) == 1 && len(rows) == 0:
			outcomes = append(outcomes, bad[0].Cause)
		default:
			outcomes = append(outcomes, fmt.Sprint(rows, bad))
		}
	}
	return outcomes
}

func TestCells(t *testing.T) {
	var plain tableio.SourceParams
	check := func(got []string, want ...string) {
		t.Helper()
		if !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check(cells[int64](t, plain, " -9223372036854775808 ", "+12.00", "1.5", "9223372036854775808", "3.56938E+14", "9007199254740992.0", "1,000", "", "N/A"),
		"[{-9223372036854775808}]", "[{12}]", "not a whole", "not a whole", "not a whole", "lost its last digits", "could mark thousands", "is missing", "is missing")
	check(cells[int64](t, plain, "1.000", "1.0000"), "could mark thousands", "[{1}]")
	check(cells[time.Time](t, plain, "20240103", "20240103040506", "2021", "45292", "2024010112", "09:30"),
		"[{2024-01-03 00:00:00", "[{2024-01-03 04:05:06", "give a TimeFormat", "give a TimeFormat", "give a TimeFormat", "clocks without dates")
	check(cells[*int64](t, plain, "", "NULL"), "[{<nil>}]", "[{<nil>}]")
	check(cells[float64](t, plain, "1e3", "1,5", "", "abc"), "[{1000}]", "[{1.5}]", "[{NaN}]", "not a number")
	check(cells[bool](t, plain, "TRUE", "0", "no", "2"), "[{true}]", "[{false}]", "[{false}]", "neither")
	check(cells[string](t, plain, "007", "caf\xe9"), "[{007}]", "not UTF-8")
	const want = "[{2026-03-13 04:00:00 +0000 UTC}]"
	check(cells[time.Time](t, plain, "2026-03-13T12:00:00+08:00", "1773374400000", "13/03/2026 04:00", "3/13/2026 4:00 AM", "46094.166666666664", "soon", "02/03/2026 04:00"),
		want, want, want, want, want, "not a time", "no date shows whether")
	check(cells[time.Time](t, tableio.SourceParams{Timezone: "Asia/Taipei"}, "2026-03-13 12:00:00", "2026-03-13 04:00:00Z"), want, want)
	check(cells[time.Time](t, tableio.SourceParams{TimeFormat: "%d.%m.%Y %Hh"}, "13.03.2026 04h"), want)
	check(cells[time.Time](t, tableio.SourceParams{DateOrder: "mdy"}, "03/02/2026", "13/02/2026"), "2026-03-02", "needs another DateOrder")
}

func TestFilesAsOthersWriteThem(t *testing.T) {
	folder := func(contents ...string) tableio.SourceParams {
		var params tableio.SourceParams
		for _, text := range contents {
			params.Inputs = append(params.Inputs, save(t, "a", text))
		}
		return params
	}
	years := func(params tableio.SourceParams) string {
		rows, bad, err := readRows[one[time.Time]](t, "direct", params)
		var years []int
		for _, row := range rows {
			years = append(years, row.X.Year())
		}
		slices.Sort(years)
		return fmt.Sprint(slices.Compact(years), len(bad), err)
	}
	const day, infinity = 86400e6, math.MaxInt64
	endless := filepath.Join(t.TempDir(), "table")
	beamtest.Collect[*tableio.Table](func(s beam.Scope) beam.PCollection {
		b := &columnar.Batch{Columns: []columnar.Column{{Name: "x", Kind: columnar.Timestamp, Ints: []int64{day, 2 * day, infinity}}}}
		return tableio.Write(s, beam.Create(s, b), tableio.Params{Dir: endless, Schema: b.Schema()})
	})
	for want, params := range map[string]tableio.SourceParams{
		"[1968 1971 1990 2000 2024] 0 <nil>": folder("x\n1704067200000\n44582400000\n-63158400000\n946684800000\n631152000000\n", "x\n44582400000\n"),
		"in one file and":                    folder("x\n1704067200000\n", "x\n1704067200\n"),
		"[2024] 1 <nil>":                     folder("x\n" + strings.Repeat("2024-01-01\n", 30) + "01/02/2025\n"),
		"[2023] 1 <nil>":                     folder("x\n2023-01-01\n2023-01-02\n", "x\nsoon\n"),
		"2 of 3 rows are bad":                folder("x\n2023-01-01\n", "x\nsoon\n", "x\nlater\n"),
		"[2022] 0 <nil>":                     folder("x,y\n2022-01-01,a\n,\n,\n , \n"),
		"[1970] 1 <nil>":                     from(endless),
	} {
		if got := years(params); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	optional, _, err := readRows[one[*int64]](t, "direct", folder(`{"x":5,"s":"1,5"}`, `{"y":1}`))
	if diff := beamtest.Diff(optional, []one[*int64]{{new(int64(5))}, {nil}}, 0); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	floats, _, err := readRows[one[float64]](t, "direct", folder(`{"x":1.125,"s":"1,5"}`))
	if !slices.Equal(floats, []one[float64]{{1.125}}) || err != nil {
		t.Errorf("got %v, %v", floats, err)
	}
}

func TestSpacesThatAreNoData(t *testing.T) {
	got, bad, err := readRows[one[string]](t, "direct", from(save(t, "a.csv", "y, x\n1, a\n  \n2,  b\n3, \n")))
	if diff := beamtest.Diff(got, []one[string]{{"a"}, {" b"}, {""}}, 0); diff != "" || len(bad) > 0 || err != nil {
		t.Errorf("%v, %v\n%s", bad, err, diff)
	}
}

func TestACharacterThatIsSplitBetweenCellsIsNoText(t *testing.T) {
	got, bad, err := readRows[one[string]](t, "direct", from(save(t, "a.csv", "x\na\nb\nc\xc3\n\xa9d\n")))
	if len(got) != 2 || len(bad) != 2 || err != nil {
		t.Errorf("got %v, %v, %v", got, bad, err)
	}
}

func TestOneLateDateSettlesTheOrderAndOneOfEachIsRefused(t *testing.T) {
	early := "x\n" + strings.Repeat("02/03/2026\n", 3000)
	got, _, err := readRows[one[time.Time]](t, "direct", from(save(t, "a.csv", early+"03/13/2026\n")))
	if err != nil || len(got) != 3001 || !slices.Contains(got, one[time.Time]{time.Date(2026, 2, 3, 0, 0, 0, 0, time.UTC)}) {
		t.Errorf("got %d rows, %v", len(got), err)
	}
	_, _, err = readRows[one[time.Time]](t, "direct", from(save(t, "a.csv", "x\n13/03/2026\n"+early[2:]+"03/13/2026\n")))
	if err == nil || !strings.Contains(err.Error(), "make them alike") {
		t.Errorf("got %v", err)
	}
}

func TestParquetIsReadAsOtherKindsWhereThatLosesNothing(t *testing.T) {
	floats, bad, err := readRows[one[int64]](t, "direct", from(writeRows(t, []one[float64]{{3}, {-4}, {5e15}, {0.5}, {math.MaxInt64}}, tableio.Params{})))
	if beamtest.Diff(floats, []one[int64]{{3}, {-4}, {5e15}}, 0) != "" || len(bad) != 2 || err != nil {
		t.Errorf("got %v, %v, %v", floats, bad, err)
	}
	seconds := from(writeRows(t, []one[int64]{{1773374400}}, tableio.Params{}))
	times, _, timeErr := readRows[one[time.Time]](t, "direct", seconds)
	texts, _, textErr := readRows[one[string]](t, "direct", seconds)
	if got := fmt.Sprint(times, texts, timeErr, textErr); got != "[{2026-03-13 04:00:00 +0000 UTC}] [{1773374400}] <nil> <nil>" {
		t.Errorf("got %s", got)
	}
	_, _, err = readRows[one[int64]](t, "direct", from(writeRows(t, []one[bool]{{true}}, tableio.Params{})))
	if err == nil || !strings.Contains(err.Error(), "cannot be read as") {
		t.Errorf("got %v", err)
	}
}

func TestBadRowsAreRejectedUntilTheFileLooksMisread(t *testing.T) {
	file := func(good int, rest string) tableio.SourceParams {
		params := from(save(t, "a.csv", "x,y\n"+strings.Repeat("1,a\n", good)+rest))
		params.ChunkBytes = 100
		return params
	}
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		params := file(100, "oops,a\n2,a,extra\n")
		rows, bad, err := readRows[one[int64]](t, runner, params)
		want := []tableio.BadRow{
			{File: params.Inputs[0], Row: -1, Byte: 404, Column: "X", Text: "oops", Cause: "is not a whole number of at most 64 bits"},
			{File: params.Inputs[0], Row: -1, Byte: 411, Text: "2,a,extra", Cause: "has a stray quote, or not the header's 2 cells"},
		}
		if diff := beamtest.Diff(bad, want, 0); diff != "" || len(rows) != 100 || err != nil {
			t.Errorf("%d rows, %v\n%s", len(rows), err, diff)
		}
		for want, params := range map[string]tableio.SourceParams{
			`21 of 121 rows are bad: the row at byte 404 has "?" in column "X"`: file(100, strings.Repeat("?,a\n", 21)),
			"span lines that look like rows":                                    file(3, "1,\"a\n2,b\n3,c\n4,d\"\n"),
		} {
			if _, _, err := readRows[one[int64]](t, runner, params); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
			params.MaxBad = 1
			if _, _, err := readRows[one[int64]](t, runner, params); err != nil {
				t.Error(err)
			}
		}
	})
	params := file(100, "oops,a\n")
	params.Schema = columnar.SchemaOf[one[int64]]()
	source, err := tableio.Inspect(t.Context(), params)
	if err == nil {
		err = beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) { tableio.Read(p.Scope, source) })
	}
	if err == nil || !strings.Contains(err.Error(), `the row at byte 404 has "oops"`) {
		t.Errorf("Read gives %v", err)
	}
}
