package fixio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// A Format is the kind of a file, which its contents decide and not its name.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	Parquet Format = "parquet"
	Empty   Format = "empty" // without even a header
)

// A Source is the files to read, and how to read each.
type Source struct {
	Files  []File
	params Params
}

// A File is an input file as Inspect found it.
type File struct {
	Path        string
	Size        int64
	Modified    int64 // nanoseconds since 1970
	Format      Format
	Compression string // of a whole CSV file: "gzip", "zstd", "bzip2" or empty
	Columns     Columns
	ID, City    string // of every row, where the file itself has no such column
	Layout      layout

	rowGroups []int64 // their sizes
}

// A layout is what readers need beyond the above.
type layout struct {
	Places             [roles]int // of each role's column, or -1
	Width              int
	Delimiter, Newline byte
	FirstRecord        int64
	DateColumn         string // a column of dates beside that of the time
}

var errChanged = errors.New("changed while the job ran; run it on a copy")

// Inspect finds the files, and reads enough of each to choose its format and columns.
func Inspect(p Params) (*Source, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	paths, err := list(p.Inputs, p.Exclude)
	if err != nil {
		return nil, err
	}
	s := &Source{Files: make([]File, len(paths)), params: p}
	err = cores.Each(len(paths), func(i int) error {
		if err := s.Files[i].inspect(paths[i], p.Columns); err != nil {
			return fmt.Errorf("%s: %w", paths[i], withoutPath(err))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.nameIDs()
	return s, nil
}

// Size returns the bytes of all files.
func (s *Source) Size() (size int64) {
	for i := range s.Files {
		size += s.Files[i].Size
	}
	return size
}

func (f *File) inspect(path string, given Columns) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	*f = File{Path: path, Size: info.Size(), Modified: info.ModTime().UnixNano()}
	magic := make([]byte, 10)
	if _, err := in.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(magic, []byte("PAR1")) {
		return f.inspectParquet(in, given)
	}
	f.Compression = compressionOf(magic)
	return f.inspectText(in, given)
}

var extensions = regexp.MustCompile(`(?i)(\.(csv|tsv|txt|parquet|gz|zst|bz2))+$`)

// nameIDs gives each file without an id column its name as the id, or its path if another such file has that name.
func (s *Source) nameIDs() {
	uses := map[string]int{}
	for i := range s.Files {
		if f := &s.Files[i]; f.Format != Empty && f.Columns.ID == "" {
			f.ID = extensions.ReplaceAllString(filepath.Base(f.Path), "")
			uses[f.ID]++
		}
	}
	var clashing []*File
	var common string // their folder, so that an id does not depend on how the input was spelt
	for i := range s.Files {
		if f := &s.Files[i]; f.Columns.ID == "" && uses[f.ID] > 1 {
			if f.ID = filepath.ToSlash(resolve(f.Path)); clashing == nil {
				common = f.ID
			}
			for !strings.HasPrefix(f.ID, common) || common == f.ID {
				common, _ = path.Split(strings.TrimSuffix(common, "/"))
			}
			clashing = append(clashing, f)
		}
	}
	for _, f := range clashing {
		f.ID = strings.TrimPrefix(f.ID, common)
	}
}
