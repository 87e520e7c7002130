package fixio_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/traditionalchinese"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

func encoded(e encoding.Encoding, text string) string {
	text, _ = e.NewEncoder().String(text)
	return text
}

func with(t *testing.T, p fixio.Params, contents ...string) fixio.Params {
	files := map[string]string{}
	for i, text := range contents {
		files[string(rune('f'+i))] = text
	}
	p.Inputs = []string{write(t, t.TempDir(), files)}
	return p
}

const gpx = `<?xml version="1.0" encoding="ISO-8859-1"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2020-01-01T00:00:00Z</time></metadata>
<wpt lat="9" lon="9"><time>2026-01-01T00:00:00Z</time></wpt><trk><name>Z` + "\xfc" + `rich &amp; back</name><trkseg>
<trkpt lon="2" lat="1"><extensions><time>1</time></extensions><time> 2026-01-01T00:00:01Z </time></trkpt></trkseg></trk></gpx>`

func TestFormsThatTakeAParameter(t *testing.T) {
	type params = fixio.Params
	one := func(id, city string, lat, lon float64) []geo.Fix {
		return []geo.Fix{{ID: id, Time: at(1), Lat: lat, Lon: lon, City: city}}
	}
	row := func(cells string) string { return "id,time,lat,lon,city\n" + cells + "\n" }
	aliases := map[string][]string{"Taipei": {"台北", "臺北"}}
	for name, c := range map[string]struct {
		params params
		text   string
		want   []geo.Fix
	}{
		"Big5":           {params{Encoding: "big5", CityAliases: aliases}, encoded(traditionalchinese.Big5, row("許,1767225601,1,2,臺北")), one("許", "taipei", 1, 2)},
		"mark wins":      {params{Encoding: "big5"}, "\ufeff" + row("許,1767225601,1,2,NA"), one("許", "na", 1, 2)},
		"no header":      {params{Columns: fixio.Columns{ID: "none", Lat: "1", Lon: "2", Date: "3", Time: "4"}}, "Track\n0,2,255,x,0\n0\n1,2,2026-01-01,00:00:01\n", one("f", "", 1, 2)},
		"pattern":        {params{TimeFormat: "%d%m%y %H%M%S"}, "id,date,time,lat,lon\na,010126,1,1,2\n", one("a", "", 1, 2)},
		"order":          {params{DateOrder: "mdy", Timezone: "UTC-1"}, row("a,12/31/25 23:00:01,1,2,"), one("a", "", 1, 2)},
		"city's zone":    {params{Timezone: "Washington, DC=America/New_York,台北=Asia/Taipei", CityAliases: aliases}, row("a,2026-01-01 08:00:01,1,2,TAIPEI"), one("a", "taipei", 1, 2)},
		"other zone":     {params{Timezone: "Taipei=Asia/Taipei, Europe/Paris"}, row("a,2026-01-01 01:00:01,1,2,"), one("a", "", 1, 2)},
		"E6":             {params{Coordinates: fixio.E6}, row("a,1767225601,25033964,-121564468,"), one("a", "", 25.033964, -121.564468)},
		"0 to 360":       {params{Coordinates: fixio.East360}, row("a,1767225601,1,286.123456,"), one("a", "", 1, -73.876544)},
		"semicircles":    {params{Coordinates: fixio.Semicircles}, row("a,1767225601,536870912,-1073741824,"), one("a", "", 45, -90)},
		"RMC":            {params{Columns: fixio.Columns{ID: "none", Time: "2", Lat: "3", Lon: "5", Date: "7"}, TimeFormat: "%d%m%y %H%M%S", Coordinates: fixio.NMEA}, "$GPRMC,000001,3300.0,S,07000.0,W,010126\n", one("f", "", -33, -70)},
		"seconds of day": {params{TimeFormat: "s"}, "id,date,time,lat,lon\na,1/1/2026 12:00:00 AM,1.0,1,2\n", one("a", "", 1, 2)},
		"two dates":      {params{Timezone: "Asia/Taipei"}, "id,LOCAL DATE,UTC DATE,UTC TIME,lat,lon\na,2026-01-02,2026-01-01 00:00:00.000,00:00:01,1,2\n", one("a", "", 1, 2)},
		"NMEA":           {params{Coordinates: fixio.NMEA}, row("a,1767225601,2530.6S,12115,"), one("a", "", -25.51, 121.25)},
		"web Mercator":   {params{Coordinates: fixio.WebMercator}, row("a,1767225601,5621521.486192,-10018754.171395,"), one("a", "", 45, -90)},
		"GPX":            {params{}, gpx, one("f", "", 1, 2)},
		"GPX, day first": {params{}, strings.Replace(gpx, "2026-01-01T00:00:01Z", "13/01/2026 00:00:01", 1), []geo.Fix{{ID: "f", Time: at(1).AddDate(0, 0, 12), Lat: 1, Lon: 2}}},
		"GPX by track":   {params{Columns: fixio.Columns{ID: "track"}}, gpx, one("Zürich & back", "", 1, 2)},
		"GeoJSON":        {params{}, `{"properties":{"vehicle_id":"a","time":1767225601},"geometry":{"type":"Point","coordinates":[2,1]}}`, one("a", "", 1, 2)},
	} {
		t.Run(name, func(t *testing.T) { expect(t, with(t, c.params, c.text), c.want) })
	}
}

