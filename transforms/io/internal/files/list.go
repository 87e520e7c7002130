package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
)

var (
	// notData matches the names of the markers and notes that lie beside data files.
	notData = regexp.MustCompile(`(?i)^\.|^_[^.]*$|^(readme|license|licence|notice)(\.(txt|rst))?$|\.(md|crc)$|^(thumbs\.db|desktop\.ini)$`)
)

const wildcards = "*?[{"

// A lister collects the files that inputs name, each once.
type lister struct {
	exclude string // resolved
	objects []store.Object
	seen    map[string]bool
	found   int // also counts repeats
}

// list returns the files that paths, folders and globs name, in order. It passes over results in the excluded folder.
func list(ctx context.Context, inputs []string, exclude string) ([]store.Object, error) {
	l := &lister{seen: map[string]bool{}}
	if exclude != "" {
		l.exclude = Resolve(exclude)
	}
	for _, input := range inputs {
		found, add := l.found, l.addInput
		if !store.IsLocal(input) {
			add = func(input string) error { return l.addRemote(ctx, input) }
		}
		if err := add(input); err != nil {
			return nil, err
		}
		if l.found == found {
			return nil, fmt.Errorf("%s: holds or matches no data file", input)
		}
	}
	slices.SortFunc(l.objects, func(a, b store.Object) int { return strings.Compare(a.Path, b.Path) })
	return l.objects, nil
}

// Resolve returns a path's absolute form, without links.
func Resolve(path string) string {
	if !store.IsLocal(path) {
		return strings.TrimSuffix(path, "/")
	}
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (l *lister) addInput(input string) error {
	if _, err := os.Stat(input); err == nil || !strings.ContainsAny(input, wildcards) {
		return l.add(input, Resolve(input), true)
	}
	matches, err := doublestar.FilepathGlob(input, doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	for _, match := range matches {
		if passedOver(match, input) {
			continue
		}
		if err := l.add(match, Resolve(match), false); err != nil {
			return err
		}
	}
	return nil
}

// addRemote takes an object, the objects below a prefix, or those that a glob matches or that lie below a match.
func (l *lister) addRemote(ctx context.Context, input string) error {
	take := func(o store.Object) {
		if l.found++; !l.seen[o.Path] {
			l.seen[o.Path], l.objects = true, append(l.objects, o)
		}
	}
	if err := store.Check(input); err != nil {
		return err
	}
	input, isFolder := strings.CutSuffix(input, "/")
	named, err := store.Stat(ctx, input)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if named.Size > 0 && !isFolder { // an empty one may only mark a folder
		take(named)
		return nil
	}
	prefix, pattern := input+"/", "**"
	if wild := strings.IndexAny(input, wildcards); wild >= 0 {
		prefix, pattern = input[:wild], input[strings.LastIndexByte(input[:wild], '/')+1:]
	}
	objects, err := store.List(ctx, prefix)
	for _, o := range objects {
		name := o.Path[strings.LastIndexByte(prefix, '/')+1:]
		matches, err := doublestar.Match(pattern, name)
		if err != nil {
			return fmt.Errorf("%s: %w", input, err)
		}
		if (matches || doublestar.MatchUnvalidated(pattern+"/**", name)) && !passedOver(name, input) && !l.excluded(o.Path) {
			take(o)
		}
	}
	if len(objects) == 0 && named.Version != "" {
		take(named)
	}
	return err
}

// passedOver reports whether a path has a part that is not for data, and that the input does not spell out.
func passedOver(path, input string) bool {
	spelt := strings.Split(filepath.ToSlash(input), "/")
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(part string) bool {
		return notData.MatchString(part) && !slices.Contains(spelt, part)
	})
}

// add takes a file, or the files below a folder. The target is its resolved path. What the user named is taken
// whatever its name.
func (l *lister) add(path, target string, named bool) error {
	if !named && notData.MatchString(filepath.Base(path)) {
		return nil
	}
	if !named && l.excluded(target) {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, withoutPath(err))
	case l.seen[target]:
		l.found++
		return nil
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s: is a pipe or a device; save it to a file first", path)
	}
	if l.seen[target] = true; !info.IsDir() {
		l.objects, l.found = append(l.objects, store.Local(filepath.Clean(path), info)), l.found+1
		return nil
	}
	entries, err := os.ReadDir(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		within := filepath.Join(target, entries[i].Name())
		if !entries[i].Type().IsRegular() {
			within = Resolve(within)
		}
		err = l.add(filepath.Join(path, entries[i].Name()), within, false)
	}
	return err
}

// excluded reports whether a path is what a run writes into the excluded folder. Other files there may be input.
func (l *lister) excluded(target string) bool {
	rest, inside := strings.CutPrefix(filepath.ToSlash(target), filepath.ToSlash(l.exclude)+"/")
	return inside && l.exclude != "" && outdir.Owns(rest)
}

// withoutPath drops the operation and path from a file system error, for a caller that names the file itself.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
