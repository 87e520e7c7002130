package stream_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/teststream"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/pipeline/stream"
	"github.com/trackbeam/trackbeam/pipeline/stream/natsfeed"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/natstest"
	"github.com/trackbeam/trackbeam/testing/oracle"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

func encode(f geo.Fix) []byte {
	m := map[string]any{"id": f.ID, "city": f.City}
	if !f.Time.IsZero() {
		m["time"] = f.Time
	}
	for key, degrees := range map[string]float64{"lat": f.Lat, "lon": f.Lon} {
		if !math.IsNaN(degrees) {
			m[key] = degrees
		}
	}
	message, _ := json.Marshal(m)
	return message
}

// delayed returns the fixes in the order in which they arrive, each up to a minute after its time.
func delayed(fixes []geo.Fix) []geo.Fix {
	rng, order, arrivals := rand.New(rand.NewPCG(1, 2)), make([]int, len(fixes)), make([]time.Time, len(fixes))
	for i, f := range fixes {
		order[i], arrivals[i] = i, f.Time.Add(time.Duration(rng.Int64N(int64(59*time.Second))))
	}
	slices.SortStableFunc(order, func(a, b int) int { return arrivals[a].Compare(arrivals[b]) })
	arrived := make([]geo.Fix, len(fixes))
	for i, from := range order {
		arrived[i] = fixes[from]
	}
	return arrived
}

// replay gives so many fixes at a time, and moves the watermark to the latest so far.
func replay(p *beamtest.Pipeline, fixes []geo.Fix, atOnce int) beam.PCollection {
	c, watermark := teststream.NewConfig(), int64(0)
	for part := range slices.Chunk(fixes, atOnce) {
		messages, latest := []any{}, watermark+1
		for _, f := range part {
			messages, latest = append(messages, encode(f)), max(latest, f.Time.UnixMilli())
		}
		if err := cmp.Or(c.AddElements(watermark, messages...), c.AdvanceWatermark(latest)); err != nil {
			p.Fatal(err)
		}
		watermark = latest
	}
	return teststream.Create(p.Scope, c)
}

func serve(t testing.TB) (natsfeed.Params, func(messages ...[]byte)) {
	url, publish := natstest.Serve(t, "fixes")
	return natsfeed.Params{URL: url, Stream: "fixes", StopAtEnd: true}, publish
}

func encodeAll(fixes []geo.Fix) (messages [][]byte) {
	for _, f := range fixes {
		messages = append(messages, encode(f))
	}
	return messages
}

type row struct {
	City      string  `json:"city"`
	ID        string  `json:"id"`
	Km        float64 `json:"total_km"`
	Records   int64   `json:"total_records"`
	Stuck     int64   `json:"stuck_count"`
	Teleports int64   `json:"teleport_count"`
	Drift     float64 `json:"drift_km"`
	Gaps      float64 `json:"gap_km"`
	Stopped   float64 `json:"stopped_seconds"`
	Label     string  `json:"label"`
}

