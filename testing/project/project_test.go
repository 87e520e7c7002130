// Package project tests the repository as a whole: its layering, its docs, and its use from another module.
package project

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/trackbeam/trackbeam"

var root, _ = filepath.Abs("../..")

func command(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// tiers are in the order in which they may import each other.
var tiers = []string{"internal", "storage", "gpu", "transforms", "pipeline", "testing", "cmd", "examples"}

func tierOf(path string) int {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, module+"/"), "/")
	return slices.Index(tiers, top)
}

func TestImportsPointDown(t *testing.T) {
	for line := range strings.Lines(command(t, root, "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		tier := tierOf(paths[0])
		for _, imported := range paths[1:] {
			upward := strings.HasPrefix(imported, module) && tierOf(imported) > tier
			beamInMaths := strings.Contains(imported, "apache/beam") && tier <= tierOf("gpu") && paths[0] != module+"/internal/wire"
			runnerInLibrary := regexp.MustCompile(`beam/(runners|x/beamx)`).MatchString(imported) && tier < tierOf("testing")
			backEndInLibrary := (imported == module+"/gpu/cuda" || tierOf(imported) == tierOf("storage")) && tier < tierOf("testing")
			if backEndInLibrary || tier < 0 || upward || beamInMaths || runnerInLibrary {
				t.Errorf("%s must not import %s", paths[0], imported)
			}
		}
	}
}

func TestSmallPackagesStayLight(t *testing.T) {
	heavy := regexp.MustCompile(`beam/runners|cloud\.google\.com|google\.golang\.org/api|aws|arrow-go| cgo$`)
	format := `{{.ImportPath}}{{if and .CgoFiles (not .Standard)}} cgo{{end}}`
	for dependency := range strings.SplitSeq(command(t, root, "go", "list", "-deps", "-f", format, "./transforms/lag", "./transforms/combine", "./transforms/redistribute"), "\n") {
		if heavy.MatchString(dependency) {
			t.Errorf("lag, combine or redistribute pulls in %s", dependency)
		}
	}
}

func TestServicesAreLinkedOnlyByThoseWhoImportThem(t *testing.T) {
	for own, parts := range map[string]string{"inference": "/inference|/internal/oip", "throttle": "/throttle", "io/iceberg": "/iceberg"} {
		linked := regexp.MustCompile("(trackbeam|apache).*(" + parts + ")")
		users := command(t, root, "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./cmd/...", "./pipeline/...", "./transforms/...")
		for line := range strings.Lines(users) {
			paths := strings.Fields(line)
			if !strings.HasPrefix(paths[0], module+"/transforms/"+own) && slices.ContainsFunc(paths[1:], linked.MatchString) {
				t.Errorf("%s links %s", paths[0], own)
			}
		}
	}
}

func TestSampleIsWhatItsGeneratorWrites(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("other processors round the generator's arithmetic differently")
	}
	sample, err := os.ReadFile(filepath.Join(root, "examples", "fixes.csv"))
	if err != nil || strings.TrimSpace(string(sample)) != command(t, root, "go", "run", "./examples/sample") {
		t.Errorf("run go generate ./examples/sample (%v)", err)
	}
}

// The compiler keeps another module out of our internal packages, so this shows that the public ones are enough.
func TestExamplesRunFromAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("links the examples")
	}
	dir := t.TempDir()
	version := command(t, root, "go", "list", "-m", "-f", "{{.GoVersion}}")
	if err := cmp.Or(
		os.CopyFS(dir, os.DirFS(filepath.Join(root, "examples"))),
		os.WriteFile(filepath.Join(dir, "go.mod"), fmt.Appendf(nil, "module example.com/user\n\ngo %s\n", version), 0o666),
	); err != nil {
		t.Fatal(err)
	}
	command(t, dir, "go", "work", "init", ".", root)
	must(0, os.Mkdir(filepath.Join(dir, "readme"), 0o777))
	must(0, os.WriteFile(filepath.Join(dir, "readme", "snippet.go"), []byte("package readme\n\n"+snippet(t, "README.md", "go")), 0o666))
	must(0, os.WriteFile(filepath.Join(dir, "readme", "snippet_test.go"), []byte(read("testing/project/testdata/snippet_test.go")), 0o666))
	command(t, dir, "go", "test", "./deliveries", "./readme")
	command(t, dir, "go", "build", "-o", "bin/", "./deliveries", "./sensors", "./embedded")
	for example, want := range map[string][]string{
		"deliveries":                 {"north drove 2.22 km with a load", "north sent a bad ping: spike", "south sent a bad ping: null_island"},
		"sensors":                    {"freezer changed by +8.5 °C at 03:00"},
		"embedded --input=fixes.csv": {"São Paulo: 3 congested", "Taipei: 3 congested", "Tromsø: 3 congested"},
	} {
		for _, runner := range []string{"direct", "prism"} {
			args := append(strings.Fields("./bin/"+example), "--runner="+runner)
			got := slices.DeleteFunc(strings.Split(command(t, dir, args...), "\n"), func(line string) bool { return !printed.MatchString(line) })
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s printed %q", args, got)
			}
		}
	}
}

// printed tells the examples' own lines from Beam's log, which shares their standard output.
var printed = regexp.MustCompile(`^(north|south|freezer|cellar) |^[^=]*congested$`)
