package main

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/pipeline/cluster"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
	"github.com/trackbeam/trackbeam/testing/tracktest"
)

const (
	sample = "../../examples/fixes.csv"
	asMain = "TRACKBEAM_TEST_AS_MAIN"
)

// TestMain lets the tests start this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv(asMain) != "" {
		main()
		return
	}
	fakecloud.Main(func() { runTests(m) })
}

var runTests = func(m *testing.M) { m.Run() }

// A process is the command, running.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	exited         chan struct{}
}

func start(t testing.TB, program string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), program, args...), exited: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), asMain+"=1"), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // the exit code says the same
		close(p.exited)
	}()
	return p
}

func (p *process) wait() (stdout, stderr string, code int) {
	<-p.exited
	return p.stdout.String(), p.stderr.String(), p.ProcessState.ExitCode()
}

func trackbeam(t testing.TB, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	return start(t, os.Args[0], args...).wait()
}

func succeeds(t testing.TB, args ...string) {
	t.Helper()
	if _, stderr, code := trackbeam(t, args...); code != 0 {
		t.Fatalf("%s: exit %d with %s", args, code, stderr)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(t *testing.T, path string) string { return string(must(store.ReadFile(t.Context(), path))) }

func write(t *testing.T, path, contents string) string {
	must(0, store.WriteFile(t.Context(), path, []byte(contents)))
	return path
}

func fleet(f tracktest.Fleet) string {
	var csv strings.Builder
	must(0, tracktest.WriteCSV(&csv, f.Generate()))
	return csv.String()
}

// contents returns a result's model and the rows of one of its tables, which is in CSV, sorted.
func contents(t *testing.T, out, table string) []string {
	t.Helper()
	result := []string{read(t, store.Join(out, "model.json"))}
	for _, part := range must(store.Names(t.Context(), store.Join(out, table), "part-")) {
		result = append(result, strings.Split(strings.TrimSpace(read(t, store.Join(out, table+"/"+part))), "\n")[1:]...)
	}
	if slices.Sort(result); len(result) == 1 {
		t.Fatalf("%s has no rows", table)
	}
	return result
}

// refused checks that a command fails with one line, and leaves no output.
func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	_, stderr, code := trackbeam(t, slices.Insert(args, 1, "--output", out)...)
	_, absent := os.Stat(out)
	if code == 0 || !strings.HasPrefix(stderr, "trackbeam: ") || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) || absent == nil {
		t.Errorf("%s: exit %d with %q, want %q", args, code, stderr, want)
	}
}

func TestBeamsLogIsShownOnlyOnRequest(t *testing.T) {
	for _, runner := range []string{"direct", "prism"} {
		stdout, stderr, code := trackbeam(t, "run", "--input", sample, "--output", t.TempDir(), "--runner", runner)
		if code != 0 || stderr != "" || !strings.Contains(stdout, "Risk: Congested") || strings.Count(stdout, "\n") > 20 {
			t.Errorf("%s: exit %d with\n%s\nand\n%s", runner, code, stdout, stderr)
		}
	}
	if _, stderr, code := trackbeam(t, "run", "--input", sample, "--output", t.TempDir(), "--verbose", "--job_name=x"); code != 0 || !strings.Contains(stderr, "direct runner") {
		t.Errorf("--verbose: exit %d with %s", code, stderr)
	}
}

func TestMistakesGetOneLine(t *testing.T) {
	for args, want := range map[string]string{
		"--input absent.csv":                "absent.csv: ",
		"--id-column bus":                   `has no column "bus" (--id-column); its columns are "vehicle_id"`,
		"--bogus":                           "not defined: --bogus",
		"--k many":                          `invalid value "many" for flag --k`,
		"--k 0":                             "--k is 0",
		"--max-speed=-1":                    "--max-speed is -1",
		"--max-gap 30":                      "--max-gap",
		"--max-bad NaN":                     "--max-bad is NaN",
		"--stationary-within=-1":            "--stationary-within is -1",
		"--format xlsx":                     "use parquet, csv or jsonl",
		"--timezone Mars":                   `unknown time zone "Mars"`,
		"--device tpu":                      `unknown device "tpu"`,
		"--runner spark":                    `unknown runner "spark"`,
		"--runner universal":                "endpoint",
		"--async":                           "--async",
		"--gpu nvidia-l4":                   "--gpu needs --runner dataflow",
		"--memory 512":                      "64MB or more",
		"--stage third":                     "use matrix or labels",
		"--input ftp://host/fixes.csv":      "gs:// and s3://",
		"--model " + sample:                 "not a model",
		"--output " + sample:                "is a file",
		"--output=":                         "no output",
		"second.csv":                        `unexpected argument "second.csv"`,
		"--max-speed 5":                     "raise --max-speed",
		"--max-speed 5 --runner=prism":      "raise --max-speed",
		"--time-column city --lat-column=":  `check that "city" (--time-column) holds`,
		"--encoding klingon":                `unknown encoding "klingon"`,
		"--time-format %Q":                  `has "%Q"`,
		"--time-format yyyy":                "unknown time format",
		"--date-order us":                   "use dmy, mdy or ymd",
		"--coordinates utm":                 "use degrees, e7",
		"--city-alias Taipei":               "NAME=OTHER",
		"--city-alias A=C --city-alias B=c": `makes "c" both "A" and "B"`,
		"--timezone UTC --timezone CET":     "at most one for the rest",
		"--timezone Paris=Mars":             `unknown time zone "Mars"`,
	} {
		refused(t, want, append([]string{"run", "--input", sample}, strings.Fields(args)...)...)
	}
	for _, args := range [][]string{nil, {"walk"}, {"run"}} {
		if _, stderr, code := trackbeam(t, args...); code != misused || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%q: exit %d with %q", args, code, stderr)
		}
	}
}