func rowsIn(t testing.TB, pattern string) (rows []row) {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	for _, file := range files {
		data, err := os.ReadFile(file)
		for line := range strings.Lines(string(data)) {
			rows = append(rows, row{})
			err = cmp.Or(err, json.Unmarshal([]byte(line), &rows[len(rows)-1]))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return rows
}

func addUp(rows []row) []row {
	sums := map[[2]string]row{}
	for _, r := range rows {
		key := [2]string{track.FoldCity(r.City), r.ID}
		s := sums[key]
		sums[key] = row{key[0], r.ID, s.Km + r.Km, s.Records + r.Records, s.Stuck + r.Stuck, s.Teleports + r.Teleports, s.Drift + r.Drift, s.Gaps + r.Gaps, s.Stopped + r.Stopped, ""}
	}
	return slices.Collect(maps.Values(sums))
}

// expand adds the job, and returns a function for the rows of its tables.
func expand(p *beamtest.Pipeline, messages beam.PCollection, c stream.Config) (stream.Outputs, func() []row) {
	c.Output, c.Format = p.TempDir(), "jsonl"
	out, err := stream.Expand(p.Context(), p.Scope, messages, c)
	if err != nil {
		p.Fatal(err)
	}
	return out, func() []row { return rowsIn(p, filepath.Join(c.Output, "window_start=*", "part-00000.jsonl")) }
}

// equalsBatch checks the job against the oracle on fixes, apart from some more rejected rows by reason.
func equalsBatch(p *beamtest.Pipeline, messages beam.PCollection, fixes []geo.Fix, reasons map[string]int) {
	c := stream.DefaultConfig()
	out, written := expand(p, messages, c)
	want := oracle.Rules(c.Tracks).Run(fixes)
	var matrix []row
	for _, t := range want.Matrix {
		matrix = append(matrix, row{t.City, t.ID, t.Km, t.Records, t.Stuck, t.Teleports, t.DriftKm, t.GapKm, t.StoppedSeconds, ""})
	}
	for _, r := range want.Rejected {
		reasons[r.Reason]++
	}
	beamtest.Check(p, out.Tables, func(tables []*tableio.Table) {
		if diff := beamtest.Diff(addUp(written()), addUp(matrix), 1e-6); diff != "" || len(tables) < 3 {
			p.Errorf("%d windows do not add up to the batch: %s", len(tables), diff)
		}
	})
	beamtest.Check(p, out.Rejected, func(rejected []stream.Rejected) {
		got := map[string]int{}
		for _, r := range rejected {
			got[r.Reason]++
		}
		if !maps.Equal(got, reasons) {
			p.Errorf("rejected %v, want %v", got, reasons)
		}
	})
	beamtest.Check(p, out.Steps, func(steps []geo.Step[geo.Fix]) {
		if len(steps) != len(want.Steps) {
			p.Errorf("%d steps, want %d", len(steps), len(want.Steps))
		}
	})
	beamtest.Check(p, out.Filled, func(filled []geo.Filled[geo.Fix]) {
		if len(filled) != len(want.Filled) {
			p.Errorf("%d filled, want %d", len(filled), len(want.Filled))
		}
	})
}

func onPrism(t testing.TB, build func(p *beamtest.Pipeline)) {
	t.Helper()
	if err := beamtest.RunOn(t, "prism", build); err != nil {
		t.Fatal(err)
	}
}

func TestDisorderedStreamAddsUpToTheBatch(t *testing.T) {
	fixes := tracktest.Fleet{IDs: 12, Fixes: 2000, Dirt: 0.1, Seed: 1}.Generate()
	onPrism(t, func(p *beamtest.Pipeline) { equalsBatch(p, replay(p, delayed(fixes), 100), fixes, map[string]int{}) })
}

func TestRoughStreamAddsUpToTheBatch(t *testing.T) {
	fixes, _ := tracktest.Scene{Vehicles: 6, Duration: time.Hour, JamShare: 0.5, Wander: 6, Echoes: 0.02, Bursts: 0.01, Freezes: 0.01, Sleep: 10 * time.Minute}.Simulate()
	onPrism(t, func(p *beamtest.Pipeline) { equalsBatch(p, replay(p, delayed(fixes), 100), fixes, map[string]int{}) })
}

func TestMessagesThatDoubtTheirFixAreRejected(t *testing.T) {
	fixes := tracktest.Start("a", 25, 121).Drive(100, 40, 0).Fixes()
	var doubted [][]byte
	for _, keys := range []string{`"valid": false`, `"outlier": "1"`, `"accuracy": 900, "valid": true`, `"hdop": 99.9`} {
		doubted = append(doubted, fmt.Appendf(nil, `{"id": "a", "time": %d, "lat": 25.1, "lon": 121, %s}`, tracktest.Epoch.Unix()+1, keys))
	}
	feed, publish := serve(t)
	publish(append(doubted, encodeAll(fixes)...)...)
	onPrism(t, func(p *beamtest.Pipeline) {
		equalsBatch(p, natsfeed.Read(p.Scope, feed), fixes, map[string]int{"marked_invalid": 2, "inaccurate": 2})
	})
}

func TestLateFixesAreRejectedEvenOfANewID(t *testing.T) {
	onTime := tracktest.Start("a", 25, 121).Drive(120, 40, 0).Fixes()
	late := []geo.Fix{{ID: "a", Time: tracktest.Epoch.Add(time.Second), Lat: 25, Lon: 121}}
	for id := range 40 { // so that some pass a gate that has seen no row
		late = append(late, geo.Fix{ID: fmt.Sprint(id), Time: tracktest.Epoch, Lat: 25, Lon: 121})
	}
	onPrism(t, func(p *beamtest.Pipeline) {
		equalsBatch(p, replay(p, slices.Concat(onTime[:80], late, onTime[80:]), 20), onTime, map[string]int{"late": len(late)})
	})
}

func TestDayOldReplayFromNATS(t *testing.T) {
	fixes := tracktest.Fleet{IDs: 200, Fixes: 40_000, Dirt: 0.02, Seed: 2}.Generate()
	shift := time.Since(tracktest.Epoch).Truncate(time.Hour) - 48*time.Hour
	for i, f := range fixes {
		if !f.Time.IsZero() {
			fixes[i].Time = f.Time.Add(shift)
		}
	}
	// One clock is years ahead, and another is right while the rest are replayed.
	odd := [][]byte{encode(geo.Fix{ID: "x", Time: time.Now().AddDate(3, 0, 0), Lat: 1, Lon: 1}), []byte(`{"id": "cut`), []byte(`[1]`), {}}
	ahead := geo.Fix{ID: "y", Time: time.Now().Truncate(time.Second), Lat: 1, Lon: 1}
	feed, publish := serve(t)
	publish(slices.Concat(odd, [][]byte{encode(ahead)}, encodeAll(delayed(fixes)), [][]byte{encode(fixes[len(fixes)/100])})...)
	onPrism(t, func(p *beamtest.Pipeline) {
		// The repeat at the end is late only if the watermark has followed the fixes.
		equalsBatch(p, natsfeed.Read(p.Scope, feed), append(fixes, ahead), map[string]int{"future": 1, "unreadable": 3, "late": 1})
	})
}

func TestWindowsAreWrittenWhileTheStreamRuns(t *testing.T) {
	feed, publish := serve(t)
	feed.StopAtEnd = false
	fixes := tracktest.Start("a", 25, 121).Drive(110, 40, 0).Fixes()
	publish(encodeAll(fixes[:50])...)
	var got []row
	var watcher sync.WaitGroup
	err := beamtest.RunOn(t, "prism", func(p *beamtest.Pipeline) {
		c := stream.DefaultConfig()
		_, written := expand(p, natsfeed.Read(p.Scope, feed), c)
		watcher.Go(func() {
			await := func(windows int) {
				for giveUp := time.Now().Add(time.Minute); len(got) < windows && time.Now().Before(giveUp); got = written() {
					time.Sleep(20 * time.Millisecond)
				}
			}
			await(1)
			publish(encodeAll(fixes[50:])...)
			await(3)
			conn, err := nats.Connect(feed.URL)
			if err == nil {
				defer conn.Close()
				js, _ := jetstream.New(conn)
				err = js.DeleteStream(t.Context(), feed.Stream) // which ends the job
			}
			if err != nil {
				t.Error(err)
			}
		})
	})
	if watcher.Wait(); err == nil || !strings.Contains(err.Error(), `NATS stream "fixes"`) {
		t.Errorf("the job ended with %v", err)
	}
	if len(got) != 3 || got[0].Records != 29 || got[1].Records != 30 || got[2].Records != 30 {
		t.Errorf("wrote %v, want three windows of 30 fixes, of which the newest waits", got)
	}
}

func TestStateIsBoundedAndExpires(t *testing.T) {
	fixes := tracktest.Start("a", 25, 121).Drive(3000, 40, 90).Silence(3*time.Hour).Drive(10, 40, 90).Fixes()
	onPrism(t, func(p *beamtest.Pipeline) {
		c := stream.DefaultConfig()
		c.Timing.Idle = time.Hour
		out, _ := expand(p, replay(p, fixes, 20), c)
		beamtest.Check(p, out.Steps, func(steps []geo.Step[geo.Fix]) {
			if len(steps) != len(fixes)-2 {
				p.Errorf("%d steps; none should cross the silence", len(steps))
			}
		})
		beamtest.CheckMetrics(p, func(m beamtest.Metrics) {
			const window, lateness, atOnce = 30, 6, 20 // in fixes
			if held, expired := m.Max("trackbeam.geo", "held_rows"), m.Counter("trackbeam.geo", "expired_ids"); held < window || held > window+lateness+atOnce+1 || expired != 2 {
				p.Errorf("held up to %d rows, and expired %d times", held, expired)
			}
		})
	})
}

func labelsOf(rows []row) (labels []string) {
	for _, r := range rows {
		labels = append(labels, r.ID+" "+r.Label)
	}
	return labels
}

func TestSavedModelLabelsAsInTheBatch(t *testing.T) {
	fixes, _ := tracktest.Scene{Vehicles: 12, Duration: time.Hour, JamShare: 0.3, Wander: 3}.Simulate()
	dir := t.TempDir()
	var csv strings.Builder
	if err := cmp.Or(tracktest.WriteCSV(&csv, fixes), os.WriteFile(filepath.Join(dir, "in.csv"), []byte(csv.String()), 0o666)); err != nil {
		t.Fatal(err)
	}
	beamtest.Init()
	batch := pipeline.DefaultConfig(filepath.Join(dir, "in.csv"))
	batch.Output, batch.Format = filepath.Join(dir, "out"), "jsonl"
	job, err := pipeline.New(t.Context(), batch)
	if err == nil {
		_, err = job.Run(t.Context(), "direct")
	}
	if err != nil {
		t.Fatal(err)
	}
	onPrism(t, func(p *beamtest.Pipeline) {
		c := stream.DefaultConfig()
		c.Model, c.Timing.Window = filepath.Join(batch.Output, "model.json"), 24*time.Hour
		out, written := expand(p, replay(p, fixes, 300), c)
		beamtest.Check(p, out.Tables, func([]*tableio.Table) {
			want := rowsIn(p, filepath.Join(batch.Output, "matrix", "*.jsonl"))
			got := slices.DeleteFunc(written(), func(r row) bool { return r.Records == 0 && r.Label != pipeline.Congested }) // what waited for the end
			if diff := beamtest.Diff(labelsOf(got), labelsOf(want), 0); diff != "" || !slices.ContainsFunc(want, func(r row) bool { return r.Label == pipeline.Congested }) {
				p.Errorf("the window differs from the batch's %d rows: %s", len(want), diff)
			}
		})
	})
}

func TestEachWindowChoosesItsSpelling(t *testing.T) {
	fixes := tracktest.Start("a", 25, 121).In("Taipei").Drive(200, 40, 90).Fixes()
	fixes[0].City = "TAIPEI"
	c := stream.DefaultConfig()
	onPrism(t, func(p *beamtest.Pipeline) {
		out, written := expand(p, replay(p, fixes, 20), c)
		beamtest.Check(p, out.Tables, func([]*tableio.Table) {
			if rows := fmt.Sprint(written()); strings.Count(rows, "TAIPEI") > 1 || !strings.Contains(rows, "Taipei") {
				p.Errorf("the rows are %s", rows)
			}
		})
	})
}

func TestUsedFolderIsAnError(t *testing.T) {
	c := stream.DefaultConfig()
	c.Output = t.TempDir()
	made := os.Mkdir(filepath.Join(c.Output, "window_start=20260102T080000Z"), 0o777)
	_, s := beam.NewPipelineWithRoot()
	if _, err := stream.Expand(t.Context(), s, beam.Impulse(s), c); made != nil || !strings.Contains(fmt.Sprint(err), "already holds windows") {
		t.Errorf("got %v (%v)", err, made)
	}
}

func TestPrismIsKeptFromSplittingTimers(t *testing.T) {
	*jobopts.Experiments = "mine"
	_, s := beam.NewPipelineWithRoot()
	_, err := stream.Expand(t.Context(), s, beam.Impulse(s), stream.DefaultConfig())
	if got := *jobopts.Experiments; err != nil || got != "mine,prism_disable_sdf_split" {
		t.Errorf("the experiments are %q (%v)", got, err)
	}
}

func TestDirectRunnerIsRefused(t *testing.T) {
	err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		expand(p, natsfeed.Read(p.Scope, natsfeed.Params{URL: "nats://127.0.0.1:1", Stream: "fixes"}), stream.DefaultConfig())
	})
	if err == nil || !strings.Contains(err.Error(), "use Prism or Dataflow") {
		t.Errorf("got %v", err)
	}
}

