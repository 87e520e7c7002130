package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// inCloud runs do on the store of a path, and names the path in its error as package os does.
func inCloud(operation, path string, do func(Cloud, Key) error) error {
	cloud, key, err := locate(path)
	if err == nil {
		err = do(cloud, key)
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: err}
	}
	return nil
}

// Local describes a local file.
func Local(path string, info fs.FileInfo) Object {
	return Object{path, info.Size(), strconv.FormatInt(info.ModTime().UnixNano(), 10)}
}

// Stat returns a file's current version.
func Stat(ctx context.Context, path string) (o Object, err error) {
	if IsLocal(path) {
		info, err := os.Stat(path)
		if err != nil {
			return o, err
		}
		return Local(path, info), nil
	}
	err = inCloud("stat", path, func(c Cloud, key Key) (err error) {
		if err = fs.ErrNotExist; key.Name != "" {
			o, err = c.Stat(ctx, key)
		}
		return err
	})
	o.Path = path
	return o, err
}

// Exists reports whether there is such a file.
func Exists(ctx context.Context, path string) (bool, error) {
	_, err := Stat(ctx, path)
	return err == nil, unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List returns the objects whose paths start with a prefix, which is not local.
func List(ctx context.Context, prefix string) (objects []Object, err error) {
	err = inCloud("list", prefix, func(c Cloud, key Key) error {
		bucket := Join(strings.TrimSuffix(prefix, key.Name), "")
		for o, err := range c.List(ctx, key) {
			if err != nil {
				return err
			}
			if o.Path = bucket + o.Path; !strings.HasSuffix(o.Path, "/") { // which consoles make to stand for a folder
				objects = append(objects, o)
			}
		}
		return ctx.Err()
	})
	return objects, err
}

// Names returns the entries of a folder that start with a prefix. An absent folder has none.
func Names(ctx context.Context, folder, prefix string) (names []string, err error) {
	if IsLocal(folder) {
		entries, err := os.ReadDir(folder)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) {
				names = append(names, entry.Name())
			}
		}
		return names, unlessAbsent(err)
	}
	objects, err := List(ctx, Join(folder, prefix))
	for _, o := range objects {
		if name, _, _ := strings.Cut(strings.TrimPrefix(o.Path, Join(folder, "")), "/"); len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return names, err
}

// ReadFile returns a whole file.
func ReadFile(ctx context.Context, path string) ([]byte, error) {
	if IsLocal(path) {
		return os.ReadFile(path)
	}
	o, err := Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, o.Size)
	return data, inCloud("read", path, func(c Cloud, key Key) error { return fetch(ctx, c, key, o.Version, data, 0) })
}

// Create makes a file, and any folders for it, of what write writes. If that fails there is no file.
func Create(ctx context.Context, path string, write func(io.Writer) error) error {
	if !IsLocal(path) {
		var data bytes.Buffer // whole, so that the upload can be repeated
		if err := write(&data); err != nil {
			return err
		}
		_, err := writeIf(ctx, path, data.Bytes(), Always)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Close()); err != nil {
		_ = os.Remove(path) // the first error is the one to report
	}
	return err
}

func writeIf(ctx context.Context, path string, data []byte, condition string) (version string, err error) {
	err = inCloud("write", path, func(c Cloud, key Key) (err error) {
		version, err = c.Write(ctx, key, data, condition)
		return err
	})
	return version, err
}

// WriteFile is Create for contents that are at hand.
func WriteFile(ctx context.Context, path string, data []byte) error {
	return Create(ctx, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Copy copies a file, within a cloud store without fetching it.
func Copy(ctx context.Context, from, to string) error {
	if scheme, _, _ := strings.Cut(from, "://"); !IsLocal(from) && strings.HasPrefix(to, scheme+"://") {
		_, target, err := locate(to)
		if err != nil {
			return err
		}
		return inCloud("copy", from, func(c Cloud, source Key) error { return c.Copy(ctx, source, target) })
	}
	data, err := ReadFile(ctx, from)
	if err != nil {
		return err
	}
	return WriteFile(ctx, to, data)
}

// Move renames a file within its store. In a cloud store, a failure can leave it under both names.
func Move(ctx context.Context, from, to string) error {
	if IsLocal(from) {
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return err
		}
		return os.Rename(from, to)
	}
	if err := Copy(ctx, from, to); err != nil {
		return err
	}
	return Remove(ctx, from)
}

// Remove removes a file, if it is there.
func Remove(ctx context.Context, path string) error {
	if IsLocal(path) {
		return unlessAbsent(os.Remove(path))
	}
	return unlessAbsent(inCloud("remove", path, func(c Cloud, key Key) error { return c.Remove(ctx, key) }))
}

// RemoveAll removes a folder and all that it holds.
func RemoveAll(ctx context.Context, folder string) error {
	if IsLocal(folder) {
		return os.RemoveAll(folder)
	}
	objects, err := List(ctx, Join(folder, ""))
	return cmp.Or(err, Each(folder, objects, func(o Object) error { return Remove(ctx, o.Path) }))
}

// Each calls do for some items, which concern a folder: in order if that is local, and otherwise many at a time, since
// requests mostly wait. It stops at an error.
func Each[T any](folder string, items []T, do func(T) error) error {
	const requests = 32
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(requests)
	for i := 0; i < len(items) && ctx.Err() == nil; i++ {
		if !IsLocal(folder) {
			group.Go(func() error { return do(items[i]) })
		} else if err := do(items[i]); err != nil {
			return err
		}
	}
	return group.Wait()
}
