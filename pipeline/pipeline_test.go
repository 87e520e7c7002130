package pipeline_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/oracle"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func writeCSV(t *testing.T, path string, fixes []geo.Fix) string {
	t.Helper()
	var buf bytes.Buffer
	if err := cmp.Or(tracktest.WriteCSV(&buf, fixes), os.WriteFile(path, buf.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

// configFor writes the fixes to a file, and returns a configuration that turns it into JSON Lines.
func configFor(t *testing.T, fixes []geo.Fix) pipeline.Config {
	t.Helper()
	c := pipeline.DefaultConfig(writeCSV(t, filepath.Join(t.TempDir(), "fixes.csv"), fixes))
	c.Output, c.Format = filepath.Join(t.TempDir(), "out"), tableio.JSONL
	return c
}

func run(ctx context.Context, runner string, c pipeline.Config) (*pipeline.Summary, error) {
	beamtest.Init()
	job, err := pipeline.New(ctx, c)
	if err != nil {
		return nil, err
	}
	return job.Run(ctx, runner)
}

func lines(output, table string) (all []string) {
	for _, part := range must(filepath.Glob(filepath.Join(output, table, "part-*"))) {
		for s := bufio.NewScanner(bytes.NewReader(must(os.ReadFile(part)))); s.Scan(); {
			all = append(all, s.Text())
		}
	}
	slices.Sort(all)
	return all
}

func table[T any](output, name string) []T {
	var rows []T
	must(0, json.Unmarshal([]byte("["+strings.Join(lines(output, name), ",")+"]"), &rows))
	return rows
}

type matrixRow struct {
	City, ID  string
	Km        float64  `json:"total_km"`
	Records   int64    `json:"total_records"`
	Stuck     int64    `json:"stuck_count"`
	Teleports int64    `json:"teleport_count"`
	Speed     *float64 `json:"average_speed"`
	Score     float64  `json:"final_score"`
	Cluster   *int
	Label     string
	Stopped   float64  `json:"stopped_seconds"`
	Moving    *float64 `json:"moving_speed"`
	Drift     float64  `json:"drift_km"`
	Gaps      float64  `json:"gap_km"`
}

type fixRow struct {
	City, ID                     string
	Time                         time.Time
	Lat, Lon                     float64
	Km, Seconds, Speed           *float64
	Stuck, Gap, Teleport, Filled bool
}

type rejectedRow struct {
	Reason, ID string
	Time       time.Time
	Lat        *float64
}

func same[T any](t *testing.T, name string, got, want []T) {
	t.Helper()
	if diff := beamtest.Diff(got, want, 1e-6); diff != "" || len(want) == 0 {
		t.Errorf("%s: %s", name, diff)
	}
}

func checkMatrix(t *testing.T, c pipeline.Config, totals []oracle.Total) {
	t.Helper()
	idKm := map[string]float64{}
	for _, x := range totals {
		idKm[x.ID] += x.Km
	}
	var want []matrixRow
	for _, x := range totals {
		score := x.Km*c.KmWeight - float64(x.Stuck)*c.StuckWeight
		want = append(want, matrixRow{x.City, x.ID, x.Km, x.Records, x.Stuck, x.Teleports, x.Speed, score, nil, "", x.StoppedSeconds, x.MovingSpeed, x.DriftKm, x.GapKm})
		if x.StoppedSeconds > 0 && idKm[x.ID]*1000 <= c.StationaryWithin {
			want[len(want)-1].Label = pipeline.Stationary
		}
	}
	got, labels := table[matrixRow](c.Output, "matrix"), map[int]string{}
	for i, row := range got {
		if row.Cluster != nil {
			labels[*row.Cluster] = row.Label
			got[i].Cluster, got[i].Label = nil, ""
		}
		if travels := row.Moving != nil && row.Km-row.Gaps > 1+c.StationaryWithin/1000 && row.Stopped == 0; travels && row.Cluster == nil || row.Km == 0 && row.Cluster != nil {
			t.Errorf("%+v has the cluster %v", row, row.Cluster)
		}
	}
	same(t, "matrix", got, want)

	clusters := must(pipeline.ReadSummary(t.Context(), c.Output)).Clusters
	for i, cluster := range clusters {
		if labels[i] != cluster.Label || i > 0 && (cluster.MovingSpeed <= clusters[i-1].MovingSpeed || cluster.Label == clusters[i-1].Label) {
			t.Errorf("the clusters are %+v, and their rows have the labels %v", clusters, labels)
		}
	}
}

func checkFixes(t *testing.T, output string, result oracle.Result) {
	t.Helper()
	steps := map[string]oracle.Step{}
	for _, step := range result.Steps {
		steps[fmt.Sprint(step.To.ID, step.To.Time)] = step
	}
	var want []fixRow
	for i, fix := range slices.Concat(result.Kept, result.Filled) {
		row := fixRow{City: fix.City, ID: fix.ID, Time: fix.Time, Lat: fix.Lat, Lon: fix.Lon, Filled: i >= len(result.Kept)}
		if s, ok := steps[fmt.Sprint(fix.ID, fix.Time)]; ok {
			row.Km, row.Seconds, row.Speed = &s.Km, new(s.Duration.Seconds()), new(s.Km/s.Duration.Hours())
			row.Stuck, row.Gap, row.Teleport = s.Stuck, s.Gap, s.Teleport
		}
		want = append(want, row)
	}
	same(t, "fixes", table[fixRow](output, "fixes"), want)
}

func checkRejected(t *testing.T, output string, rows pipeline.Rows, result oracle.Result) {
	t.Helper()
	var want []rejectedRow
	counts := map[string]int64{"unreadable": 0, "marked_invalid": 0, "inaccurate": 0, "frozen": 0}
	for _, r := range result.Rejected {
		row := rejectedRow{r.Reason, r.Row.ID, r.Row.Time, nil}
		if counts[r.Reason]++; !math.IsNaN(r.Row.Lat) {
			row.Lat = &r.Row.Lat
		}
		want = append(want, row)
	}
	same(t, "rejected", table[rejectedRow](output, "rejected"), want)
	if rows.Kept != int64(len(result.Kept)) || rows.Filled != int64(len(result.Filled)) || !maps.Equal(rows.Rejected, counts) {
		t.Errorf("the summary says %+v; want %v", rows, counts)
	}
}

const roughIDs = 6

// roughFixes have all the faults of a receiver, at rates from five a second to one a minute.
func roughFixes(seed uint64) (fixes []geo.Fix) {
	for i, interval := range [roughIDs]time.Duration{time.Second, time.Second, 3 * time.Second, 10 * time.Second, 20 * time.Second, time.Minute} {
		track, _ := tracktest.Scene{
			Vehicles: 1, Duration: 600 * interval, Interval: interval, JamShare: float64(i % 2), Sleep: time.Duration(i%3) * 150 * time.Second,
			Wander: 9, Noise: 1, Echoes: 0.03, Bursts: 0.01, Freezes: 0.01, Seed: 10*seed + uint64(i),
		}.Simulate()
		for _, fix := range track {
			fix.ID = fmt.Sprint("rough-", i)
			if i == 0 {
				fix.Time = tracktest.Epoch.Add(fix.Time.Sub(tracktest.Epoch) / 5)
			}
			fixes = append(fixes, fix)
		}
	}
	return fixes
}

func TestMatchesTheOracle(t *testing.T) {
	for seed, tune := range []func(*pipeline.Config){
		func(*pipeline.Config) {},
		func(c *pipeline.Config) { c.Shuffle, c.Source.ChunkBytes = []lag.Option{lag.MaxGroupRows(256)}, 20_000 },
		func(c *pipeline.Config) {
			c.Tracks = geo.Params{MaxSpeed: 90, MaxGap: 13 * time.Second, StuckWithin: 25}
			c.KmWeight, c.StuckWeight, c.StationaryWithin, c.Clusters.K = 3, 0.5, 400, 5
		},
	} {
		fixes := tracktest.Fleet{IDs: 40, Fixes: 5000, HotShare: 0.3, Dirt: 0.15, Seed: uint64(seed)}.Generate()
		fixes = slices.Concat(fixes, tracktest.Start("alone", 1, 1).Fixes(), roughFixes(uint64(seed)))
		beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
			c := configFor(t, fixes)
			c.Fixes, c.MaxBad = true, 1
			tune(&c)
			summary, want := must(run(t.Context(), runner, c)), oracle.Rules(c.Tracks).Run(fixes)
			checkMatrix(t, c, want.Matrix)
			checkFixes(t, c.Output, want)
			checkRejected(t, c.Output, summary.Rows, want)
			if summary.Rows.Read != int64(len(fixes)) || summary.IDs != 41+roughIDs || summary.MatrixRows != int64(len(want.Matrix)) {
				t.Errorf("the summary is %+v", summary)
			}
		})
	}
}

