package tableio

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// The columns that Read adds.
const (
	FileColumn = "_file" // String: the path
	RowColumn  = "_row"  // Int64: counts a file's rows from 0
)

const textSuffix = " (text)"

// SourceParams say what to read. A name matches exactly or, failing that, whatever its case.
type SourceParams struct {
	Inputs   []string // CSV, JSON Lines and Parquet files, folders and globs
	Exclude  string   // an output folder, whose results are passed over if those folders or globs hold them
	Encoding string   // of text files without a byte-order mark; UTF-8 if empty
	Numbers  []string // columns to read as Float64, or Int64 where Parquet has that; if nil, all that hold numbers
	Others   []string // further columns, to read in their Parquet types, or as text from CSV
}

// A Source is the files to read, and how to read each.
type Source struct {
	Numbers []string // as given or chosen
	// Others are the batches' names for those columns. One that is also among Numbers, and could lose digits or zeros
	// there, comes a second time as text, under a name of its own.
	Others []string
	Unused []string        // the first file's columns that are not among Numbers
	Schema columnar.Schema // of the batches: Numbers, the rest of Others, FileColumn and RowColumn

	files []input
}

// An input is a file, and where it has the source's columns.
type input struct {
	files.File
	Places []int
	Marks  []byte // by column: the decimal mark that a number in CSV must not have

	guesses []guess // by place
	bare    bool    // a CSV file with only a header
}

// index matches the names that pandas and R give to row numbers.
var index = regexp.MustCompile(`^(|Unnamed: 0|__index_level_\d+__)$`)

// Inspect finds the files, and checks that each has the columns.
func Inspect(ctx context.Context, p SourceParams) (*Source, error) {
	if len(p.Inputs) == 0 {
		return nil, fault.ErrNoInput
	}
	found, err := files.Inspect(ctx, p.Inputs, files.Options{Exclude: p.Exclude, Encoding: p.Encoding}, func(f files.File, r store.Reader) (in input, err error) {
		if in.File = f; f.IsText() {
			err = in.guessText(ctx, r)
		}
		for place := 0; f.Format == files.Parquet && place < len(f.Header()); place++ {
			in.guesses = append(in.guesses, guessParquet(f.Column(place)))
		}
		return in, err
	})
	if err != nil {
		return nil, err
	}
	s := &Source{Numbers: p.Numbers, files: slices.DeleteFunc(found, func(in input) bool { return in.Format == files.Empty })}
	if !slices.ContainsFunc(s.files, func(in input) bool { return !in.bare }) {
		return nil, fault.ErrNoRows
	}
	if s.Numbers == nil {
		if s.Numbers = s.numeric(); len(s.Numbers) == 0 {
			return nil, fmt.Errorf("%s has no column of numbers; its columns, which its first line must name, are %s", s.files[0].Path, files.Quoted(s.files[0].Header()))
		}
	}
	for _, name := range s.Numbers {
		if err := s.add(name, name, true); err != nil {
			return nil, err
		}
	}
	for _, name := range p.Others {
		as := name
		if i := slices.Index(s.Numbers, name); i >= 0 && slices.ContainsFunc(s.files, func(in input) bool {
			g := in.guesses[in.Places[i]]
			return g.kind == columnar.String && !g.fractional && g.numbers > 0
		}) {
			as += textSuffix
		}
		if !slices.ContainsFunc(s.Schema, func(f columnar.Field) bool { return f.Name == as }) {
			if err := s.add(name, as, false); err != nil {
				return nil, err
			}
		}
		s.Others = append(s.Others, as)
	}
	for place, name := range s.files[0].Header() {
		if !slices.Contains(s.files[0].Places[:len(s.Numbers)], place) {
			s.Unused = append(s.Unused, name)
		}
	}
	s.Schema = append(s.Schema, columnar.Field{Name: FileColumn, Kind: columnar.String}, columnar.Field{Name: RowColumn, Kind: columnar.Int64})
	return s, nil
}

// numeric returns the columns that hold more numbers than other text, in any file.
func (s *Source) numeric() (names []string) {
	lead := map[string]int{}
	for _, in := range s.files {
		for place, name := range in.Header() {
			name = strings.TrimSpace(name)
			if _, known := lead[strings.ToLower(name)]; !known || in.Path == s.files[0].Path {
				names = append(names, name)
			}
			lead[strings.ToLower(name)] += in.guesses[place].numbers - in.guesses[place].others
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return lead[strings.ToLower(name)] <= 0 || index.MatchString(name) })
}

func (s *Source) add(name, as string, number bool) error {
	field := columnar.Field{Name: as, Nullable: true}
	for i := range s.files {
		in := &s.files[i]
		place, err := in.find(name)
		if err != nil {
			return fmt.Errorf("%s %w", in.Path, err)
		}
		g := in.guesses[place]
		kind := g.kind
		switch {
		case name == FileColumn || name == RowColumn:
			return fmt.Errorf("%s: a column to read cannot be called %q; rename it", in.Path, name)
		case number && slices.Contains(in.Places, place):
			return fmt.Errorf("column %q is named twice", name)
		case kind == 0 || number && (kind == columnar.Bool || kind == columnar.Timestamp):
			return fmt.Errorf("%s: column %q is %s, which cannot be read %s", in.Path, name, g.typeName, map[bool]string{true: "as a number", false: "here"}[number])
		case number && (kind != columnar.Int64 || field.Kind == columnar.Float64):
			kind = columnar.Float64
		case i > 0 && kind != field.Kind:
			return fmt.Errorf("column %q is %v in %s and %v in %s", name, field.Kind, s.files[0].Path, kind, in.Path)
		}
		field.Kind, in.Places, in.Marks = kind, append(in.Places, place), append(in.Marks, g.foreignMark)
	}
	s.Schema = append(s.Schema, field)
	return nil
}

func (in *input) find(name string) (int, error) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		matches := func(column string) bool { return same(strings.TrimSpace(column), strings.TrimSpace(name)) }
		if place := slices.IndexFunc(in.Header(), matches); place >= 0 {
			if slices.ContainsFunc(in.Header()[place+1:], matches) {
				return 0, fmt.Errorf("has two columns called %q; rename one", name)
			}
			return place, nil
		}
	}
	return 0, fmt.Errorf("has no column %q; its columns are %s", name, files.Quoted(in.Header()))
}

// Paths returns the files that have a header.
func (s *Source) Paths() (paths []string) {
	for i := range s.files {
		paths = append(paths, s.files[i].Path)
	}
	return paths
}

// MostRows returns a number that the rows of all files cannot pass.
func (s *Source) MostRows() (rows int64) {
	for i := range s.files {
		rows = min(rows+s.files[i].MostRows(int64(len("1\n"))), 1<<60)
	}
	return rows
}

// Size returns the bytes of all files.
func (s *Source) Size() (size int64) {
	for i := range s.files {
		size += s.files[i].Size
	}
	return size
}
