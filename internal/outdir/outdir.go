// Package outdir moves a finished result into its folder, whole or not at all.
//
// A run writes into a hidden staging folder. Commit then sets an earlier result aside, moves the new files in, and moves
// summary.json last: a folder holds a result exactly when it has that file. The summary lists the result's files, and no
// other file is ever removed. If a process dies in between, the next one to look at the folder puts the earlier result back.
package outdir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Summary is the name of the file that marks a result. It is a JSON object whose "files" are the result's other files.
const Summary = "summary.json"

const (
	stagingPrefix = ".trackbeam-staging-"
	setAside      = ".trackbeam-previous"
	journal       = "incoming.json" // in setAside: the summary of the result that is being moved in
)

var (
	tables = []string{"matrix", "rejected", "fixes", "clusters"}
	owned  = regexp.MustCompile(`^((` + strings.Join(tables, "|") + `)/part-[^/\\]*|model\.json|summary\.json)$`)
)

// Owns reports whether a slash-separated path below an output folder has a name that results use.
func Owns(path string) bool { return owned.MatchString(path) }

// A Dir is one run's claim on an output folder.
type Dir struct {
	Path      string
	Overwrite bool
	Staging   string // where the run writes

	isNew bool
}

// Prepare checks that a result could be committed to path. It creates nothing.
func Prepare(path string, overwrite bool) (Dir, error) {
	d := Dir{Path: path, Overwrite: overwrite, Staging: filepath.Join(path, stagingPrefix+rand.Text())}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		d.isNew = true
		return d, nil
	case err != nil:
		return d, err
	case !info.IsDir():
		return d, fmt.Errorf("%s is a file; --output takes a folder", path)
	}
	return d, d.locked(func() error {
		_, err := d.earlier()
		return err
	})
}

// Discard removes what the run has staged, and the output folder if the run made it and it is empty.
func (d Dir) Discard() {
	_ = os.RemoveAll(d.Staging) // the next commit tries again
	if d.isNew {
		_ = os.Remove(d.Path) // fails unless it is empty
	}
}

// Commit makes the staged files the folder's result.
func (d Dir) Commit() error {
	return d.locked(func() error {
		old, err := d.earlier()
		if err != nil {
			return err
		}
		incoming, err := listed(filepath.Join(d.Staging, Summary))
		if err != nil {
			return fmt.Errorf("the staged result is gone, perhaps because another run finished in %s: %w", d.Path, err)
		}
		if err := d.swap(old, incoming); err != nil {
			return errors.Join(err, d.settle())
		}
		// The result is in place. What remains is tidying, which the next run repeats if it fails.
		_ = d.settle()
		entries, _ := os.ReadDir(d.Path)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), stagingPrefix) { // ours, and those of runs that were killed
				_ = os.RemoveAll(filepath.Join(d.Path, entry.Name()))
			}
		}
		return nil
	})
}

// locked runs do on a settled folder, while no other process is in Prepare or Commit.
func (d Dir) locked(do func() error) error {
	lock := flock.New(d.Path, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // which cannot lock a folder
		lock = flock.New(filepath.Join(d.Path, ".trackbeam-lock"))
	}
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", d.Path, err)
	}
	defer lock.Close()
	if err := d.settle(); err != nil {
		return err
	}
	return do()
}

// earlier returns the files of the result in the folder, summary first. It fails if that result may not be replaced, or
// if another file has a name that the new result could need or be confused with.
func (d Dir) earlier() ([]string, error) {
	files, err := listed(filepath.Join(d.Path, Summary))
	switch {
	case err == nil && !d.Overwrite:
		return nil, fmt.Errorf("%s already holds a result; pass --overwrite to replace it", d.Path)
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errForeign):
		return nil, err
	}
	present, _ := fs.Glob(os.DirFS(d.Path), "*") // fails only on a bad pattern
	for _, table := range tables {
		if info, err := os.Stat(filepath.Join(d.Path, table)); err == nil && !info.IsDir() {
			return nil, d.inTheWay(table)
		}
		parts, _ := fs.Glob(os.DirFS(d.Path), table+"/*")
		present = append(present, parts...)
	}
	for _, name := range present {
		if Owns(name) && !slices.Contains(files, name) {
			return nil, d.inTheWay(name)
		}
	}
	return slices.DeleteFunc(files, func(name string) bool { return !slices.Contains(present, name) }), nil
}

func (d Dir) inTheWay(name string) error {
	return fmt.Errorf("%s is in the way, and is not part of a Trackbeam result; move it, or choose another --output", filepath.Join(d.Path, name))
}

var errForeign = errors.New("not a Trackbeam summary")

// listed returns the files of the result that a summary describes, starting with the summary.
func listed(summary string) ([]string, error) {
	data, err := os.ReadFile(summary)
	if err != nil {
		return nil, err
	}
	var result struct{ Files []string }
	if json.Unmarshal(data, &result) != nil || !slices.Contains(result.Files, "model.json") ||
		slices.ContainsFunc(result.Files, func(name string) bool { return !Owns(name) }) {
		return nil, errForeign
	}
	return append([]string{Summary}, result.Files...), nil
}
