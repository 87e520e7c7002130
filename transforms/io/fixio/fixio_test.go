package fixio_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

type rejection struct {
	Reason   string  `columnar:"reason"`
	ID       *string `columnar:"id"`
	Position *int64  `columnar:"position"`
	Text     *string `columnar:"text"`
}

func init() { beam.RegisterType(reflect.TypeFor[rejection]()) }

func write(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, contents := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(contents), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// expect reads the input on both runners. Blank coordinates are compared as -999, and cities folded.
func expect(t *testing.T, params fixio.Params, want []geo.Fix, rejected ...rejection) {
	t.Helper()
	params.MaxBad = 1 // Some of these files are mostly dirt.
	source, err := fixio.Inspect(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	known := func(x float64) float64 { return map[bool]float64{true: -999, false: x}[math.IsNaN(x)] }
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		fixes := fixio.Read(p.Scope, source)
		beamtest.Equal(p, columnar.ToRows[rejection](p.Scope, fixes.Rejected), rejected...)
		beamtest.Check(p, fixes.Blocks, func(blocks []*geo.Block) {
			var got []geo.Fix
			for _, block := range blocks {
				for track := range block.Tracks {
					for _, row := range track.Rows {
						got = append(got, geo.Fix{ID: string(track.Key), Time: time.UnixMicro(row.Time), Lat: known(row.Value.Lat), Lon: known(row.Value.Lon), City: track.Tags[row.Tag]})
					}
				}
			}
			if diff := beamtest.Diff(got, want, 0); diff != "" {
				p.Error(diff)
			}
		})
	})
}

func in(inputs ...string) fixio.Params { return fixio.Params{Inputs: inputs} }

func at(seconds int) time.Time { return tracktest.Epoch.Add(time.Duration(seconds) * time.Second) }

const plain = "id,time,lat,lon,city\n007,2026-01-01T00:00:01Z,48.5,-2.25,Paris\n7,2026-01-01T00:00:02Z,,2,\n"

var plainFixes = []geo.Fix{{ID: "007", Time: at(1), Lat: 48.5, Lon: -2.25, City: "paris"}, {ID: "7", Time: at(2), Lat: -999, Lon: 2}}

func compressed(t *testing.T, codec, text string) string {
	t.Helper()
	var buf bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&buf)
	if codec == "zstd" {
		w, _ = zstd.NewWriter(&buf)
	}
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func TestSpellingsOfOneFile(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           plain,
		"spreadsheet":     "\ufeff" + strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n").Replace(plain),
		"tabs":            strings.ReplaceAll(plain, ",", "\t"),
		"pipes":           strings.ReplaceAll(plain, ",", "|"),
		"old Mac":         strings.ReplaceAll(plain, "\n", "\r"),
		"doubled CR":      strings.ReplaceAll(plain, "\n", "\r\r\n"),
		"empty lines":     "\n\r\n" + strings.TrimSpace(strings.ReplaceAll(plain, "\n", "\n\n")),
		"spaces":          strings.ReplaceAll(plain, ",", " , "),
		"null words":      strings.Replace(plain, ",,2", ",NULL,2", 1),
		"gzip":            compressed(t, "gzip", plain[:30]) + compressed(t, "gzip", plain[30:]),
		"zstd":            compressed(t, "zstd", "\ufeff"+plain),
		"titles":          "sep=,\nFleet \"report,,,,\n# id,time,lat,lon,city\n,,,,\n" + plain + ",,,,\n \n\"\",\"\",,,\n",
		"UTF-16":          encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "Report\r\n"+strings.ReplaceAll(plain, ",", "\t")),
		"UTF-16 in gzip":  compressed(t, "gzip", encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), plain)),
		"all quoted":      `"` + strings.TrimSuffix(strings.NewReplacer(",", `","`, "\n", "\"\r\n\"").Replace(plain), `"`),
		"units, letters":  "ID,Time (local),Latitude [°],Longitude (WGS 84),City\n007,1/1/2026 12:00:01 AM,48°30'N,W 2.25,Paris\n7,1 Jan 2026 0:00:02,,2E,\n",
		"hemispheres":     "id,date,time,lat,N/S,lon,E/W,city\n007,20260101,000001,48.5,N,2.25,W,Paris\n7,2026-01-01 00:00:00,000002,,,2,E,\n",
		"date and clock":  "id,time,date,latitudeE7,longitudeE7,city\n007,00:00:01,2026-01-01,485000000,-22500000,Paris\n7,0:00:02,2026-01-01,,20000000,\n",
		"serial days":     strings.NewReplacer("2026-01-01T00:00:01Z", "46023.000011574", "2026-01-01T00:00:02Z", "46023.00002").Replace(plain),
		"JSON Lines":      "\ufeff# a comment\n" + `{"id":7,"time":1767225602,"at":{"lat":null,"lon":2}}` + "\r\n\n" + `{"city":"P\u0061ris","at":{"lon":-2.25,"lat":"48.5"},"time":"2026-01-01T00:00:01Z","id":"007"}`,
		"quotes and more": "\"a\nnote\",City,\"Vehicle ID\",id,Longitude,Latitude,ts\n\"x,\ny\",\"PARIS\",\"007\",1,-2.25,48.5,1767225601\n,,7,2,2,,1767225602000,\n",
	} {
		t.Run(name, func(t *testing.T) { expect(t, in(write(t, t.TempDir(), map[string]string{"f": text})), plainFixes) })
	}
}

