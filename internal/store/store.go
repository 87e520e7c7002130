// Package store puts local files and the objects of cloud stores behind the same few functions.
// A path with a scheme, such as gs://bucket/name, is an object, and any other is a local file.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"strings"
)

// An Object is one version of a file.
type Object struct {
	Path    string
	Size    int64
	Version string
}

// A Key names an object within a store.
type Key struct{ Bucket, Name string }

// Conditions of a write, apart from a version.
const (
	Always   = ""
	IfAbsent = "absent"
)

// ErrChanged says that an object is not at the version that was asked for.
var ErrChanged = errors.New("changed while the job ran; run it on a copy")

// A Cloud is an object store. Its methods retry what may pass, return fs.ErrNotExist for an absent object, and set an
// Object's Path to the name alone.
type Cloud interface {
	Stat(context.Context, Key) (Object, error)
	// List yields the objects whose names start with the key's.
	List(context.Context, Key) iter.Seq2[Object, error]
	// Read returns a range of one version, or ErrChanged.
	Read(ctx context.Context, key Key, version string, offset, length int64) (io.ReadCloser, error)
	// Write returns the new version, or ErrChanged if the condition does not hold.
	Write(ctx context.Context, key Key, data []byte, condition string) (string, error)
	Copy(ctx context.Context, from, to Key) error
	Remove(context.Context, Key) error
}

var clouds = map[string]func() (Cloud, error){}

// Register gives a scheme its store, which open is to make once. It is for init functions.
func Register(scheme string, open func() (Cloud, error)) { clouds[scheme] = open }

var remote = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9]+)://([^/]*)/?`)

// IsLocal reports whether a path has no scheme.
func IsLocal(path string) bool { return !remote.MatchString(path) }

// Check refuses a path that this program has no store for. It makes no request.
func Check(path string) error {
	match := remote.FindStringSubmatch(path)
	switch packages := map[string]string{"gs": "gcs", "s3": "s3"}; {
	case match == nil:
		return nil
	case packages[match[1]] == "":
		return fmt.Errorf("%s: only local paths, gs:// and s3:// are known", path)
	case clouds[match[1]] == nil:
		return fmt.Errorf(`%s: the program must import _ "github.com/trackbeam/trackbeam/storage/%s"`, path, packages[match[1]])
	case match[2] == "" || strings.ContainsAny(match[2], "*?[{"):
		return fmt.Errorf("%s: name one bucket", path)
	}
	return nil
}

func locate(path string) (Cloud, Key, error) {
	if err := Check(path); err != nil {
		return nil, Key{}, err
	}
	match := remote.FindStringSubmatch(path)
	cloud, err := clouds[match[1]]()
	return cloud, Key{match[2], path[len(match[0]):]}, err
}

// Join adds a name, whose parts are separated by slashes, to a folder.
func Join(folder, name string) string {
	if IsLocal(folder) {
		return filepath.Join(folder, name)
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}
