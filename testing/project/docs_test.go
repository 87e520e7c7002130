package project

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
	"github.com/trackbeam/trackbeam/testing/natstest"
)

func TestMain(m *testing.M) {
	// A workspace needs the go.mod of every dependency. A fresh machine lacks some, and the tests may not fetch them.
	graph := exec.Command("go", "mod", "graph")
	graph.Dir, graph.Stderr = root, os.Stderr
	must(0, graph.Run())
	fakecloud.Main(func() { m.Run() })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(path string) string { return string(must(os.ReadFile(filepath.Join(root, path)))) }

func pages() []string {
	return append(must(fs.Glob(os.DirFS(root), "docs/*.md")), "README.md")
}

var (
	// shown matches an indented line, and any block that follows it.
	shown   = regexp.MustCompile("(?m)^    (\\S(?:.*\\\\\n)*.*)\n(?:\n```\n([^`]*)```)?")
	fenced  = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	comment = regexp.MustCompile(`\s+#.*`)
	timing  = regexp.MustCompile(`(?m)^Wrote .*`)
	link    = regexp.MustCompile(`\]\(([^):]*?)(#[^)]*)?\)`)
)

// needsGPU is the one command that nothing here can run.
const needsGPU = "tar xf gpu-check.tar.gz && gpu-check/run"

// Each command is run as it stands, but for where it writes and which servers it calls. Those that take long are in .ci/run.
func TestCommandsInTheDocs(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("links the command, and makes it a Dataflow worker")
	}
	bin := t.TempDir()
	t.Setenv("GOBIN", bin)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	command(t, root, "go", "install", "./cmd/trackbeam")
	ran := 0
	for _, page := range pages() {
		for _, match := range shown.FindAllStringSubmatch(fenced.ReplaceAllString(read(page), ""), -1) {
			line, want := comment.ReplaceAllString(match[1], ""), match[2]
			if line == needsGPU || regexp.MustCompile(`(?m)^step (env QUICK=1 )?`+regexp.QuoteMeta(line)+`( #.*)?$`).MatchString(read(".ci/run")) {
				continue
			}
			if strings.Contains(line, "go test") || strings.HasPrefix(line, "testing/bench") {
				t.Fatalf("%s: .ci/run must run %s", page, line)
			}
			ran++
			t.Run(page+": "+line, func(t *testing.T) {
				got := runShown(t, line)
				if want != "" && timing.ReplaceAllString(got, "") != timing.ReplaceAllString(strings.TrimSpace(want), "") {
					t.Errorf("it printed\n%s", got)
				}
			})
		}
	}
	if ran < 8 {
		t.Errorf("found only %d commands", ran)
	}
}

func runShown(t *testing.T, line string) string {
	out := filepath.Join(t.TempDir(), "out")
	swaps, done := []string{"--output out", "--output " + out, "--output windows", "--output " + out, "-o worker", "-o " + out}, func() bool { return true }
	switch {
	case strings.Contains(line, "--runner dataflow"):
		service, folder := fakecloud.NewDataflow(t), fakecloud.GCS().Folder()
		command(t, root, "trackbeam", "run", "--input", "examples/fixes.csv", "--output", out, "--fixes")
		must(0, store.Copy(t.Context(), out+"/fixes/part-00000.parquet", folder+"/2026/fixes.parquet"))
		line, swaps = line+" --async --dataflow_endpoint "+service.Endpoint, []string{"gs://fleet", folder}
		done = func() bool { return len(service.Submitted) == 1 }
	case strings.Contains(line, "--nats"):
		url, publish := natstest.Serve(t, "fixes")
		message := snippet(t, "docs/stream.md", "json")
		publish([]byte(message))
		model := t.TempDir()
		command(t, root, "trackbeam", "run", "--input", "examples/fixes.csv", "--output", model)
		line, swaps = line+" --stop-at-end --format jsonl", append(swaps, "nats://localhost:4222", url, "out/model.json", model+"/model.json")
		done = func() bool {
			var sent, written struct{ ID, City string }
			// A track's first fix waits for others, or for an hour of silence.
			row := must(os.ReadFile(out + "/window_start=20260102T090000Z/part-00000.jsonl"))
			return json.Unmarshal([]byte(message), &sent) == nil && json.Unmarshal(row, &written) == nil && sent == written
		}
	}
	printed := command(t, root, "sh", "-c", strings.NewReplacer(swaps...).Replace(line))
	if !done() {
		t.Errorf("it had no effect, and printed\n%s", printed)
	}
	return printed
}

// snippet returns a page's block in some language.
func snippet(t *testing.T, page, language string) string {
	for _, match := range fenced.FindAllStringSubmatch(read(page), -1) {
		if match[1] == language {
			return match[2]
		}
	}
	t.Fatalf("%s has no %s", page, language)
	return ""
}

// excerpted lists, by page, the tested files that its Go is taken from.
var excerpted = map[string][]string{
	"docs/kernels.md": {"examples/kernel/main.go", "examples/kernel/main_test.go"},
	"docs/tables.md":  {"transforms/io/tableio/example_test.go"},
}

func checkExcerpt(t *testing.T, page, code string, sources []string) {
	squeezed := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for paragraph := range strings.SplitSeq(code, "\n\n") {
		if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(squeezed(read(source)), squeezed(paragraph)) }) {
			t.Errorf("%s shows code that is not in %s:\n%s", page, sources, paragraph)
		}
	}
}

func TestEverySnippetIsRunAndEveryLinkLeadsSomewhere(t *testing.T) {
	var snippets []string
	for _, page := range pages() {
		for _, match := range fenced.FindAllStringSubmatch(read(page), -1) {
			if sources := excerpted[page]; sources != nil && match[1] == "go" {
				checkExcerpt(t, page, match[2], sources)
			} else if match[1] != "text" {
				snippets = append(snippets, page+" "+match[1])
			}
		}
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(page), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(strings.TrimPrefix(match[2], "#"), "-", `\W+`) + `$`)
			if _, err := os.Stat(filepath.Join(root, target)); err != nil || match[2] != "" && !heading.MatchString(read(target)) {
				t.Errorf("%s has a broken link: %s", page, match[0])
			}
		}
	}
	if !slices.Equal(snippets, []string{"docs/stream.md json", "README.md go"}) {
		t.Errorf("the snippets are %q; a new one needs a test that runs it", snippets)
	}
}
