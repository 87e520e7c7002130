package fixio_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

// types are those of the id, time, lat and lon columns. The city is always a string.
type types [4]arrow.DataType

var (
	text   = arrow.BinaryTypes.String
	double = arrow.PrimitiveTypes.Float64
	usual  = types{text, arrow.FixedWidthTypes.Timestamp_us, double, double}
)

// parquetOf writes rows, each a JSON list, with a nested column in front that no role uses.
func parquetOf(t *testing.T, kinds types, rows []string, int96 bool, options ...parquet.WriterProperty) string {
	t.Helper()
	fields := []arrow.Field{{Name: "extra", Type: arrow.ListOf(arrow.StructOf(arrow.Field{Name: "lat", Type: double})), Nullable: true}}
	for i, kind := range append(kinds[:], text) {
		fields = append(fields, arrow.Field{Name: []string{"id", "time", "lat", "lon", "city"}[i], Type: kind, Nullable: true})
	}
	var objects []string
	for _, row := range rows {
		c := strings.Split(row, ",")
		objects = append(objects, fmt.Sprintf(`{"extra":[{"lat":1},{"lat":2}],"id":%s,"time":%s,"lat":%s,"lon":%s,"city":%s}`, c[0], c[1], c[2], c[3], c[4]))
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader("["+strings.Join(objects, ",")+"]"))
	if err != nil {
		t.Fatal(err)
	}
	var buf bytes.Buffer
	table := array.NewTableFromRecords(record.Schema(), []arrow.RecordBatch{record})
	if err := pqarrow.WriteTable(table, &buf, 3000, parquet.NewWriterProperties(options...), pqarrow.NewArrowWriterProperties(pqarrow.WithDeprecatedInt96Timestamps(int96))); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func TestParquetTypes(t *testing.T) {
	p, stamp := arrow.PrimitiveTypes, `"2026-01-01T00:00:01Z"`
	for name, c := range map[string]struct {
		types types
		row   string
	}{
		"usual":        {usual, `" 7 ",` + stamp + `,-0.25,2.5`},
		"milliseconds": {types{p.Int32, arrow.FixedWidthTypes.Timestamp_ms, p.Float32, p.Float32}, `7,` + stamp + `,-0.25,2.5`},
		"nanoseconds":  {types{p.Uint64, arrow.FixedWidthTypes.Timestamp_ns, double, double}, `7,"2026-01-01T00:00:01.000000999Z",-0.25,2.5`},
		"int96":        {types{double, arrow.FixedWidthTypes.Timestamp_ns, double, double}, `7,` + stamp + `,-0.25,2.5`},
		"no zone":      {types{text, &arrow.TimestampType{Unit: arrow.Microsecond}, double, double}, `"7","2026-01-01T01:00:01",-0.25,2.5`},
		"epoch":        {types{p.Int64, p.Int64, double, double}, `7,1767225601000,-0.25,2.5`},
		"float epoch":  {types{text, double, double, double}, `"7",1767225601,-0.25,2.5`},
		"all text":     {types{text, text, text, text}, `"7",` + stamp + `,"-0.25","2.5"`},
		"decimals":     {types{text, p.Int32, &arrow.Decimal128Type{Precision: 9, Scale: 6}, &arrow.Decimal128Type{Precision: 30, Scale: 20}}, `"7",1767225601,"-0.25","2.5"`},
	} {
		t.Run(name, func(t *testing.T) {
			id, rest, _ := strings.Cut(c.row, ",")
			when, _, _ := strings.Cut(rest, ",")
			rows := []string{c.row + `,"Paris"`, id + "," + when + ",null,null,null", "null,null,null,null,null"}
			params := in(write(t, t.TempDir(), map[string]string{"f": parquetOf(t, c.types, rows, name == "int96")}))
			params.Timezone = "Europe/Paris"
			expect(t, params, []geo.Fix{{ID: "7", Time: at(1), Lat: -0.25, Lon: 2.5, City: "paris"}, {ID: "7", Time: at(1), Lat: -999, Lon: -999}},
				rejection{"missing_id", nil, new(int64(2)), new(",,,,")})
		})
	}
}

func manyRows(n int) (rows []string, fixes []geo.Fix) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		fix := geo.Fix{ID: fmt.Sprint("bus-", rng.IntN(1+i)), Time: at(i), Lat: rng.Float64(), Lon: 1, City: fmt.Sprint("c", i%3)}
		lat, city := fmt.Sprint(fix.Lat), `"`+fix.City+`"`
		if rng.IntN(4) == 0 || i/100 == 5 {
			lat, fix.Lat = "null", -999
		}
		if rng.IntN(9) == 0 || i < 300 {
			city, fix.City = "null", ""
		}
		rows, fixes = append(rows, fmt.Sprintf(`%q,%q,%s,1,%s`, fix.ID, fix.Time.Format(time.RFC3339), lat, city)), append(fixes, fix)
	}
	return rows, fixes
}

func TestParquetLayouts(t *testing.T) {
	rows, want := manyRows(7000)
	rows = append(rows, `"late",null,1,1,null`)
	small := []parquet.WriterProperty{parquet.WithDataPageSize(200), parquet.WithBatchSize(50)}
	for name, options := range map[string][]parquet.WriterProperty{
		"dictionaries":            {parquet.WithCompression(compress.Codecs.Snappy)},
		"dictionaries overflow":   append(small, parquet.WithDictionaryPageSizeLimit(4000)),
		"no dictionary":           append(small, parquet.WithDictionaryDefault(false), parquet.WithCompression(compress.Codecs.Zstd)),
		"version 2 and its delta": {parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithDictionaryFor("id", false), parquet.WithEncodingFor("id", parquet.Encodings.DeltaByteArray)},
	} {
		t.Run(name, func(t *testing.T) {
			params := in(write(t, t.TempDir(), map[string]string{"f": parquetOf(t, usual, rows, false, options...)}))
			params.ChunkBytes = 1
			expect(t, params, want, rejection{"missing_time", new("late"), new(int64(7000)), new("late,,1,1,")})
		})
	}
}

func TestParquetOfAWrongType(t *testing.T) {
	file := parquetOf(t, types{text, arrow.FixedWidthTypes.Boolean, double, double}, nil, false)
	failure(t, file, `column "time", of type BOOLEAN`, func(string) {})
}

// Without checksums some damage cannot be seen, but none may crash the reader or change the number of rows.
func TestDamagedParquet(t *testing.T) {
	rows, _ := manyRows(400)
	file, rng, failures := parquetOf(t, usual, rows, false, parquet.WithCompression(compress.Codecs.Snappy)), rand.New(rand.NewPCG(1, 1)), 0
	for range 300 {
		damaged := []byte(file)
		for range 3 {
			damaged[4+rng.IntN(len(damaged)-4)] = byte(rng.Uint32())
		}
		source, err := fixio.Inspect(t.Context(), in(write(t, t.TempDir(), map[string]string{"damaged": string(damaged)})))
		if err == nil {
			err = beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
				beamtest.Check(p, fixio.Read(p.Scope, source).Census, func(got []*fixio.Census) {
					if read := got[0].Files[source.Files[0].Path].Rows; read != int64(len(rows)) {
						t.Errorf("read %d rows", read)
					}
				})
			})
		}
		if err != nil {
			if failures++; !strings.Contains(err.Error(), "damaged: ") || strings.Contains(err.Error(), "goroutine") {
				t.Fatalf("got %v", err)
			}
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}
