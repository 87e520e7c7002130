//go:build unix

package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/testing/tracktest"
)

// A rival is one of two jobs that write different results to the same folder.
type rival struct {
	args []string
	want []string
}

func rivals(t *testing.T) (out string, jobs [2]rival, took time.Duration) {
	out = t.TempDir()
	for i := range jobs {
		input := write(t, filepath.Join(t.TempDir(), "fixes.csv"), fleet(tracktest.Fleet{IDs: 300, Fixes: 5000, Dirt: 0.02, Seed: uint64(i)}))
		jobs[i].args = []string{"run", "--input", input, "--output", out, "--format=csv", "--fixes", "--overwrite"}
		began := time.Now()
		succeeds(t, jobs[i].args...)
		took, jobs[i].want = time.Since(began), allTables(t, out)
	}
	return out, jobs, took
}

func allTables(t *testing.T, out string) []string {
	read(t, filepath.Join(out, outdir.Summary))
	return slices.Concat(contents(t, out, "matrix"), contents(t, out, "rejected"), contents(t, out, "fixes"))
}

// holder returns the job whose whole result the folder holds.
func holder(t *testing.T, out string, jobs [2]rival) int {
	t.Helper()
	got := allTables(t, out)
	i := slices.IndexFunc(jobs[:], func(r rival) bool { return slices.Equal(r.want, got) })
	if i < 0 {
		t.Fatal("the folder holds neither result")
	}
	return i
}

func TestKillsLeaveAWholeResult(t *testing.T) {
	out, jobs, took := rivals(t)
	rng, current := rand.New(rand.NewPCG(1, 0)), 1
	for kills := 0; kills < 50; {
		command := start(t, os.Args[0], jobs[1-current].args...)
		time.Sleep(time.Duration(float64(took) * (0.3 + 0.7*rng.Float64()))) // the first part is start-up
		_ = command.Process.Kill()                                           // fails if it has finished
		if _, _, code := command.wait(); code != 0 {
			kills, took = kills+1, took*21/20 // so that the moments stay around the commit
		} else {
			took = took * 4 / 5
		}
		if _, err := os.Stat(filepath.Join(out, outdir.Summary)); err != nil {
			must(outdir.Prepare(t.Context(), out, true)) // as the next run does
			if holder(t, out, jobs) != current {
				t.Fatal("the earlier result did not come back")
			}
		}
		current = holder(t, out, jobs)
	}
	if succeeds(t, jobs[0].args...); len(must(filepath.Glob(out+"/.*"))) > 0 {
		t.Error("hidden files outlast the next run")
	}
}

// A limit on the size of files fails a write as a full disk does.
func TestFullDiskLeavesTheEarlierResult(t *testing.T) {
	out, jobs, _ := rivals(t)
	for _, blocks := range []string{"0", "2", "100"} {
		_, stderr, code := start(t, "sh", append([]string{"-c", "ulimit -f " + blocks + `; exec "$0" "$@"`, os.Args[0]}, jobs[0].args...)...).wait()
		if code != failed || !strings.Contains(stderr, "file too large") || holder(t, out, jobs) != 1 || len(must(filepath.Glob(out+"/.*"))) > 0 {
			t.Errorf("room for %s blocks: exit %d with %s", blocks, code, stderr)
		}
	}
}

func TestTwoRunsIntoOneFolder(t *testing.T) {
	out, jobs, _ := rivals(t)
	for range 10 {
		var codes []int
		for _, command := range []*process{start(t, os.Args[0], jobs[0].args...), start(t, os.Args[0], jobs[1].args...)} {
			_, stderr, code := command.wait()
			if codes = append(codes, code); code != 0 && !strings.Contains(stderr, "another run") {
				t.Errorf("exit %d with %s", code, stderr)
			}
		}
		if codes[holder(t, out, jobs)] != 0 {
			t.Errorf("the runs exit with %v", codes)
		}
	}
}
