package fixio

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Format is the kind of a file, which its contents decide and not its name.
type Format = files.Format

// The formats.
const (
	CSV     = files.CSV
	JSONL   = files.JSONL
	GPX     = files.GPX
	Parquet = files.Parquet
	Empty   = files.Empty // without even a header
)

// A Source is the files to read, and how to read each.
type Source struct {
	Files   []File
	Skipped map[string]string // under SkipBadFiles, why each file was left out so far, by path
	params  Params
}

// A File is an input file as Inspect found it: its Path, Size, Format and Compression, and the columns chosen.
type File struct {
	files.File
	Columns  Columns
	ID, City string // of every row, where the file itself has no such column
	Layout   layout

	order parse.OrderEvidence
}

// A layout is what readers need beyond the above.
type layout struct {
	Places        [roles]int // of each role's column, or -1
	Time          parse.Style
	OrderFromData bool
	Clock         parse.Style // set if the clock is a number of some unit since midnight
	UTC           bool        // the name of the time says so
	PadClock      bool        // the clock is hhmmss, perhaps without its leading zeros
	Coordinates   Coordinates
	Points        bool // the latitude's column is the longitude's too, in well-known binary
	Quality       []qualityColumn
	Limits        track.QualityLimits
}

// used returns the roles that have a column, and the places of those.
func (l *layout) used() (used []role, places []int) {
	for i, place := range l.Places {
		if place >= 0 {
			used, places = append(used, role(i)), append(places, place)
		}
	}
	for _, column := range l.Quality {
		used, places = append(used, roleOf(column.Kind)), append(places, column.Place)
	}
	return used, places
}

// Inspect finds the files, and reads enough of each to choose its format and columns.
func Inspect(ctx context.Context, p Params) (*Source, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	s := &Source{params: p}
	options := files.Options{Exclude: p.Exclude, Encoding: p.Encoding, IsHeader: p.Columns.isHeader, MayLackHeader: numberOf(p.Columns.Lat) > 0}
	if p.SkipBadFiles {
		s.Skipped = map[string]string{}
		options.Skip = func(path string, why error) { s.Skipped[path] = why.Error() }
	}
	var err error
	s.Files, err = files.Inspect(ctx, p.Inputs, options, func(plain files.File, in store.Reader) (f File, err error) {
		switch f.File = plain; {
		case f.Format == Empty:
			return f, nil
		case f.Format == CSV && len(f.Header()) == 1:
			return f, fmt.Errorf("its first line, %s, is not a header with commas, semicolons, tabs or pipes", files.Quoted(f.Header()))
		}
		if err = f.choose(&p); err == nil && f.Format == Parquet {
			err = f.checkTypes()
		}
		if err == nil {
			err = f.settleTimes(ctx, in, &p)
		}
		return f, err
	})
	if err == nil {
		err = s.settleOrder(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.nameIDs()
	return s, nil
}

// MostRows returns a number that the fixes of all files cannot pass.
func (s *Source) MostRows() (rows int64) {
	const shortestLine = int64(len("1,2,3\n"))
	for i := range s.Files {
		rows = min(rows+s.Files[i].MostRows(shortestLine), 1<<60)
	}
	return rows
}

// Shuffle returns the option that suits the shuffle to the size of the input. Its groups grow with the input, because
// every block is cut into a piece for each.
func (s *Source) Shuffle() lag.Option {
	const groups, mostRows = 24, 1 << 25
	return lag.MaxGroupRows(int(min(max(s.LikelyRows()/groups, lag.DefaultMaxGroupRows), mostRows)))
}

// Timezones returns the zones of Params.Timezone: those of cities, by their folded names, and that of all other rows.
func (s *Source) Timezones() (cities map[string]string, other string) {
	places, _ := s.params.places() // Inspect has checked them
	cities = map[string]string{}
	for city, zone := range places.zones {
		cities[city] = zone.String()
	}
	return cities, places.otherZone.String()
}

// LikelyRows returns about how many rows the files have.
func (s *Source) LikelyRows() (rows int64) {
	for i := range s.Files {
		rows += s.Files[i].LikelyRows()
	}
	return rows
}

// Size returns the bytes of all files.
func (s *Source) Size() (size int64) {
	for i := range s.Files {
		size += s.Files[i].Size
	}
	return size
}

var extensions = regexp.MustCompile(`(?i)(\.(csv|tsv|txt|plt|nmea|jsonl|ndjson|json|gpx|parquet|gz|zst|bz2))+$`)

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
			if f.ID = filepath.ToSlash(files.Resolve(f.Path)); clashing == nil {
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
