// Package files finds input files, tells their formats and shares their parts among readers. What the columns mean is
// left to the caller.
package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/store"
)

// A Format is the kind of a file, which its contents decide and not its name.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	Parquet Format = "parquet"
	Empty   Format = "empty" // without even a header
)

// A File is an input file as Inspect found it.
type File struct {
	store.Object
	Format      Format
	Compression string // of a whole CSV file: "gzip", "zstd", "bzip2" or empty
	Dialect     csvscan.Dialect
	FirstRecord int64

	// These stay with the launcher.
	header    []string
	columns   *schema.Schema
	rowGroups []int64 // their sizes
	rows      int64   // in Parquet
}

// Header returns the names of the columns.
func (f *File) Header() []string { return f.header }

// MostRows returns a number that the file's rows cannot pass.
func (f *File) MostRows() int64 {
	switch {
	case f.Format == CSV && f.Compression != "":
		return 1 << 40
	case f.Format == CSV:
		return f.Size / 2
	}
	return f.rows
}

// LikelyRows returns about how many rows the file has.
func (f *File) LikelyRows() int64 {
	const line, compressedLine = 50, 12
	switch {
	case f.Format == CSV && f.Compression != "":
		return f.Size / compressedLine
	case f.Format == CSV:
		return f.Size / line
	}
	return f.rows
}

// Column describes a column of a Parquet file.
func (f *File) Column(place int) *schema.Column { return f.columns.Column(place) }

// Inspect lists the files, reads the header of each, and returns what describe makes of them.
func Inspect[T any](ctx context.Context, inputs []string, exclude string, describe func(File) (T, error)) ([]T, error) {
	objects, err := list(ctx, inputs, exclude)
	if err != nil {
		return nil, err
	}
	all := make([]T, len(objects))
	inspect := func(i int) error {
		f := File{Object: objects[i]}
		err := f.Read(ctx, f.inspect)
		if err == nil {
			all[i], err = describe(f)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, WithoutPath(err))
		}
		return nil
	}
	remote := slices.IndexFunc(objects, func(o store.Object) bool { return !store.IsLocal(o.Path) })
	if remote < 0 {
		return all, cores.Each(len(objects), inspect)
	}
	numbers := make([]int, len(objects))
	for i := range numbers {
		numbers[i] = i
	}
	return all, store.Each(objects[remote].Path, numbers, inspect)
}

func (f *File) inspect(in store.Reader) error {
	magic := make([]byte, 10)
	if _, err := in.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(magic, []byte("PAR1")) {
		return f.inspectParquet(in)
	}
	f.Compression = compressionOf(magic)
	return f.inspectText(io.NewSectionReader(in, 0, f.Size))
}

// Read opens the file for use, and fails if it is no longer as Inspect found it.
func (f *File) Read(ctx context.Context, use func(store.Reader) error) error {
	return WithoutPath(store.Read(ctx, f.Object, use))
}

// Quoted lists names from a file for a message.
func Quoted(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(Shorten(name, 40)))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// Shorten cuts text from a file to a length that suits a message.
func Shorten(s string, runes int) string {
	if short := fmt.Sprintf("%.*s", runes, s); len(short) < len(s) {
		return short + "…"
	}
	return s
}
