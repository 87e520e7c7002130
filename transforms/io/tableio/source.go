package tableio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// The columns that Read adds, unless it is given a Schema.
const (
	FileColumn = "_file" // String: the path
	RowColumn  = "_row"  // Int64: counts a file's rows from 0
)

const textSuffix = " (text)"

// SourceParams say what to read. A name matches exactly or, failing that, whatever its case, and then also whatever its
// spaces, hyphens and underscores. A folder such as city=Paris gives the files below it a column, if that is asked for.
type SourceParams struct {
	Inputs   []string // CSV, JSON Lines and Parquet files, folders and globs
	Exclude  string   // an output folder, whose results are passed over if those folders or globs hold them
	Encoding string   // of text files without a byte-order mark; UTF-8 if empty

	// Schema is the columns to read, and the kind to read each as, whatever the files hold. Batches have just those.
	Schema columnar.Schema
	// Without a Schema, these choose the columns, and batches also have FileColumn and RowColumn. Each text file is then read
	// by one core, to number its rows.
	Numbers []string // columns to read as Float64, or Int64 where Parquet has that; if nil, all that hold numbers
	Others  []string // further columns, to read in their Parquet types, or as text from CSV

	// These are for the Schema's times.
	TimeFormat string // s, ms, us, ns, serial, or a pattern as for strptime; if empty, the text says
	DateOrder  string // dmy, mdy or ymd; if empty, the data must settle it
	Timezone   string // of times without an offset; UTC if empty

	// MaxBad is the share of a file's rows that may be rejected, if they are more than 20; 0.1 if it is 0. More than half
	// never may, unless it is 1.
	MaxBad float64
	// ChunkBytes is how much of a file one core takes at a time. It never changes a result, and 0 chooses it.
	ChunkBytes int64
}

func (p *SourceParams) validate() error {
	switch {
	case len(p.Inputs) == 0:
		return fault.ErrNoInput
	case p.Schema != nil && (len(p.Schema) == 0 || p.Numbers != nil || p.Others != nil):
		return errors.New("a Schema needs a column, and takes the place of Numbers and Others")
	case p.ChunkBytes < 0:
		return fmt.Errorf("ChunkBytes is %d; it must not be negative", p.ChunkBytes)
	}
	_, ofZone := parse.LoadLocation(p.Timezone)
	return cmp.Or(ofZone, parse.Style{Format: p.TimeFormat, Order: parse.Order(p.DateOrder)}.Validate(), files.CheckMaxBad(p.MaxBad))
}

// A Source is the files to read, and how to read each.
type Source struct {
	Numbers []string // as given or chosen
	// Others are the batches' names for those columns. One that is also among Numbers, and could lose digits or zeros
	// there, comes a second time as text, under a name of its own.
	Others []string
	Unused []string        // the first file's columns that are not among Numbers
	Schema columnar.Schema // of the batches: the one given, or else Numbers, the rest of Others, FileColumn and RowColumn

	params SourceParams
	files  []input
}

func (s *Source) numbered() bool { return s.params.Schema == nil }

// index matches the names that pandas and R give to row numbers.
var index = regexp.MustCompile(`^(|Unnamed: 0|__index_level_\d+__)$`)