func TestFirstRowsWithoutAHeaderCount(t *testing.T) {
	p := with(t, fixio.Params{Columns: fixio.Columns{ID: "1", Time: "2", Lat: "3", Lon: "4"}}, "a;1767225601;1,5;2,5\n"+strings.Repeat("a;1767225601;1,5;2,5;x;y\n", 5))
	expect(t, p, slices.Repeat([]geo.Fix{{ID: "a", Time: at(1), Lat: 1.5, Lon: 2.5}}, 6))
}

func rowsOf(n int, row func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

func TestOneLateDateSettlesTheOrderOfAllFiles(t *testing.T) {
	var want []geo.Fix
	file := func(day func(i int) int) string {
		return "id,time,lat,lon\n" + rowsOf(5000, func(i int) string {
			want = append(want, geo.Fix{ID: "a", Time: at(86400*day(i) + i), Lat: 1, Lon: 2})
			return want[len(want)-1].Time.Format("a,02/01/2006 15:04:05,") + "1,2"
		})
	}
	expect(t, with(t, fixio.Params{ChunkBytes: 9000}, file(func(int) int { return 1 }), file(func(i int) int { return 2 + i/4999*10 })), want)
}

func TestRangesOfJSONLines(t *testing.T) {
	var want []geo.Fix
	text := rowsOf(5000, func(i int) string {
		want = append(want, geo.Fix{ID: "a", Time: at(i), Lat: 1, Lon: 2, City: []string{"", "oslo"}[i/4999]})
		return fmt.Sprintf(`{"id":"a","time":%d,"lat":1,"lon":2,"note":"some text"%s}`, at(i).Unix(), []string{"", `,"city":"Oslo"`}[i/4999])
	})
	expect(t, with(t, fixio.Params{ChunkBytes: 61*7 + 1}, text+`{"id":`), want, rejection{"unreadable", nil, new(int64(len(text))), new(`{"id":`)})
}

// outcome reads on the direct runner, and returns the census or the first objection.
func outcome(t *testing.T, p fixio.Params) (census *fixio.Census, _ error) {
	source, err := fixio.Inspect(t.Context(), p)
	if err == nil {
		err = beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
			beamtest.Check(p, fixio.Read(p.Scope, source).Census, func(got []*fixio.Census) { census = got[0] })
		})
	}
	if err != nil {
		return nil, err
	}
	return census, nil
}

