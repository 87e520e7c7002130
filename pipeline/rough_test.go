package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/pipeline/cluster"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/retrytest"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

func TestMain(m *testing.M) {
	retrytest.Serve()
	m.Run()
}

// everything returns all that a folder holds, but for what differs between runs. Hidden files count.
func everything(folder string) string {
	all := []string{string(must(os.ReadFile(filepath.Join(folder, "model.json"))))}
	for _, table := range []string{"matrix", "rejected", "fixes", "clusters", "stops", "trips", "hotspots"} {
		all = append(all, lines(folder, table)...)
	}
	page, _ := os.ReadFile(filepath.Join(folder, "report.html")) // which the cluster job has not
	all, s := append(all, string(page)), must(pipeline.ReadSummary(context.Background(), folder))
	must(0, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if !entry.IsDir() && path != "summary.json" && !slices.Contains(s.Files, path) {
			all = append(all, "a stray file: "+path)
		}
		return err
	}))
	s.Run, s.Timings, s.Files = "", pipeline.Timings{}, nil
	return fmt.Sprintf("%s\n%s", strings.Join(all, "\n"), must(json.Marshal(s)))
}

// spread returns a job in which every way of spreading the work comes into play, and its result on the direct runner.
func spread(t *testing.T) (c pipeline.Config, want string) {
	c = configFor(t, tracktest.Fleet{IDs: 400, Fixes: 12_000, HotShare: 0.4, Dirt: 0.03, Seed: 5}.Generate())
	c.Fixes, c.Source.ChunkBytes, c.Shuffle = true, 20_000, []lag.Option{lag.MaxGroupRows(2000)}
	c.Stops, c.Trips, c.HotSpots, c.Tracks.StopDuration = true, true, true, time.Minute
	c.Clusters.ExactValues, c.Clusters.DistributedRounds = 1, 1
	must(run(t.Context(), "direct", c))
	return c, everything(c.Output)
}

