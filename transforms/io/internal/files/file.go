// Package files finds input files, tells their formats and shares their parts among readers. What the columns mean is
// left to the caller.
package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A Format is the kind of a file, which its contents decide and not its name.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	JSONL   Format = "jsonl"
	GPX     Format = "gpx"
	Parquet Format = "parquet"
	Empty   Format = "empty" // without even a header
)

// maxColumns is the most columns that a file may have.
const maxColumns = 100_000

// A File is an input file as Inspect found it.
type File struct {
	store.Object
	Format      Format
	Compression string // of a whole text file: "gzip", "zstd", "bzip2" or empty
	Encoding    string // of a text file; empty for UTF-8
	Dialect     csvscan.Dialect
	Keys        [][]string `json:",omitempty"` // in JSON Lines, the way to each column
	FirstRecord int64

	// These stay with the launcher.
	header, firstRow []string
	headerAt         int64
	titleLines       int
	columns          *schema.Schema
	geo              string  // the metadata of GeoParquet
	rowGroups        []int64 // their sizes
	rows             int64   // in Parquet
}

// Header returns the names of the columns.
func (f *File) Header() []string { return f.header }

// FirstRow returns the cells that are known of a text file's first row.
func (f *File) FirstRow() []string { return f.firstRow }

// TitleLines returns the number of lines that come before a CSV file's table.
func (f *File) TitleLines() int { return f.titleLines }

// Geo returns the metadata of GeoParquet, if there is any.
func (f *File) Geo() string { return f.geo }

// IsText reports whether Scan reads the file.
func (f *File) IsText() bool { return f.Format != Parquet && f.Format != Empty }

// IsStream reports whether the file can only be read from its start.
func (f *File) IsStream() bool { return f.Compression != "" || f.Encoding != "" || f.Format == GPX }

// MostRows returns a number that the file's rows cannot pass.
func (f *File) MostRows(shortestLine int64) int64 {
	switch {
	case f.IsText() && f.Compression != "":
		return 1 << 40
	case f.IsText():
		return f.Size/shortestLine + 1
	}
	return f.rows
}

// LikelyRows returns about how many rows the file has.
func (f *File) LikelyRows() int64 {
	const line, compressedLine = 50, 12
	switch {
	case f.IsText() && f.Compression != "":
		return f.Size / compressedLine
	case f.IsText():
		return f.Size / line
	}
	return f.rows
}

// Column describes a column of a Parquet file.
func (f *File) Column(place int) *schema.Column { return f.columns.Column(place) }

// Options steer Inspect.
type Options struct {
	Exclude  string // an output folder
	Encoding string // of text files without a byte-order mark
	// IsHeader knows the header of a CSV file among the lines at its top. It may be nil, and may miss it.
	IsHeader      func(cells []string) bool
	MayLackHeader bool
	// Skip takes the files whose contents are at fault. If it is nil, the first of them is an error.
	Skip func(path string, why error)
}

func (o *Options) isHeader(cells []string) bool { return o.IsHeader != nil && o.IsHeader(cells) }

// Inspect lists the files, reads the header of each, and returns what describe makes of them.
func Inspect[T any](ctx context.Context, inputs []string, o Options, describe func(File, store.Reader) (T, error)) ([]T, error) {
	objects, err := list(ctx, inputs, o.Exclude)
	if err = cmp.Or(CheckEncoding(o.Encoding), err); err != nil {
		return nil, err
	}
	all, faults := make([]T, len(objects)), make([]error, len(objects))
	inspect := func(i int) (err error) {
		f := File{Object: objects[i]}
		faults[i], err = f.Try(ctx, func(in store.Reader) (err error) {
			if err = f.inspect(in, &o); err == nil {
				all[i], err = describe(f, in)
			}
			return err
		})
		if o.Skip == nil {
			err = cmp.Or(err, faults[i])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
		return nil
	}
	if remote := slices.IndexFunc(objects, func(o store.Object) bool { return !store.IsLocal(o.Path) }); remote < 0 {
		err = cores.Each(len(objects), inspect)
	} else {
		numbers := make([]int, len(objects))
		for i := range numbers {
			numbers[i] = i
		}
		err = store.Each(objects[remote].Path, numbers, inspect)
	}
	if err != nil {
		return nil, err
	}
	sound := all[:0]
	for i, fault := range faults {
		if fault == nil {
			sound = append(sound, all[i])
		} else {
			o.Skip(objects[i].Path, fault)
		}
	}
	if len(sound) == 0 {
		return nil, fmt.Errorf("%s: %w; and no other file can be read", objects[0].Path, faults[0])
	}
	return sound, nil
}

func (f *File) inspect(in store.Reader, o *Options) error {
	if f.Size == 0 && neverEmpty.MatchString(f.Path) {
		return errNoBytes
	}
	magic := make([]byte, 10)
	_, err := in.ReadAt(magic, 0)
	if err = unlessEOF(err); err == nil && bytes.HasPrefix(magic, []byte("PAR1")) {
		err = f.inspectParquet(in)
	} else if err == nil {
		f.Compression = compressionOf(magic)
		err = f.inspectText(in, o)
	}
	if len(f.header) > maxColumns {
		return fmt.Errorf("has more than %d columns", maxColumns)
	}
	return err
}

// Read opens the file for use, and fails if it is no longer as Inspect found it.
func (f *File) Read(ctx context.Context, use func(store.Reader) error) error {
	fault, err := f.Try(ctx, use)
	return cmp.Or(err, fault)
}

// Try is Read that tells a fault in the file's contents from a failure to get at them.
func (f *File) Try(ctx context.Context, use func(store.Reader) error) (fault, err error) {
	err = store.Read(ctx, f.Object, func(in store.Reader) error {
		fault = use(in)
		return ctx.Err()
	})
	if failure, ok := errors.AsType[*fs.PathError](fault); ok && failure.Path == f.Path {
		err = cmp.Or(err, fault)
	}
	return fault, withoutPath(err)
}

// Quoted lists names from a file for a message.
func Quoted(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(text.Shorten(name, 40)))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