func TestDoubtsAndMisreadingsAreNamed(t *testing.T) {
	// Most rows are sound, if there is an other.
	file := func(header, other string, odd func(i int) string) string {
		return header + "\n" + rowsOf(3000, func(i int) string {
			if other != "" && i < 2950 {
				return other
			}
			return odd(i)
		})
	}
	const header, sound = "id,time,lat,lon", "a,1767225600,1,2"
	all := func(row string) func(int) string { return func(int) string { return row } }
	clock := func(layout string) func(int) string {
		return func(i int) string { return "a," + at(40000+i).Format(layout) + ",1,2" }
	}
	for want, text := range map[string]string{
		`whether "01/02/2026 10:00" is dmy or mdy; say which with --date-order`: file(header, "", all("a,01/02/2026 10:00,1,2")),
		`others are dmy, and "02/13/2026" is not`:                               file(header, "a,13/02/2026,1,2", all("a,02/13/2026,1,2")),
		"clocks without dates, such as 11:06:40":                                file(header, "", clock(time.TimeOnly)),
		"such as 110640, which look like clocks":                                file(header, "", clock("150405")),
		"do not show that they are hhmmss":                                      file("id,date,time,lat,lon", "", func(i int) string { return fmt.Sprint("a,2026-01-01,", 40000+i, ",1,2") }),
		`do not fall on the dates in "date"`:                                    file("id,date,time,lat,lon", "", all("a,2026-01-01,120000000,1,2")),
		"a second header":                                                       file(header, sound, all("id,time,lon,lat")),
		`rounded ids such as "3.56938E+14"`:                                     file(header, "", all("3.56938E+14,1767225600,1,2")),
		"--coordinates semicircles":                                             file("id,time,position_lat,position_long", "", all("a,1767225600,582803201,28036592")),
		"--time-format serial or s":                                             file(header, "", all("a,46023.25,1,2")),
		"give it with --time-format":                                            file(header, "", all("a,2026-01-01 10:00:00 EST,1,2")),
		"50 rows would be lost":                                                 file(header, sound, all("M\xfcller,1767225600,1,2")),
		"with --encoding":                                                       "\xbd\x6e,\xb8\x67,t\n",
		`try --lat-column "lon" --lon-column "lat"`:                             file(header, "", all("a,1767225600,121.5E,25N")),
		"--coordinates 0-360":                                                   file(header, sound, func(i int) string { return fmt.Sprintf("a,1767225600,1,286.%d", i) }),
		"give --coordinates e7":                                                 file(header, "", all("a,1767225600,250339640,1215644680")),
		"--coordinates ddmm":                                                    file(header, "", all("a,1767225600,2502.03,12133.86")),
		"look like projected metres":                                            file(header, "", all("a,1767225600,2769467.5,306965.5")),
		"<nil>": file(header, sound, func(i int) string { // only dirt
			return []string{"a,1767225600,1,181", fmt.Sprint("a,1767225600,1,", 181+i*37%179), "a,01/02/2026,1,2"}[i%3]
		}),
	} {
		if _, err := outcome(t, with(t, fixio.Params{}, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := outcome(t, with(t, fixio.Params{Timezone: "Oslo=CET"}, "id,time,lat,lon,city\na,2026-01-01 10:00,1,2,Rome")); !strings.Contains(fmt.Sprint(err), `no zone for the city "Rome"`) {
		t.Errorf("got %v", err)
	}
}

func TestBadFilesGiveNoRowsWhenSkipped(t *testing.T) {
	long := compressed(t, "gzip", "id,time,lat,lon\n"+strings.Repeat("ghost,1767225600,1,1\n", 600_000)) // past the first block
	p := with(t, fixio.Params{SkipBadFiles: true}, plain, long[:len(long)-9], "PAR1 and no footer")
	expect(t, p, plainFixes)
	census, err := outcome(t, p)
	if err != nil || len(census.Skipped) != 2 || len(census.Files) != 1 || census.Unread != 0 || !strings.Contains(census.Skipped[filepath.Join(p.Inputs[0], "g")], "gzip") {
		t.Errorf("got %+v, %v", census, err)
	}
	source, _ := fixio.Inspect(t.Context(), p)
	if err := os.Remove(source.Files[0].Path); err != nil || beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) { fixio.Read(p.Scope, source) }) == nil {
		t.Errorf("a file that is gone counts as damaged (%v)", err)
	}
}

func tableOf(t *testing.T, geoMetadata, rows string, fields ...arrow.Field) string {
	t.Helper()
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, new(arrow.NewMetadata([]string{"geo"}, []string{geoMetadata}))), strings.NewReader(rows))
	var buf bytes.Buffer
	if err != nil || pqarrow.WriteTable(array.NewTableFromRecords(record.Schema(), []arrow.RecordBatch{record}), &buf, 1000, nil, pqarrow.DefaultWriterProps()) != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func TestGeoParquetWithDatesAndClocks(t *testing.T) {
	wkb := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{0, 0, 0, 0, 1}, math.Float64bits(2)), math.Float64bits(1))
	file := func(crs string, kind arrow.DataType, point string) string {
		return tableOf(t, `{"primary_column":"shape","columns":{"shape":{`+crs+`}}}`, `[{"id":"a","date":"2026-01-01","time":"00:00:01","shape":`+point+`}]`,
			arrow.Field{Name: "id", Type: text}, arrow.Field{Name: "date", Type: arrow.FixedWidthTypes.Date32},
			arrow.Field{Name: "time", Type: arrow.FixedWidthTypes.Time64us}, arrow.Field{Name: "shape", Type: kind})
	}
	binaryPoint, xy := `"`+base64.StdEncoding.EncodeToString(wkb)+`"`, arrow.StructOf(arrow.Field{Name: "x", Type: double}, arrow.Field{Name: "y", Type: double})
	expect(t, with(t, fixio.Params{},
		file("", arrow.BinaryTypes.Binary, binaryPoint),
		file(`"crs":{"type":"GeographicCRS","id":{"code":4326}}`, xy, `{"x":2,"y":1}`),
		file(`"crs":{"type":"ProjectedCRS","id":{"code":3857}}`, xy, `{"x":222638.981587,"y":111325.142866}`),
	), slices.Repeat([]geo.Fix{{ID: "a", Time: at(1), Lat: 1, Lon: 2}}, 3))
	failure(t, file(`"crs":{"type":"ProjectedCRS","name":"UTM 51N"}`, arrow.BinaryTypes.Binary, binaryPoint), `its points are projected, in "ProjectedCRS UTM 51N"`, func(string) {})
}

// arrow-go writes no checksums. The file is pyarrow's, of id "a", time 1767225601, lat 1 and lon 2 with write_page_checksum.
func TestPageChecksums(t *testing.T) {
	file, err := os.ReadFile("testdata/checksums.parquet")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, with(t, fixio.Params{}, string(file)), []geo.Fix{{ID: "a", Time: at(1), Lat: 1, Lon: 2}})
	file[bytes.Index(file, binary.LittleEndian.AppendUint64(nil, math.Float64bits(2)))]++
	failure(t, string(file), "the Parquet file is cut short or damaged: a page does not match its checksum", func(string) {})
}