type parquetFix struct {
	City     string
	Lon, Lat float64
	Time     *time.Time
	ID       string
}

func init() { beam.RegisterType(reflect.TypeFor[parquetFix]()) }

func writeParquet(t *testing.T, fixes []geo.Fix) string {
	t.Helper()
	rows, dir := make([]parquetFix, len(fixes)), t.TempDir()
	for i, f := range fixes {
		if rows[i] = (parquetFix{f.City, f.Lon, f.Lat, nil, f.ID}); !f.Time.IsZero() {
			rows[i].Time = &f.Time
		}
	}
	must(0, beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		batches := columnar.FromRows(p.Scope, beam.CreateList(p.Scope, rows), columnar.Limits{})
		tableio.Write(p.Scope, batches, tableio.Params{Dir: dir, Schema: columnar.SchemaOf[parquetFix]()})
	}))
	return dir
}

// JSON numbers are written to the last bit, so equal text is an equal result. There are enough ids for K-Means to sample.
// The command's tests vary the number of cores.
func TestSameRowsGiveTheSameBits(t *testing.T) {
	fixes := tracktest.Fleet{IDs: 12_000, Fixes: 150_000, HotShare: 0.1, Dirt: 0.03, Seed: 7}.Generate()
	outcome := func(runner string, c pipeline.Config) string {
		c.Output = t.TempDir()
		summary := must(run(t.Context(), runner, c))
		return fmt.Sprint(lines(c.Output, "matrix"), string(must(os.ReadFile(filepath.Join(c.Output, "model.json")))), summary.Rows, summary.TotalKm, summary.Clusters)
	}
	base := configFor(t, fixes)
	want := outcome("direct", base)

	rand.New(rand.NewPCG(1, 1)).Shuffle(len(fixes), reflect.Swapper(fixes))
	shuffled, mixed, sliced := configFor(t, fixes), base, base
	mixed.Source.Inputs = []string{writeParquet(t, fixes[:90_000]), t.TempDir()}
	for i, part := range slices.Collect(slices.Chunk(fixes[90_000:], 7000)) {
		writeCSV(t, filepath.Join(mixed.Source.Inputs[1], fmt.Sprint(i)), part)
	}
	sliced.Source.ChunkBytes, sliced.Shuffle = 300_000, []lag.Option{lag.MaxGroupRows(20_000)}
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		for name, c := range map[string]pipeline.Config{"shuffled": shuffled, "split and in Parquet": mixed, "sliced": sliced} {
			if outcome(runner, c) != want {
				t.Errorf("%s: the result differs", name)
			}
		}
	})
}

