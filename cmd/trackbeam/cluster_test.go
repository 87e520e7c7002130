package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestClusterPrintsWhatItsPageShows(t *testing.T) {
	stdout, stderr, code := trackbeam(t, "cluster", "--input", sample, "--output", t.TempDir(), "--k", "6", "--keep", "vehicle_id")
	_, report, _ := strings.Cut(stdout, "\n")
	report, _, _ = strings.Cut(report, "Wrote ")
	if code != 0 || stderr != "" || !strings.Contains(report, "6 clusters") || !strings.Contains(read(t, "../../docs/cluster.md"), report) {
		t.Errorf("exit %d with\n%s\nand\n%s", code, stdout, stderr)
	}
}

func TestClusterFlagsReachTheModel(t *testing.T) {
	out := t.TempDir()
	stdout, stderr, code := trackbeam(t, "cluster", "--input", sample, "--output", out, "--columns", "LATITUDE", "--k", "auto", "--scale=false")
	model := strings.Join(strings.Fields(read(t, filepath.Join(out, "model.json"))), "")
	if code != 0 || !strings.Contains(stdout, "The best silhouettes") || !strings.Contains(model, `"features":["LATITUDE"],"scaling":{"mean":[0],"deviation":[1]}`) {
		t.Errorf("exit %d with %s%s%s", code, stdout, stderr, model)
	}
	if stdout, stderr, code := trackbeam(t, "run", "--input", sample, "--output", t.TempDir(), "--k", "auto"); code != 0 || !strings.Contains(stdout, "The best silhouettes") {
		t.Errorf("run: exit %d with %s%s", code, stdout, stderr)
	}
}

func TestClusterMistakesGetOneLine(t *testing.T) {
	for args, want := range map[string]string{
		"--k -1":                   "auto or from 1 to 4096",
		"--k 5000":                 "--k is 5000",
		"--init=random":            "use search or first",
		"--init=first --k auto":    "needs a number for --k",
		"--scale=perhaps":          "--scale",
		"--columns=":               "at least one",
		"--columns altitude":       `has no column "altitude"; its columns are "vehicle_id"`,
		"--columns city":           `row 0 has "`,
		"--keep colour":            `has no column "colour"`,
		"--columns x --model m":    "leave out --columns or --model",
		"--exact-values=-1":        "--exact-values is -1",
		"--distributed-rounds=999": "--distributed-rounds is 999",
		"--output=":                "no output",
	} {
		refused(t, want, append([]string{"cluster", "--input", sample}, strings.Fields(args)...)...)
	}
}
