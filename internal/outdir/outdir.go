// Package outdir moves a finished result into its folder, whole or not at all.
//
// A run writes into a hidden staging folder. Commit then sets an earlier result aside, moves the new files in, and moves
// summary.json last: a folder holds a result exactly when it has that file. The summary lists the result's files, and no
// other file is ever removed. If a process dies in between, the next one to look at the folder puts the earlier result back.
package outdir

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/internal/store"
)

// Summary is the name of the file that marks a result. It is a JSON object whose "files" are the result's other files,
// and whose "run" is the Dir's.
const Summary = "summary.json"

// Report is the name of the report.
const Report = "report.html"

// Model is the name of the model.
const Model = "model.json"

// The folders of the tables.
const (
	Matrix   = "matrix"
	Rejected = "rejected"
	Fixes    = "fixes"
	Stops    = "stops"
	Trips    = "trips"
	HotSpots = "hotspots"
	Clusters = "clusters"
)

const (
	stagingPrefix = ".trackbeam-staging-"
	setAside      = ".trackbeam-previous"
	journal       = "incoming.json" // in setAside: the summary of the result that is being moved in
)

var (
	extras   = []string{Stops, Trips, HotSpots, Report} // names that are free unless a run needs them
	tables   = []string{Matrix, Rejected, Fixes, Clusters, Stops, Trips, HotSpots}
	validRun = regexp.MustCompile(`^\w*$`)
	owned    = regexp.MustCompile(`^((` + strings.Join(tables, "|") + `)/part-[^/\\]*|model\.json|summary\.json|report\.html)$`)
)

// Owns reports whether a slash-separated path below an output folder has a name that results use.
func Owns(path string) bool { return owned.MatchString(path) }

// A Dir is one run's claim on an output folder.
type Dir struct {
	Path      string
	Overwrite bool
	Run       string // random
	Extras    []string

	isNew bool
	found string // the run whose result was there at first
}

func (d Dir) at(name string) string { return store.Join(d.Path, name) }

// Staged returns where the run writes a file or table of its result.
func (d Dir) Staged(name string) string { return d.at(stagingPrefix + d.Run + "/" + name) }

// Prepare checks that a result could be committed to path. It creates nothing. Extras are those of stops, trips, hotspots
// and the report that the result will have.
func Prepare(ctx context.Context, path string, overwrite bool, extras ...string) (Dir, error) {
	d := Dir{Path: path, Overwrite: overwrite, Run: rand.Text(), Extras: extras}
	check := func(ctx context.Context) error {
		old, err := d.earlier(ctx)
		d.found = old.Run
		return err
	}
	if !store.IsLocal(path) {
		if aside, err := store.Names(ctx, d.aside(""), ""); err != nil {
			return d, err
		} else if len(aside) == 0 {
			err = check(ctx)
			return d, err
		}
		err := d.locked(ctx, check)
		return d, err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		d.isNew = true
		return d, nil
	case err != nil:
		return d, err
	case !info.IsDir():
		return d, fmt.Errorf("%s is a file; --output takes a folder", path)
	}
	err := d.locked(ctx, check)
	return d, err
}

// Explain adds to a run's error that another has finished first, since that one removes all that is staged.
func (d Dir) Explain(ctx context.Context, failure error) error {
	if now, err := read(ctx, d.at(Summary)); err == nil && now.Run != d.found && now.Run != d.Run {
		return fmt.Errorf("another run finished in %s while this one ran: %w", d.Path, failure)
	}
	return failure
}

// tidying is how long a run that has failed or been cancelled spends on cleaning up.
const tidying = 20 * time.Second

// Discard removes what the run has staged, and the output folder if the run made it and it is empty.
func (d Dir) Discard() {
	ctx, cancel := context.WithTimeout(context.Background(), tidying)
	defer cancel()
	_ = store.RemoveAll(ctx, d.Staged("")) // the next commit tries again
	if d.isNew {
		_ = os.Remove(d.Path) // fails unless it is empty
	}
}

// Commit makes the staged files the folder's result. It can be repeated, after a failure or a success.
func (d Dir) Commit(ctx context.Context) error {
	return d.locked(ctx, func(held context.Context) error {
		if current, _ := read(held, d.at(Summary)); current.Run != d.Run {
			old, err := d.earlier(held)
			if err != nil {
				return err
			}
			if err := d.swap(held, old.Files); err != nil {
				if d.settle(held) != nil {
					return fmt.Errorf("%w; any earlier result waits in %s, and the next run there puts it back", err, d.aside(""))
				}
				return err
			}
		}
		// The result is in place. What remains is tidying, which the next run repeats if it fails.
		_ = d.settle(held)
		stagings, _ := store.Names(held, d.Path, stagingPrefix) // ours, and those of runs that were killed
		for _, name := range stagings {
			_ = store.RemoveAll(held, d.at(name))
		}
		return nil
	})
}

// locked runs do on a settled folder, while no other process is in Prepare or Commit. Once it has begun, it is not
// cancelled: that would leave the folder without its result.
func (d Dir) locked(ctx context.Context, do func(context.Context) error) error {
	return store.Locked(ctx, d.Path, func(held context.Context) error {
		if err := d.settle(held); err != nil {
			return err
		}
		return do(held)
	})
}

// earlier returns the files of the result in the folder, summary first. It fails if that result may not be replaced, or
// if another file has a name that the new result could need or be confused with.
func (d Dir) earlier(ctx context.Context) (listing, error) {
	old, err := read(ctx, d.at(Summary))
	switch {
	case err == nil && !d.Overwrite:
		return old, fmt.Errorf("%s already holds a result; pass --overwrite to replace it", d.Path)
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errForeign):
		return old, err
	}
	present := map[string]bool{}
	for _, name := range []string{Summary, Model, Report} {
		if present[name], err = store.Exists(ctx, d.at(name)); err != nil {
			return old, err
		}
	}
	for _, table := range tables {
		if info, err := os.Stat(d.at(table)); err == nil && !info.IsDir() && store.IsLocal(d.Path) {
			present[table] = true
			continue
		}
		parts, err := store.Names(ctx, d.at(table), "part-")
		if err != nil {
			return old, err
		}
		for _, part := range parts {
			present[table+"/"+part] = true
		}
	}
	old.Files = slices.DeleteFunc(old.Files, func(name string) bool { return !present[name] })
	for _, name := range old.Files {
		present[name] = false
	}
	for _, name := range slices.Sorted(maps.Keys(present)) {
		if top, _, _ := strings.Cut(name, "/"); present[name] && (!slices.Contains(extras, top) || slices.Contains(d.Extras, top)) {
			return old, d.inTheWay(name)
		}
	}
	return old, nil
}

func (d Dir) inTheWay(name string) error {
	return fmt.Errorf("%s is in the way, and is not part of a Trackbeam result; move it, or choose another --output", d.at(name))
}

var errForeign = errors.New("not a Trackbeam summary")

// A listing is what a summary says of its result.
type listing struct {
	Run   string
	Files []string // starting with the summary
}

func read(ctx context.Context, summary string) (l listing, err error) {
	data, err := store.ReadFile(ctx, summary)
	if err != nil {
		return l, err
	}
	if json.Unmarshal(data, &l) != nil || !slices.Contains(l.Files, Model) || slices.ContainsFunc(l.Files, func(name string) bool { return !Owns(name) }) {
		return listing{}, errForeign
	}
	if !validRun.MatchString(l.Run) {
		return listing{}, errForeign
	}
	l.Files = slices.Insert(l.Files, 0, Summary)
	return l, nil
}