func rough(t *testing.T, o retrytest.Options, expand func(beam.Scope)) retrytest.Stats {
	t.Helper()
	p, s := beam.NewPipelineWithRoot()
	expand(s)
	stats, err := retrytest.Run(t.Context(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	return stats
}

func TestRetriesAndSplitsChangeNothing(t *testing.T) {
	c, want := spread(t)
	for seed := range uint64(4) {
		if c.Overwrite = seed%2 == 1; !c.Overwrite {
			c.Output = t.TempDir()
		}
		stats := rough(t, retrytest.Options{Seed: seed}, func(s beam.Scope) { must(pipeline.New(t.Context(), c)).Expand(s) })
		if everything(c.Output) != want || stats.Splits < 3 || stats.Abandoned < 50 {
			t.Errorf("seed %d gives another result, after %+v", seed, stats)
		}
	}
}

func TestNoStateIsSharedThroughGlobals(t *testing.T) {
	c, want := spread(t)
	c.Output = t.TempDir()
	if rough(t, retrytest.Options{Fresh: true}, func(s beam.Scope) { must(pipeline.New(t.Context(), c)).Expand(s) }); everything(c.Output) != want {
		t.Error("a process for each bundle gives another result")
	}
}

func TestClusteringUnderRetries(t *testing.T) {
	beamtest.Init()
	c := cluster.DefaultConfig("../examples/fixes.csv")
	c.Output, c.Format, c.Keep = t.TempDir(), tableio.JSONL, []string{"city"}
	must(must(cluster.New(t.Context(), c)).Run(t.Context(), "direct"))
	want := everything(c.Output)
	for _, fresh := range []bool{false, true} {
		c.Output = t.TempDir()
		if rough(t, retrytest.Options{Fresh: fresh}, must(cluster.New(t.Context(), c)).Expand); everything(c.Output) != want {
			t.Errorf("fresh processes %v: got another result", fresh)
		}
	}
}

func TestElementsStaySmall(t *testing.T) {
	const rows, bound = 25_000, 32 << 20
	var text bytes.Buffer
	text.WriteString("id,time,lat,lon\n")
	for i := range 3 * rows { // 75 MB of long ids, a third of which are rejected
		fmt.Fprintf(&text, "%01000d,%d,%d,1\n", i%rows, 1767225600+i, 1+i/rows/2*100)
	}
	c := pipeline.DefaultConfig(filepath.Join(t.TempDir(), "fixes.csv"))
	must(0, os.WriteFile(c.Source.Inputs[0], text.Bytes(), 0o666))
	c.MaxBad, c.Source.ChunkBytes, c.Fixes = 1, 1<<30, true
	beamtest.Init()
	if stats := rough(t, retrytest.Options{}, func(s beam.Scope) { must(pipeline.New(t.Context(), c)).Expand(s) }); stats.LargestElement > bound || stats.LargestElement < 1<<20 {
		t.Errorf("the largest element has %d bytes", stats.LargestElement)
	}
}

func TestLargeCompressedFileIsRedistributed(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write(must(os.ReadFile("../examples/fixes.csv"))))
	must(0, w.Close())
	c := pipeline.DefaultConfig(filepath.Join(t.TempDir(), "fixes.csv.gz"))
	must(0, os.WriteFile(c.Source.Inputs[0], zipped.Bytes(), 0o666))
	for chunkBytes, want := range map[int64]bool{0: false, 1000: true} {
		c.Source.ChunkBytes = chunkBytes
		p, s := beam.NewPipelineWithRoot()
		must(pipeline.New(t.Context(), c)).Expand(s)
		edges, _, err := p.Build()
		if got := slices.ContainsFunc(edges, func(e *graph.MultiEdge) bool {
			return e.Op == graph.Reshuffle && strings.Contains(e.Scope().String(), "fixio.Read/Blocks")
		}); got != want || err != nil {
			t.Errorf("with chunks of %d bytes, redistributed is %v (%v)", chunkBytes, got, err)
		}
	}
}

func TestTwoStagesGiveTheSameResult(t *testing.T) {
	c, want := spread(t)
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		first, second := c, pipeline.DefaultConfig(t.TempDir())
		first.Stage, first.Output = pipeline.MatrixStage, second.Source.Inputs[0]
		second.Stage, second.Output, second.Clusters = pipeline.LabelStage, t.TempDir(), c.Clusters
		if _, err := pipeline.New(t.Context(), second); err == nil || !strings.Contains(err.Error(), "does not hold a result of --stage matrix") {
			t.Errorf("got %v", err)
		}
		must(run(t.Context(), runner, first))
		if _, err := pipeline.New(t.Context(), second); err == nil || !strings.Contains(err.Error(), "the same --format") {
			t.Errorf("got %v", err)
		}
		second.Format, second.KmWeight = c.Format, 1
		if _, err := pipeline.New(t.Context(), second); err == nil || !strings.Contains(err.Error(), "--km-weight is applied by --stage matrix, which had it as 100") {
			t.Errorf("got %v", err)
		}
		second.KmWeight = c.KmWeight
		if must(run(t.Context(), runner, second)); everything(second.Output) != want {
			t.Error("two stages give another result")
		}
		second.Overwrite = true
		job := must(pipeline.New(t.Context(), second))
		must(0, os.Truncate(filepath.Join(first.Output, "rejected", "part-00000.jsonl"), 0))
		_, before := pipeline.New(t.Context(), second)
		if _, during := job.Run(t.Context(), runner); !strings.Contains(fmt.Sprint(before), "has changed") || !strings.Contains(fmt.Sprint(during), "changed while") {
			t.Errorf("a changed table gives %v and %v", before, during)
		}
	})
}

func TestRowsOnDiskGiveTheSameResult(t *testing.T) {
	c, want := spread(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, memory := range []int64{1, 500_000} { // all on disk, and some
		c.Memory, c.Overwrite = memory, true
		if must(run(t.Context(), "direct", c)); everything(c.Output) != want || len(must(os.ReadDir(scratch))) > 0 {
			t.Errorf("%d bytes of memory give another result, or leave files", memory)
		}
	}
	if runtime.GOOS == "windows" {
		t.Skip("keeps all in memory")
	}
	t.Setenv("TMPDIR", filepath.Join(scratch, "absent"))
	if _, err := run(t.Context(), "direct", c); err == nil || !strings.Contains(err.Error(), "keeping rows on disk") || everything(c.Output) != want {
		t.Errorf("got %v", err)
	}
}
