package fixio

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A Census counts what Read found. It is made from the data, so it stays exact when bundles are retried.
type Census struct {
	Files     map[string]*FileCensus // by path
	Spellings map[string]int64       // how many of the rows that were not rejected spell their city each way
	Skipped   map[string]string      // why each file was left out, by path
	RoundedID string                 // an id such as 3.56938E+14, if there is one
	Unread    int64                  // chunks of the input; 0 unless the runner has dropped work
	Offsets   bool                   // some fix's time was written with an offset from UTC
}

// A FileCensus counts the rows of one file.
type FileCensus struct {
	Rows     int64
	Rejected map[string]Finding // by reason
	Suspect  Finding            // rows with quoted line breaks that may be several rows between two stray quotes

	// Among the rejected rows, these are signs that all of their kind are misread.
	Garbled  Finding // have no fault but that their id or city is in another encoding
	Eastward Finding // move along at longitudes above 180
	Marked   Finding // are marked invalid by a column
}

// A Finding is the rows of one file that have something in common.
type Finding struct {
	Rows int64
	// The first of them: its byte offset in text or its row number in Parquet, both from 0, and what it holds.
	Position int64
	Text     string
	Advice   string // its likely cause, and what mends it
}

func (f *Finding) add(o Finding) {
	rows := f.Rows + o.Rows
	if f.Rows == 0 || o.Rows > 0 && o.Position < f.Position {
		*f = o
	}
	f.Rows = rows
}

// Add adds o to c.
func (c *Census) Add(o *Census) {
	c.Unread, c.RoundedID = c.Unread+o.Unread, max(c.RoundedID, o.RoundedID)
	c.Offsets = c.Offsets || o.Offsets
	for path, file := range o.Files {
		sum := c.file(path)
		sum.Rows += file.Rows
		sum.Suspect.add(file.Suspect)
		sum.Garbled.add(file.Garbled)
		sum.Eastward.add(file.Eastward)
		sum.Marked.add(file.Marked)
		for reason, r := range file.Rejected {
			r.add(sum.Rejected[reason])
			sum.Rejected[reason] = r
		}
	}
	for spelling, rows := range o.Spellings {
		c.spell(spelling, rows)
	}
	for path, why := range o.Skipped {
		c.skip(path, why)
	}
}

func (c *Census) skip(path, why string) {
	if c.Skipped == nil {
		c.Skipped = map[string]string{}
	}
	c.Skipped[path] = max(c.Skipped[path], why)
}

// TooMany reports whether some bad rows mark a misread input: over half, or over 20 and over the share maxBad. With a
// share of 1, none do.
func TooMany(bad, rows int64, maxBad float64) bool {
	return files.TooMany(bad, rows, maxBad)
}

// judgeFn fails the pipeline if the input was misread, or read only in part.
type judgeFn struct{ MaxBad float64 }

func (fn *judgeFn) ProcessElement(ctx context.Context, c *Census) (*Census, error) {
	err := c.Check(fn.MaxBad)
	if err != nil {
		err = fmt.Errorf("%w; a MaxBad of 1 accepts the data as it is", err)
	}
	return c, fault.Report(ctx, cmp.Or(files.CheckWhole(c.Unread), err))
}

// Check returns an error, with an example and its likely cause, for the first file that looks misread. Read calls it.
func (c *Census) Check(maxBad float64) error {
	if c.RoundedID != "" && maxBad < 1 {
		return fmt.Errorf("a spreadsheet has rounded ids such as %q, which may merge vehicles; export that column as text, or name another with --id-column", c.RoundedID)
	}
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		file := c.Files[path]
		var bad int64
		var commonest string
		for reason := track.Unreadable; reason <= track.OutOfRange; reason++ {
			rows := file.Rejected[reason.String()].Rows
			if bad += rows; rows > file.Rejected[commonest].Rows {
				commonest = reason.String()
			}
		}
		inaccurate := file.Rejected[track.Inaccurate.String()]
		switch first, garbled, east := file.Rejected[commonest], file.Garbled, file.Eastward; {
		case TooMany(bad, file.Rows, maxBad):
			return fmt.Errorf("%s: %d of %d rows are bad, mostly %s, such as %q: %s", path, bad, file.Rows, commonest, first.Text, first.Advice)
		case maxBad < 1 && 2*inaccurate.Rows > file.Rows:
			return fmt.Errorf("%s: %d of %d rows are inaccurate, such as %q: %s", path, inaccurate.Rows, file.Rows, inaccurate.Text, inaccurate.Advice)
		case maxBad < 1 && 5*file.Marked.Rows > 4*file.Rows:
			return fmt.Errorf("%s: %d of %d rows are marked invalid, such as %q: %s", path, file.Marked.Rows, file.Rows, file.Marked.Text, file.Marked.Advice)
		case maxBad < 1 && garbled.Rows > max(1, file.Rows/100_000):
			return fmt.Errorf("%s: %d rows would be lost, such as %q: %s", path, garbled.Rows, garbled.Text, garbled.Advice)
		case maxBad < 1 && east.Rows > 20 && 4*east.Rows > file.Rejected[track.OutOfRange.String()].Rows:
			return fmt.Errorf("%s: whole tracks would be lost, with rows such as %q: %s", path, east.Text, east.Advice)
		}
	}
	return nil
}

func (c *Census) file(path string) *FileCensus {
	if c.Files == nil {
		c.Files = map[string]*FileCensus{}
	}
	if c.Files[path] == nil {
		c.Files[path] = &FileCensus{}
	}
	if c.Files[path].Rejected == nil {
		c.Files[path].Rejected = map[string]Finding{}
	}
	return c.Files[path]
}

func (c *Census) spell(spelling string, rows int64) {
	if c.Spellings == nil {
		c.Spellings = map[string]int64{}
	}
	c.Spellings[spelling] += rows
}

var rowCount = beam.NewCounter("trackbeam.fixio", "rows")

func (c *Census) report(ctx context.Context) {
	for _, file := range c.Files {
		rowCount.Inc(ctx, file.Rows)
		for reason := track.Unreadable; reason <= track.LastOfRow; reason++ {
			reject.Count(ctx, reason, file.Rejected[reason.String()].Rows)
		}
	}
}