func TestMisreadFilesAreRefused(t *testing.T) {
	clean := tracktest.Fleet{IDs: 5, Fixes: 500, Seed: 3}.Generate()
	for want, spoil := range map[string]func(i int, f *geo.Fix){
		`look swapped; try --lat-column "longitude"`: func(_ int, f *geo.Fix) { f.Lat, f.Lon = 121, f.Lat },
		"mostly missing_id":                          func(i int, f *geo.Fix) { f.ID = f.ID[:len(f.ID)*min(i%8, 1)] },
		"mostly missing_time":                        func(_ int, f *geo.Fix) { f.Time = time.Time{} },
		"raise --max-speed":                          func(_ int, f *geo.Fix) { f.Time = time.UnixMicro(f.Time.UnixMilli()) },
		"(--time-column) are too coarse":             func(_ int, f *geo.Fix) { f.Time = f.Time.Truncate(time.Hour) },
		"(--id-column) may be a row number":          func(i int, f *geo.Fix) { f.ID = fmt.Sprint(i) },
		"none of the 500 rows was kept (500 null_is": func(_ int, f *geo.Fix) { f.Lat, f.Lon = 0, 0 },
	} {
		fixes := slices.Clone(clean)
		for i := range fixes {
			spoil(i, &fixes[i])
		}
		beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
			c := configFor(t, fixes)
			if _, err := run(t.Context(), runner, c); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want %q", err, want)
			}
			if _, err := os.Stat(c.Output); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the failed run left %v", must(os.ReadDir(c.Output)))
			}
		})
	}
}

func TestRowsBetweenTwoStrayQuotesAreMentioned(t *testing.T) {
	fixes := tracktest.Start("a", 1, 1).In("x").Drive(9, 30, 0).Fixes()
	fixes[2].City, fixes[6].City = "<", ">"
	c := configFor(t, fixes)
	text := strings.NewReplacer("<", `"`, ">", `"`).Replace(string(must(os.ReadFile(c.Source.Inputs[0]))))
	must(0, os.WriteFile(c.Source.Inputs[0], []byte(text), 0o666))
	if summary := must(run(t.Context(), "direct", c)); summary.Rows.Read != 6 || !strings.Contains(summary.Notes[0], "If those quotes are strays") {
		t.Errorf("the summary is %+v", summary)
	}
}