func TestEveryFlagIsInTheHelpAndTheDocs(t *testing.T) {
	for page, o := range map[string]*options{"command.md": runFlags(new(pipeline.Config)), "cluster.md": clusterFlags(new(cluster.Config))} {
		help, _, code := trackbeam(t, o.command, "--help")
		all, _, _ := trackbeam(t, o.command, "--help-all")
		beams, _, _ := trackbeam(t, o.command, "--help-beam")
		if strings.Contains(help+all, "--staging_location") || !strings.Contains(beams, "--staging_location") || strings.Count(help, "\n") > 55 {
			t.Errorf("%s: the help is\n%s\nand Beam's is\n%s", o.command, help, beams)
		}
		docs := read(t, "../../docs/"+page)
		for _, g := range o.groups {
			g.flags.VisitAll(func(f *flag.Flag) {
				if code != 0 || !strings.Contains(help, "--"+f.Name) || !strings.Contains(all, "\n  --"+f.Name+" ") || !strings.Contains(docs, "`--"+f.Name+"`") {
					t.Errorf("%s: --%s is missing", o.command, f.Name)
				}
			})
		}
	}
}

func TestNumberOfCoresChangesNoBit(t *testing.T) {
	input := write(t, filepath.Join(t.TempDir(), "fixes.csv"), fleet(tracktest.Fleet{IDs: 30_000, Fixes: 400_000, HotShare: 0.3, Dirt: 0.02, Seed: 2}))
	var first []string
	for _, cores := range []string{"1", "2", "7"} {
		t.Setenv("GOMAXPROCS", cores)
		out := t.TempDir()
		succeeds(t, "run", "--input", input, "--output", out, "--format", "csv")
		if result := contents(t, out, "matrix"); first == nil {
			first = result
		} else if len(result) < 30_000 || !slices.Equal(result, first) {
			t.Errorf("%s cores give another result than one", cores)
		}
	}
}

func TestStandardInputIsSpooledAndRemoved(t *testing.T) {
	want, got, scratch := t.TempDir(), t.TempDir(), t.TempDir()
	succeeds(t, "run", "--input", sample, "--output", want, "--format=csv")
	t.Setenv("TMPDIR", scratch)
	_, stderr, code := start(t, "sh", "-c", `gzip <"$1" | "$0" run --input - --output "$2" --format=csv`, os.Args[0], sample, got).wait()
	if code != 0 || !slices.Equal(contents(t, got, "matrix"), contents(t, want, "matrix")) || len(must(os.ReadDir(scratch))) > 0 {
		t.Errorf("exit %d with %s", code, stderr)
	}
}

func TestSkippedFilesAreListed(t *testing.T) {
	out, bad := t.TempDir(), write(t, filepath.Join(t.TempDir(), "bad.parquet"), "PAR1")
	refused(t, "bad.parquet: the Parquet file is cut short", "run", "--input", sample, "--input", bad)
	refused(t, "no other file can be read", "run", "--input", bad, "--skip-bad-files")
	stdout, stderr, code := trackbeam(t, "run", "--input", sample, "--input", bad, "--output", out, "--skip-bad-files")
	if code != 0 || !strings.Contains(stdout, "Skipped   "+bad) || must(pipeline.ReadSummary(t.Context(), out)).Skipped[bad] == "" {
		t.Errorf("exit %d with %s%s", code, stdout, stderr)
	}
}

func TestInspectShowsRowsAndThenTheObjection(t *testing.T) {
	if stdout, stderr, code := trackbeam(t, "inspect", sample, "--max-speed=5"); code != failed || !strings.Contains(stdout, "van-0") || !strings.Contains(stderr, "raise --max-speed") {
		t.Errorf("exit %d with\n%s%s", code, stdout, stderr)
	}
}

func TestVersion(t *testing.T) {
	if stdout, _, code := trackbeam(t, "version"); code != 0 || !strings.HasPrefix(stdout, "trackbeam ") || !strings.Contains(stdout, runtime.Version()) {
		t.Errorf("exit code %d, and %q", code, stdout)
	}
}

func TestRunsUnderALimitOnMemoryThatIsOnlyReserved(t *testing.T) {
	needsLinux(t)
	t.Setenv("GOMAXPROCS", "2") // each thread's stack counts
	if _, stderr, code := start(t, "sh", "-c", `ulimit -d 480000 && exec "$0" run --input "$1" --output "$2"`, os.Args[0], sample, t.TempDir()).wait(); code != 0 {
		t.Errorf("exit %d with %.300s", code, stderr)
	}
}