func TestRuleOne(t *testing.T) {
	lines := [][2]string{
		{"unreadable", "a,1,north,2"}, {"unreadable", ",soon,1,2"}, {"unreadable", "a,1,48"}, {"unreadable", "a,1,48,2,x"}, {"unreadable", `a,"1,48,2`},
		{"unreadable", "a\xff,1,48,2"}, {"missing_id", " ,,91,2"}, {"missing_time", "a,NULL,91,2"}, {"out_of_range", "a,1,91,"},
		{"out_of_range", "a,1,0,-inf"}, {"null_island", "a,1,0,-0.0"},
	}
	text := "id,time,lat,lon\na,1767225600,90,-180\n"
	var want []rejection
	for _, line := range lines {
		r := rejection{line[0], nil, new(int64(len(text))), new(strings.ToValidUTF8(line[1], "\ufffd"))}
		if id, _, _ := strings.Cut(*r.Text, ","); strings.TrimSpace(id) != "" && !strings.Contains(line[1], `"`) {
			r.ID = &id
		}
		text, want = text+line[1]+"\n", append(want, r)
	}
	expect(t, in(write(t, t.TempDir(), map[string]string{"f": text})), []geo.Fix{{ID: "a", Time: at(0), Lat: 90, Lon: -180}}, want...)
}

func TestByteRangesThatStartInsideQuotes(t *testing.T) {
	text, want := "id,time,lat,lon,note\n", []geo.Fix(nil)
	for i := range 40 {
		text += fmt.Sprintf("a,%d,1,2,\"said \"\"wait\"\"\nghost,1,1,1,x\n\"\n", at(i).Unix())
		want = append(want, geo.Fix{ID: "a", Time: at(i), Lat: 1, Lon: 2})
	}
	params := in(write(t, t.TempDir(), map[string]string{"f": text}))
	params.ChunkBytes = 3 // which also makes several assignments
	expect(t, params, want)
}

func TestTimezone(t *testing.T) {
	params := in(write(t, t.TempDir(), map[string]string{"f": "id,time,lat,lon\na,2026-01-01 08:00:01,1,2\na,2026-01-01 00:00:02Z,1,2\n"}))
	params.Timezone = "Asia/Taipei"
	expect(t, params, []geo.Fix{{ID: "a", Time: at(1), Lat: 1, Lon: 2}, {ID: "a", Time: at(2), Lat: 1, Lon: 2}})
}

func TestFoldersGlobsAndIDsFromPaths(t *testing.T) {
	const track = "time,lat,lon\n1767225600,1,2\n"
	dir := write(t, t.TempDir(), map[string]string{
		"a/bus.csv": track, "a/tram.csv.gz": compressed(t, "gzip", track), "b/tram.csv": track, "b/empty.csv": "", "b/header.csv": "time,lat,lon",
		"city=S%C3%A3o Paulo/vehicle_id=9/part-0": track, "README.md": "notes", "ts=1/run_id=2/_1.csv": track, "a/_SUCCESS": "x", "_temporary/bus.csv": "x", "a/.bus.csv.crc": "x",
		"out/matrix/part-00000.csv": "x", "out/summary.json": "{}", "out/raw.csv": track,
	})
	fix := func(id, city string) geo.Fix { return geo.Fix{ID: id, Time: at(0), Lat: 1, Lon: 2, City: city} }
	params := in(dir, filepath.Join(dir, "**", "b?s.csv"), filepath.Join(dir, "b", "..", "a", "bus.csv"))
	params.Exclude = filepath.Join(dir, "out")
	expect(t, params, []geo.Fix{fix("bus", ""), fix("a/tram.csv.gz", ""), fix("b/tram.csv", ""), fix("_1", ""), fix("9", "são paulo"), fix("raw", "")})
}

func TestFolderDoesNotOverruleAFile(t *testing.T) {
	dir := write(t, t.TempDir(), map[string]string{"user=bob/f.csv": plain})
	if _, err := fixio.Inspect(t.Context(), in(dir)); err == nil || !strings.Contains(err.Error(), `the id could be any of "id", "user"`) {
		t.Errorf("got %v", err)
	}
}