// Inspect finds the files, and checks that each has the columns.
func Inspect(ctx context.Context, p SourceParams) (*Source, error) {
	if err := p.validate(); err != nil {
		return nil, err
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
	s := &Source{Numbers: p.Numbers, params: p, files: slices.DeleteFunc(found, func(in input) bool { return in.Format == files.Empty })}
	if !slices.ContainsFunc(s.files, func(in input) bool { return !in.bare }) {
		return nil, fault.ErrNoRows
	}
	if s.numbered() {
		err = s.chooseColumns()
	} else {
		err = s.takeSchema(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// takeSchema finds the columns that the user has given a kind.
func (s *Source) takeSchema(ctx context.Context) error {
	for column, field := range s.params.Schema {
		if slices.ContainsFunc(s.Schema, func(f columnar.Field) bool { return f.Name == field.Name }) {
			return fmt.Errorf("column %q is named twice", field.Name)
		}
		s.Schema = append(s.Schema, field)
		shareKey(s.files, field.Name)
		for i := range s.files {
			in := &s.files[i]
			o, err := in.find(field.Name)
			if err != nil {
				return fmt.Errorf("%s %w", in.Path, err)
			}
			if g := in.guessAt(o); !canBe(g.kind, field.Kind) {
				return fmt.Errorf("%s: column %q is %s, which cannot be read as %v", in.Path, field.Name, cmp.Or(g.typeName, "text"), field.Kind)
			}
			o.Spaced = in.Format == files.CSV && o.Place > 0 && strings.HasPrefix(in.Header()[o.Place], " ")
			in.Origins = append(in.Origins, o)
		}
		if field.Kind == columnar.Timestamp {
			if err := s.settleTimes(ctx, column); err != nil {
				return err
			}
		}
	}
	return nil
}

// canBe reports whether values of one kind may mean some of another.
func canBe(stored, wanted columnar.Kind) bool {
	switch stored {
	case columnar.String, columnar.Int64, columnar.Float64:
		return slices.Contains([]columnar.Kind{columnar.String, columnar.Int64, columnar.Float64, columnar.Bool, columnar.Timestamp}, wanted)
	case columnar.Bool, columnar.Timestamp:
		return wanted == stored || wanted == columnar.String
	}
	return false
}

// chooseColumns finds the Numbers and the Others, and gives each the kind that the files do.
func (s *Source) chooseColumns() error {
	p := &s.params
	if s.Numbers == nil {
		if s.Numbers = s.numeric(); len(s.Numbers) == 0 {
			return fmt.Errorf("%s has no column of numbers; its columns, which its first line must name, are %s", s.files[0].Path, files.Quoted(s.files[0].Header()))
		}
	}
	for _, name := range s.Numbers {
		if err := s.add(name, name, true); err != nil {
			return err
		}
	}
	for _, name := range p.Others {
		as := name
		if i := slices.Index(s.Numbers, name); i >= 0 && slices.ContainsFunc(s.files, func(in input) bool {
			g := in.guessAt(in.Origins[i])
			return g.kind == columnar.String && !g.fractional && g.numbers > 0
		}) {
			as += textSuffix
		}
		if !slices.ContainsFunc(s.Schema, func(f columnar.Field) bool { return f.Name == as }) {
			if err := s.add(name, as, false); err != nil {
				return err
			}
		}
		s.Others = append(s.Others, as)
	}
	for place, name := range s.files[0].Header() {
		if !slices.ContainsFunc(s.files[0].Origins[:len(s.Numbers)], func(o origin) bool { return o.Place == place }) {
			s.Unused = append(s.Unused, name)
		}
	}
	s.Schema = append(s.Schema, columnar.Field{Name: FileColumn, Kind: columnar.String}, columnar.Field{Name: RowColumn, Kind: columnar.Int64})
	return nil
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
		o, err := in.find(name)
		if err != nil {
			return fmt.Errorf("%s %w", in.Path, err)
		}
		g := in.guessAt(o)
		kind := g.kind
		switch {
		case name == FileColumn || name == RowColumn:
			return fmt.Errorf("%s: a column to read cannot be called %q; rename it", in.Path, name)
		case number && o.Place != inFolder && slices.Contains(in.places(), o.Place):
			return fmt.Errorf("column %q is named twice", name)
		case number && !canBe(kind, columnar.Float64):
			return fmt.Errorf("%s: column %q is %s, which cannot be read as a number", in.Path, name, g.typeName)
		case kind == 0:
			return fmt.Errorf("%s: column %q is %s, which cannot be read here", in.Path, name, g.typeName)
		case number && (kind != columnar.Int64 || field.Kind == columnar.Float64):
			kind = columnar.Float64
		case i > 0 && kind != field.Kind:
			return fmt.Errorf("column %q is %v in %s and %v in %s", name, field.Kind, s.files[0].Path, kind, in.Path)
		}
		field.Kind, in.Origins = kind, append(in.Origins, o)
	}
	s.Schema = append(s.Schema, field)
	return nil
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