func TestHowManyAreTooMany(t *testing.T) {
	for _, c := range []struct {
		bad, rows int
		maxBad    float64
		refused   bool
	}{{5, 10, 0.1, false}, {6, 10, 0.9, true}, {20, 100, 0.1, false}, {21, 100, 0.1, true}, {30, 300, 0.1, false}, {31, 300, 0.1, true}, {98, 100, 1, false}} {
		fixes := tracktest.Start("a", 1, 1).Drive(c.rows-1, 30, 0).Fixes()
		for i := range c.bad {
			fixes[i].Lat = 95
		}
		// The other file's good rows must not dilute this one's bad ones.
		config := configFor(t, fixes)
		config.MaxBad = c.maxBad
		config.Source.Inputs = append(config.Source.Inputs, configFor(t, tracktest.Start("b", 1, 1).Park(1000).Fixes()).Source.Inputs...)
		if _, err := run(t.Context(), "direct", config); (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestEarlierResultIsReplacedOnlyByAWholeOne(t *testing.T) {
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		c := configFor(t, tracktest.Start("old", 1, 1).Drive(5, 50, 0).Fixes())
		c.Fixes = true
		first := must(run(t.Context(), runner, c))
		notes := filepath.Join(c.Output, "fixes", "notes.txt")
		must(0, os.WriteFile(notes, nil, 0o666))

		good, bad := configFor(t, tracktest.Start("new", 1, 1).Park(30).Fixes()), configFor(t, nil)
		good.Output, bad.Output, bad.Overwrite = c.Output, c.Output, true
		_, refusal := run(t.Context(), runner, good)
		_, failure := run(t.Context(), runner, bad)
		good.Overwrite = true
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		_, interruption := run(cancelled, runner, good)
		if refusal == nil || failure == nil || interruption == nil || !reflect.DeepEqual(must(pipeline.ReadSummary(t.Context(), c.Output)), first) ||
			table[matrixRow](c.Output, "matrix")[0].ID != "old" || len(must(os.ReadDir(c.Output))) != 6 {
			t.Fatalf("got %v, %v and %v, leaving %v", refusal, failure, interruption, must(os.ReadDir(c.Output)))
		}

		second := must(run(t.Context(), runner, good))
		if rows := table[matrixRow](c.Output, "matrix"); len(rows) != 1 || rows[0].Label != pipeline.Stationary || len(lines(c.Output, "fixes")) > 0 {
			t.Errorf("the matrix is %+v", rows)
		}
		if must(os.Stat(notes)); !strings.Contains(second.Notes[0], "No row travels far enough") || !slices.Contains(second.Files, "rejected/part-00000.jsonl") {
			t.Errorf("the summary is %+v", second)
		}
	})
}

func TestSavedModelAssignsAsItsFitDid(t *testing.T) {
	fixes := tracktest.Fleet{IDs: 60, Fixes: 3000, Seed: 1}.Generate()
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		all, some := configFor(t, fixes), configFor(t, slices.DeleteFunc(slices.Clone(fixes), func(f geo.Fix) bool { return f.ID > "van-004" }))
		must(run(t.Context(), runner, all))
		some.Model = filepath.Join(all.Output, "model.json")
		must(run(t.Context(), runner, some))
		got, want := lines(some.Output, "matrix"), lines(all.Output, "matrix")
		if len(got) != 5 || slices.ContainsFunc(got, func(line string) bool { return !slices.Contains(want, line) }) {
			t.Errorf("got %v", got)
		}
	})
}

// testdata/v1 is what the first release made of the sample.
func TestFirstFormatStillOpens(t *testing.T) {
	old := must(pipeline.ReadSummary(t.Context(), "testdata/v1"))
	if want := (pipeline.Cluster{Cluster: 2, Label: pipeline.Efficient, Rows: 13, TotalKm: 14.485267506846153, AverageSpeed: 69.41358313760179, StuckCount: 1.5384615384615365}); old.Clusters[2] != want {
		t.Errorf("got %+v", old.Clusters)
	}
	c := pipeline.DefaultConfig("../examples/fixes.csv")
	c.Model, c.Output = "testdata/v1/model.json", t.TempDir()
	if got := must(run(t.Context(), "direct", c)).Clusters; len(got) != 3 || got[2].Label != pipeline.Efficient || got[2].Rows != 13 {
		t.Errorf("got %+v, want the clusters of %+v", got, old.Clusters)
	}
	if !bytes.Equal(must(os.ReadFile(c.Model)), must(os.ReadFile(filepath.Join(c.Output, "model.json")))) {
		t.Error("the model lost something on its way through the job")
	}
}

// testdata/v1-matrix is what --stage matrix made of the sample before there was a drift_km.
func TestFirstFormatOfTheMatrixStageStillOpens(t *testing.T) {
	c := pipeline.DefaultConfig("testdata/v1-matrix")
	c.Stage, c.Output, c.Format = pipeline.LabelStage, t.TempDir(), tableio.JSONL
	summary := must(run(t.Context(), "direct", c))
	var km float64
	for _, row := range table[matrixRow](c.Output, "matrix") {
		km += row.Km
	}
	if math.Abs(km-273.872945003) > 1e-6 || summary.Stationary != 6 || len(summary.Clusters) != 3 || len(lines(c.Output, "rejected")) != 20 || strings.Contains(lines(c.Output, "matrix")[0], "gap_km") {
		t.Errorf("got %v km, and the summary %+v", km, summary)
	}
}