func TestChoiceOfColumns(t *testing.T) {
	type columns = fixio.Columns
	for _, c := range []struct {
		header string
		given  columns
		want   string // id, time, lat, lon and city, or part of the error
	}{
		{"id,trip_id,vehicle_id,timestamp,latitude,longitude", columns{}, "vehicle_id timestamp latitude longitude "},
		{"id,trip_id,date,time,Y,X,Town", columns{}, "trip_id time Y X Town"},
		{"BaseDateTime,LON,LAT,MMSI,IMO,ETA", columns{}, "MMSI BaseDateTime LAT LON "},
		{"OBJECTID,trackId,t,lat,lng", columns{}, "trackId t lat lng "},
		{"speed,t,lat,lon", columns{}, " t lat lon "},
		{"route_id,t,lat,lon,city", columns{ID: fixio.None, City: fixio.None}, " t lat lon "},
		{"who,when,lon,lat", columns{ID: "WHO", Time: "when", Lat: "lon", Lon: "lat"}, "who when lon lat "},
		{"user_id,device_id,t,lat,lon", columns{}, `the id could be any of "user_id", "device_id"; choose one with --id-column`},
		{"id,t,lat,latitude,lon", columns{}, `any of "lat", "latitude"; choose one with --lat-column`},
		{"name,t,lat,lon", columns{}, `the id could be "name"`},
		{"Fleet report,,,", columns{}, "give each column by its number"},
		{"rickshaw_id,t,lat,lon", columns{}, `the id could be "rickshaw_id"`},
		{"id,when,lat,lon", columns{}, `found no time column among "id", "when", "lat", "lon"; name it with --time-column`},
		{"who,when,y1,x1", columns{ID: "1", Time: "2", Lat: "3", Lon: "4"}, "who when y1 x1 "},
		{"0,1,2,3", columns{ID: "0", Time: "1", Lat: "2", Lon: "3"}, "0 1 2 3 "},
		{"4,3,2,1", columns{ID: "1", Time: "2", Lat: "3", Lon: "4"}, "1 2 3 4 "},
		{"a,1,2,3", columns{Time: "2", Lat: "3", Lon: "4"}, "give the number of the id"},
		{"id,t,lat,lon", columns{City: "place"}, `has no column "place" (--city-column)`},
		{"id,t,lat,lon", columns{Lat: "lat", Lon: "lat"}, "--lat-column and --lon-column both name"},
	} {
		params := in(write(t, t.TempDir(), map[string]string{"f": c.header + "\n"}))
		params.Columns = c.given
		source, err := fixio.Inspect(t.Context(), params)
		if err == nil {
			if got := source.Files[0].Columns; strings.Join([]string{got.ID, got.Time, got.Lat, got.Lon, got.City}, " ") != c.want {
				t.Errorf("%s: got %+v, want %s", c.header, got, c.want)
			}
		} else if !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.header, err, c.want)
		}
	}
}

// failure returns the error of inspecting and reading a file, which must be of one kind on both runners.
func failure(t *testing.T, contents, want string, afterInspect func(path string)) {
	t.Helper()
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		path := filepath.Join(write(t, t.TempDir(), map[string]string{"input": contents}), "input")
		source, err := fixio.Inspect(t.Context(), in(path))
		if err == nil {
			afterInspect(path)
			err = beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) { fixio.Read(p.Scope, source) })
		}
		if err == nil || !strings.Contains(err.Error(), path+": "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	})
}

func TestFilesThatCannotBeRead(t *testing.T) {
	long := compressed(t, "gzip", plain+strings.Repeat("a,1,1,1,x\n", 100_000))
	for want, contents := range map[string]string{
		"the gzip stream is cut short":                   long[:len(long)-9],
		"the zstd stream is cut short":                   compressed(t, "zstd", plain)[:40],
		`its first line, "id time lat", is not a header`: " \nid time lat\n",
		"looks like UTF-16":                              "i\x00d\x00",
		"is XML or HTML, but not GPX":                    "<!DOCTYPE html><html>",
		"the GPX file is cut short":                      gpx[:len(gpx)-20],
		"has more than 100000 columns":                   "lat,lon" + strings.Repeat(",", 100_000),
		"has rows above its header":                      "a,1,48,2,\n" + plain,
		"the row at 90, \"xxx":                           plain + strings.Repeat("x", 1025) + ",1,1,1,\n",
		"is not Parquet, nor CSV":                        "\x7fELF\x02\x01\x01\x00",
		"is a zip archive":                               "PK\x03\x04...",
		"is JSON, but not one object":                    "[\n{\"id\": 1}\n]",
		"a line is longer than 4 MiB":                    plain + strings.Repeat("x", 5<<20),
		"the Parquet file is cut short":                  "PAR1 and no footer",
		"the quotes in its header":                       "\"id,time,lat,lon\n",
	} {
		t.Run(want, func(t *testing.T) { failure(t, contents, want, func(string) {}) })
	}
	failure(t, plain, "changed while the job ran", func(path string) { write(t, "", map[string]string{path: plain[:30]}) })
	dir := t.TempDir()
	for input, want := range map[string]string{
		filepath.Join(dir, "absent"): "absent: ", filepath.Join(dir, "*.csv"): "matches no data file", dir: "no data file", "gs://b/o": "must import",
	} {
		if _, err := fixio.Inspect(t.Context(), in(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", input, err)
		}
	}
}
