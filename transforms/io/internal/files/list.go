package files

import (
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
)

var (
	// notData matches the names of the markers and notes that lie beside data files.
	notData = regexp.MustCompile(`(?i)^\.|^_[^.]*$|^(readme|license|licence|notice)(\.(txt|rst))?$|\.(md|crc)$|^(thumbs\.db|desktop\.ini)$`)
	remote  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]+://`)
)

// A lister collects the files that inputs name, each once.
type lister struct {
	exclude string // resolved
	paths   []string
	seen    map[string]bool
	found   int // also counts repeats
}

// list returns the files that paths, folders and globs name, in order. It passes over results in the excluded folder.
func list(inputs []string, exclude string) ([]string, error) {
	l := &lister{seen: map[string]bool{}}
	if exclude != "" {
		l.exclude = Resolve(exclude)
	}
	for _, input := range inputs {
		if remote.MatchString(input) {
			return nil, fmt.Errorf("%s: only local files can be read", input)
		}
		found := l.found
		if err := l.addInput(input); err != nil {
			return nil, err
		}
		if l.found == found {
			return nil, fmt.Errorf("%s: holds or matches no data file", input)
		}
	}
	slices.Sort(l.paths)
	return l.paths, nil
}

// Resolve returns a path's absolute form, without links.
func Resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (l *lister) addInput(input string) error {
	if _, err := os.Stat(input); err == nil || !strings.ContainsAny(input, "*?[{") {
		return l.add(input, true)
	}
	matches, err := doublestar.FilepathGlob(input, doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	for _, match := range matches {
		if err := l.add(match, false); err != nil {
			return err
		}
	}
	return nil
}

// add takes a file, or the files below a folder. What the user named is taken whatever its name.
func (l *lister) add(path string, named bool) error {
	if !named && notData.MatchString(filepath.Base(path)) {
		return nil
	}
	target := Resolve(path)
	if !named && l.excluded(target) {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, WithoutPath(err))
	case l.seen[target]:
		l.found++
		return nil
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s: is a pipe or a device; save it to a file first", path)
	}
	if l.seen[target] = true; !info.IsDir() {
		l.paths, l.found = append(l.paths, filepath.Clean(path)), l.found+1
		return nil
	}
	entries, err := os.ReadDir(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = l.add(filepath.Join(path, entries[i].Name()), false)
	}
	return err
}

// excluded reports whether a path is what a run writes into the excluded folder. Other files there may be input.
func (l *lister) excluded(target string) bool {
	rest, inside := strings.CutPrefix(target, l.exclude+string(filepath.Separator))
	return inside && l.exclude != "" && outdir.Owns(filepath.ToSlash(rest))
}

// WithoutPath drops the operation and path from a file system error, for a caller that names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
