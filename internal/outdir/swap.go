package outdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/trackbeam/trackbeam/internal/store"
)

// move is replaced by tests, to fail or die at each step.
var move = store.Move

func (d Dir) aside(name string) string { return d.at(setAside + "/" + name) }

// moveAll moves files between two of the folder's places.
func (d Dir) moveAll(ctx context.Context, names []string, from, to func(string) string) error {
	return store.Each(d.Path, names, func(name string) error { return move(ctx, from(name), to(name)) })
}

// swap moves the old files out, from the summary on, and the staged ones in, with the summary last.
func (d Dir) swap(ctx context.Context, old []string) error {
	incoming, err := read(ctx, d.Staged(Summary))
	if err != nil {
		return fmt.Errorf("the staged result is gone, perhaps because another run finished in %s: %w", d.Path, err)
	}
	if len(old) > 0 && store.IsLocal(d.Path) { // a power cut must not leave empty files in place of a good result
		if err := store.Each(d.Path, incoming.Files, func(name string) error { return flush(d.Staged(name)) }); err != nil {
			return err
		}
	}
	first := min(len(old), 1)
	return inTurn(
		func() error { return store.Copy(ctx, d.Staged(Summary), d.Staged(journal)) },
		func() error { return move(ctx, d.Staged(journal), d.aside(journal)) },
		func() error { return d.moveAll(ctx, old[:first], d.at, d.aside) },
		func() error { return d.moveAll(ctx, old[first:], d.at, d.aside) },
		func() error { return d.moveAll(ctx, incoming.Files[1:], d.Staged, d.at) },
		func() error { return move(ctx, d.Staged(Summary), d.at(Summary)) },
	)
}

func inTurn(steps ...func() error) (err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		err = steps[i]()
	}
	return err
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
func (d Dir) settle(ctx context.Context) error {
	held, err := store.Names(ctx, d.aside(""), "")
	if err != nil || len(held) == 0 {
		return err
	}
	finished, err := store.Exists(ctx, d.at(Summary))
	if err == nil && !finished {
		err = d.undo(ctx)
	}
	if err != nil {
		return err
	}
	for _, table := range tables {
		if info, err := os.Lstat(d.at(table)); store.IsLocal(d.Path) && err == nil && info.IsDir() && (!finished || slices.Contains(held, table)) {
			_ = os.Remove(d.at(table)) // fails unless it is empty
		}
	}
	// Without the journal, what is left of the rest is never put back.
	return inTurn(func() error { return store.Remove(ctx, d.aside(journal)) }, func() error { return store.RemoveAll(ctx, d.aside("")) })
}

// undo returns the incoming files to their run, which may yet try again, and the old ones to the folder.
func (d Dir) undo(ctx context.Context) error {
	incoming, err := read(ctx, d.aside(journal))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing had moved
	} else if err != nil {
		return err
	}
	old, err := read(ctx, d.aside(Summary))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	wasOld := map[string]bool{}
	for _, name := range old.Files {
		wasOld[name] = true
	}
	theirs := Dir{Path: d.Path, Run: incoming.Run}
	moveIfThere := func(from, to string) error {
		if there, err := store.Exists(ctx, from); !there {
			return err
		}
		return move(ctx, from, to)
	}
	err = store.Each(d.Path, incoming.Files[1:], func(name string) error {
		if displaced, err := store.Exists(ctx, d.aside(name)); err != nil || wasOld[name] && !displaced {
			return err // the file of that name is the old one
		}
		if staged, err := store.Exists(ctx, theirs.Staged(name)); err != nil {
			return err
		} else if staged {
			return store.Remove(ctx, d.at(name)) // a copy of the old one or of the new
		}
		return moveIfThere(d.at(name), theirs.Staged(name))
	})
	if err != nil || len(old.Files) == 0 {
		return err
	}
	return inTurn(
		func() error {
			return store.Each(d.Path, old.Files[1:], func(name string) error { return moveIfThere(d.aside(name), d.at(name)) })
		},
		func() error { return move(ctx, d.aside(Summary), d.at(Summary)) },
	)
}
