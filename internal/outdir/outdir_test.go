package outdir

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/trackbeam/trackbeam/internal/store"
)

type files = map[string]string

func result(version string, parts ...string) files {
	names := append([]string{"model.json"}, parts...)
	summary, _ := json.Marshal(map[string]any{"files": names, "version": version})
	f := files{Summary: string(summary)}
	for _, name := range names {
		f[name] = version
	}
	return f
}

func write(t *testing.T, dir string, f files) {
	t.Helper()
	for name, contents := range f {
		if err := store.WriteFile(t.Context(), store.Join(dir, name), []byte(contents)); err != nil {
			t.Fatal(err)
		}
	}
}

func visible(t *testing.T, dir string) files {
	t.Helper()
	f := files{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, ".") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		f[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func stage(t *testing.T, dir string, overwrite bool, f files) Dir {
	t.Helper()
	d, err := Prepare(t.Context(), dir, overwrite)
	if err != nil {
		t.Fatal(err)
	}
	write(t, d.Staged(""), signed(f, d))
	return d
}

// signed returns a result as a run stages it.
func signed(f files, d Dir) files {
	if f == nil {
		return nil
	}
	return with(f, files{Summary: `{"run":"` + d.Run + `",` + f[Summary][1:]})
}

func with(a, b files) files {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}

var (
	older   = result("old", "matrix/part-00000.csv", "matrix/part-00001.csv", "fixes/part-00000.csv")
	newer   = result("new", "matrix/part-00000.csv", "rejected/part-00000.csv")
	foreign = files{"notes.txt": "mine", "matrix/plot.png": "mine", "fixes/raw.csv": "mine"}
)

// Every rename of a commit is made to fail, or to be the last thing that the process does.
func TestInterruptedCommit(t *testing.T) {
	defer func() { move = store.Move }()
	for _, before := range []files{foreign, with(older, foreign)} {
		for _, dies := range []bool{false, true} {
			for step, committed := 0, false; !committed; step++ {
				dir := t.TempDir()
				write(t, dir, before)
				d, calls := stage(t, dir, true, newer), 0
				move = func(ctx context.Context, from, to string) error {
					if calls++; calls != step+1 {
						return store.Move(ctx, from, to)
					} else if dies {
						panic("killed")
					}
					return errors.New("disk full")
				}
				func() {
					defer func() { _ = recover() }()
					committed = d.Commit(t.Context()) == nil
				}()
				move = store.Move

				want := before
				if committed {
					want = with(signed(newer, d), foreign)
				}
				if got := visible(t, dir); (got[Summary] != "" || !dies) && !maps.Equal(got, want) {
					t.Fatalf("step %d, dies %v: the folder holds %v", step, dies, got)
				}
				if stage(t, dir, true, nil); !maps.Equal(visible(t, dir), want) {
					t.Fatalf("step %d, dies %v: the next run finds %v", step, dies, visible(t, dir))
				}
				if err := d.Commit(t.Context()); err != nil || !maps.Equal(visible(t, dir), with(signed(newer, d), foreign)) {
					t.Fatalf("step %d, dies %v: the retry gives %v (%v)", step, dies, visible(t, dir), err)
				}
			}
		}
	}
}

func TestLinksToFoldersSurvive(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	for _, table := range tables {
		if err := errors.Join(os.Mkdir(filepath.Join(elsewhere, table), 0o777), os.Symlink(filepath.Join(elsewhere, table), filepath.Join(dir, table))); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(stage(t, dir, false, older).Commit(t.Context()), stage(t, dir, true, newer).Commit(t.Context())); err != nil {
		t.Fatal(err)
	}
	if got := visible(t, elsewhere); len(got) != 2 || got["matrix/part-00000.csv"] != "new" || !exists(filepath.Join(dir, "fixes")) || !exists(filepath.Join(dir, "matrix")) {
		t.Errorf("the linked folders hold %v", got)
	}
}

func TestRefusals(t *testing.T) {
	for want, f := range map[string]files{
		"--overwrite":                  older,
		"model.json is in the way":     {"model.json": "mine"},
		"summary.json is in the way":   {Summary: `{"files": ["model.json", "../precious"]}`},
		"part-7.parquet is in the way": {"matrix/part-7.parquet": "mine"},
		"rejected is in the way":       {"rejected": "mine"},
	} {
		dir := t.TempDir()
		write(t, dir, f)
		if _, err := Prepare(t.Context(), dir, want != "--overwrite"); err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(visible(t, dir), f) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyOneOfTwoRunsWins(t *testing.T) {
	for _, overwrite := range []bool{false, true} {
		dir := t.TempDir()
		runs, errs := []Dir{stage(t, dir, overwrite, older), stage(t, dir, overwrite, newer)}, make([]error, 2)
		var wg sync.WaitGroup
		for i, d := range runs {
			wg.Go(func() { errs[i] = d.Commit(t.Context()) })
		}
		wg.Wait()
		if want := map[bool]files{true: signed(older, runs[0]), false: signed(newer, runs[1])}[errs[0] == nil]; (errs[0] == nil) == (errs[1] == nil) || !maps.Equal(visible(t, dir), want) {
			t.Errorf("got %v and %v", errs, visible(t, dir))
		}
		if hidden, _ := filepath.Glob(filepath.Join(dir, ".trackbeam-[sp]*")); len(hidden) > 0 {
			t.Errorf("left %v", hidden)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
