package fixio_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

func censusOf(t *testing.T, p fixio.Params) (census *fixio.Census) {
	t.Helper()
	p.MaxBad = 1
	source, err := fixio.Inspect(t.Context(), p)
	if err == nil {
		err = beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
			beamtest.Check(p, fixio.Read(p.Scope, source).Census, func(all []*fixio.Census) { census = all[0] })
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return census
}

// rejections returns the rows that are marked invalid and those that are inaccurate, and then the others that are rejected.
func rejections(t *testing.T, p fixio.Params) (counts [3]int64) {
	t.Helper()
	for _, file := range censusOf(t, p).Files {
		for reason, found := range file.Rejected {
			counts[(map[string]int{"marked_invalid": 1, "inaccurate": 2}[reason]+2)%3] += found.Rows
		}
	}
	return counts
}

// withColumn returns a CSV file with some cells, each after enough rows with the first for the shortcuts to run.
func withColumn(name string, cells ...string) string {
	text := "id,time,lat,lon," + name + "\n"
	for i, cell := range cells {
		for k := range 20 {
			text += fmt.Sprintf("a,%d,1,1,%s\n", 1767225600+100*i+k, cells[0])
		}
		text += fmt.Sprintf("a,%d,1,1,%s\n", 1767225650+100*i, cell)
	}
	return text
}

func TestWhatAFileSaysOfItsFixes(t *testing.T) {
	for text, want := range map[string][3]int64{
		withColumn("accuracy", "12", "", "200", "-1", "high", "200.5", `"2500,0"`):     {0, 2, 0},
		withColumn("Horizontal Accuracy (m)", "0", " 1e3 "):                            {0, 1, 0},
		withColumn("eph", "12.125 m", `"2,500.5"`, `"2.500,5"`, "2 500", "900m"):       {0, 4, 0},
		withColumn("coords.accuracy", "5", "900"):                                      {0, 1, 0},
		withColumn("speed.accuracy", "5", "900"):                                       {},
		withColumn("vertical_accuracy", "5", "900"):                                    {},
		withColumn("ACC", "1", "900"):                                                  {},
		withColumn("gps:hdop", "0.9", "20", "99.99"):                                   {0, 1, 0},
		withColumn("valid", "true", "", "NULL", "1", "A", "FALSE", "0", "V", "no"):     {4, 0, 0},
		withColumn("visible", "true", "false"):                                         {1, 0, 0},
		withColumn("fix_type", "3d", "none", "0"):                                      {2, 0, 0},
		withColumn("import-marked-outlier,manually-marked-outlier", "false,", ",true"): {1, 0, 0},
		withColumn("is_outlier,manually-marked-valid", ",", "true,true"):               {},
		withColumn("hdop,valid", "1,1", "50,0", "50,1"):                                {1, 1, 0},
		"mmsi,time,lat,lon\n1,1767225600,91,181\n1,1767225601,91,18\n":                 {1, 0, 1},
		`{"id":1,"time":1767225600,"lat":1,"lon":1,"valid":false,"accuracy":3}`:        {1, 0, 0},
	} {
		if got := rejections(t, in(write(t, t.TempDir(), map[string]string{"fixes": text}))); got != want {
			t.Errorf("%.70q: got %v, want %v", text, got, want)
		}
	}
}

func TestQualityCanBeSteered(t *testing.T) {
	dir := write(t, t.TempDir(), map[string]string{"fixes.csv": withColumn("accuracy,valid,err,bad", "5,1,5,0", "90,1,5,0", "900,1,5,0", "5,0,5,0", "5,1,900,0", "5,1,5,1")})
	for want, p := range map[[3]int64]fixio.Params{
		{1, 1, 0}: {},
		{1, 2, 0}: {MaxAccuracy: 50},
		{0, 0, 0}: {Columns: fixio.Columns{Accuracy: fixio.None, Valid: fixio.None}},
		{2, 2, 0}: {Columns: fixio.Columns{HDOP: "err", Outlier: "8"}},
	} {
		p.Inputs = []string{dir}
		if got := rejections(t, p); got != want {
			t.Errorf("%+v: got %v, want %v", p, got, want)
		}
	}
	_, absent := fixio.Inspect(t.Context(), fixio.Params{Inputs: []string{dir}, Columns: fixio.Columns{Valid: "ok"}})
	otherUnit := censusOf(t, fixio.Params{Inputs: []string{dir}, MaxAccuracy: 1}).Check(0.1)
	reversed := censusOf(t, in(write(t, t.TempDir(), map[string]string{"fixes.csv": withColumn("outlier", "1", "-1")}))).Check(0.1)
	if !strings.Contains(fmt.Sprint(reversed), "41 of 42 rows are marked invalid") {
		t.Errorf("got %v", reversed)
	}
	if !strings.Contains(fmt.Sprint(absent), `"ok" (--valid-column)`) || !strings.Contains(fmt.Sprint(otherUnit), "raise --max-accuracy") {
		t.Errorf("got %v and %v", absent, otherUnit)
	}
}

func TestQualityInParquet(t *testing.T) {
	p := arrow.PrimitiveTypes
	for _, c := range []struct {
		name      string
		kind      arrow.DataType
		good, bad string
	}{
		{"valid", arrow.FixedWidthTypes.Boolean, "true", "false"},
		{"valid", p.Int64, "1", "0"},
		{"valid", p.Uint8, "1", "0"},
		{"valid", text, `"A"`, `"V"`},
		{"outlier", arrow.FixedWidthTypes.Boolean, "false", "true"},
		{"accuracy", double, "3", "900"},
		{"accuracy", p.Int32, "3", "900"},
		{"hdop", p.Float32, "1", "99"},
		{"hdop", &arrow.Decimal128Type{Precision: 9, Scale: 2}, `"1.5"`, `"99.5"`},
	} {
		fields := []arrow.Field{{Name: "time", Type: p.Int64}, {Name: "lat", Type: double}, {Name: "lon", Type: double}, {Name: c.name, Type: c.kind, Nullable: true}}
		var rows []string
		for _, cell := range []string{c.good, "null", c.bad, c.good} {
			rows = append(rows, fmt.Sprintf(`{"time":1767225600,"lat":1,"lon":1,%q:%s}`, c.name, cell))
		}
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader("["+strings.Join(rows, ",")+"]"))
		var file bytes.Buffer
		if err == nil {
			err = pqarrow.WriteTable(array.NewTableFromRecords(record.Schema(), []arrow.RecordBatch{record}), &file, 100, nil, pqarrow.DefaultWriterProps())
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := rejections(t, in(write(t, t.TempDir(), map[string]string{"fixes.parquet": file.String()}))); got[0]+got[1] != 1 || got[2] != 0 {
			t.Errorf("%s of type %v: got %v", c.name, c.kind, got)
		}
	}
}
