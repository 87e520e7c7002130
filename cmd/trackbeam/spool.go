package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/trackbeam/trackbeam/internal/store"
)

// temporary returns a path in a folder that tidy removes.
func (o *options) temporary(name string) (path string, err error) {
	if o.scratch == "" {
		o.scratch, err = os.MkdirTemp("", "trackbeam-")
	}
	return filepath.Join(o.scratch, name), err
}

func (o *options) tidy() {
	if o.scratch != "" {
		_ = os.RemoveAll(o.scratch) // the system does that in time
	}
}

// spool saves the inputs that are standard input or pipes to files, since a job reads each input more than once.
func (o *options) spool(ctx context.Context) error {
	for i, input := range *o.inputs {
		open, name := func() (*os.File, error) { return os.Open(input) }, filepath.Base(input)
		if info, err := os.Stat(input); input == "-" {
			open, name = func() (*os.File, error) { return os.Stdin, nil }, "stdin"
		} else if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
			continue
		}
		path, err := o.temporary(filepath.Join(strconv.Itoa(i), name))
		if err != nil {
			return err
		}
		saved := make(chan error, 1)
		go func() { // a read from a pipe cannot be cancelled
			saved <- store.Create(ctx, path, func(w io.Writer) error {
				pipe, err := open()
				if err == nil {
					_, err = io.Copy(w, pipe)
				}
				return err
			})
		}()
		select {
		case err = <-saved:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if (*o.inputs)[i] = path; err != nil {
			return fmt.Errorf("saving %s: %w", name, err)
		}
	}
	return nil
}
