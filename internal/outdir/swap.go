package outdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// rename is replaced by tests, to fail or die at each step.
var rename = os.Rename

func move(name, from, to string) error {
	target := filepath.Join(to, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return rename(filepath.Join(from, name), target)
}

// swap moves the old files out and the incoming ones in. Both lists start with the summary.
func (d Dir) swap(old, incoming []string) error {
	aside := filepath.Join(d.Path, setAside)
	if len(old) > 0 { // a power cut must not leave empty files in place of a good result
		for _, name := range incoming {
			if err := flush(filepath.Join(d.Staging, name)); err != nil {
				return err
			}
		}
	}
	summary, err := os.ReadFile(filepath.Join(d.Staging, Summary))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(d.Staging, journal), summary, 0o666); err != nil {
		return err
	}
	if err := move(journal, d.Staging, aside); err != nil {
		return err
	}
	for _, name := range old {
		if err := move(name, d.Path, aside); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(incoming) {
		if err := move(name, d.Staging, d.Path); err != nil {
			return err
		}
	}
	return nil
}

func flush(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// settle finishes what a swap left: it undoes one that did not get as far as the summary, and drops what was set aside.
// It can itself be interrupted and repeated.
func (d Dir) settle() error {
	aside := filepath.Join(d.Path, setAside)
	if !exists(aside) {
		return nil
	}
	unfinished := !exists(filepath.Join(d.Path, Summary))
	if unfinished {
		if err := d.undo(aside); err != nil {
			return err
		}
	}
	for _, table := range tables {
		folder := filepath.Join(d.Path, table)
		if info, err := os.Lstat(folder); err == nil && info.IsDir() && (unfinished || exists(filepath.Join(aside, table))) {
			_ = os.Remove(folder) // fails unless it is empty
		}
	}
	return os.RemoveAll(aside)
}

func (d Dir) undo(aside string) error {
	incoming, err := listed(filepath.Join(aside, journal))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing had moved
	} else if err != nil {
		return err
	}
	old, err := listed(filepath.Join(aside, Summary))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range incoming {
		if !slices.Contains(old, name) {
			if err := os.Remove(filepath.Join(d.Path, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	for _, name := range slices.Backward(old) {
		if exists(filepath.Join(aside, name)) {
			if err := move(name, aside, d.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