func TestDecode(t *testing.T) {
	want := geo.Fix{ID: "7", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Lat: 25.5, Lon: -121}
	for message, ok := range map[string]bool{
		`{"id": "7", "time": "2026-01-02T11:04:05+08:00", "lat": 25.5, "lon": -121, "speed": {}}`: true,
		`{"ID": 7, "time": 1767323045000, "lat": "25.5", "lon": "121W", "city": null}`:            true,
		`{"id": 7, "time": "01/02/2026 03:04:05", "lat": 25.5, "lon": -121}`:                      false,
		`{"id": 7, "time": 1767323045, "lat": true, "lon": -121}`:                                 false,
		"{\"id\": \"\xff\", \"time\": 1767323045, \"lat\": 25.5, \"lon\": -121}":                  false,
	} {
		if got, err := stream.Decode([]byte(message)); (err == nil) != ok || ok && got != want {
			t.Errorf("%s gives %v, %v", message, got, err)
		}
	}
}

func BenchmarkReplayFromNATS(b *testing.B) {
	for _, ids := range []int{100, 1000} {
		b.Run(fmt.Sprint(ids, " ids"), func(b *testing.B) {
			fixes := tracktest.Fleet{IDs: ids, Fixes: 200_000, Seed: 1}.Generate()
			feed, publish := serve(b)
			publish(encodeAll(delayed(fixes))...)
			for b.Loop() {
				onPrism(b, func(p *beamtest.Pipeline) { expand(p, natsfeed.Read(p.Scope, feed), stream.DefaultConfig()) })
			}
			b.ReportMetric(float64(len(fixes)*b.N)/b.Elapsed().Seconds(), "fixes/s")
		})
	}
}
