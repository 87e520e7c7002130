package fixio

import (
	"context"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
)

// A Census counts what Read found. It is made from the data, so it stays exact when bundles are retried.
type Census struct {
	Files     map[string]*FileCensus // by path
	Spellings map[string]int64       // how many of the rows that were not rejected spell their city each way
	Unread    int64                  // chunks of the input; 0 unless the runner has dropped work
}

// A FileCensus counts the rows of one file.
type FileCensus struct {
	Rows     int64
	Rejected map[string]Finding // by reason
	Suspect  Finding            // rows with quoted line breaks that may be several rows between two stray quotes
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
	c.Unread += o.Unread
	for path, file := range o.Files {
		sum := c.file(path)
		sum.Rows += file.Rows
		sum.Suspect.add(file.Suspect)
		for reason, r := range file.Rejected {
			r.add(sum.Rejected[reason])
			sum.Rejected[reason] = r
		}
	}
	for spelling, rows := range o.Spellings {
		c.spell(spelling, rows)
	}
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
		for reason := track.Unreadable; reason <= track.NullIsland; reason++ {
			reject.Count(ctx, reason, file.Rejected[reason.String()].Rows)
		}
	}
}

// SpellCities replaces the folded names in the "city" column of a PCollection<*columnar.Batch> with the spelling that
// the census found most often. Ties go to the first in byte order.
func SpellCities(s beam.Scope, batches, census beam.PCollection) beam.PCollection {
	const t = check.Transform("fixio.SpellCities")
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	t.Elements(census, reflect.TypeFor[*Census]())
	return beam.ParDo(s.Scope(string(t)), &spellFn{}, batches, beam.SideInput{Input: census})
}

type spellFn struct{ shown map[string]string }

func (fn *spellFn) ProcessElement(b *columnar.Batch, census func(**Census) bool) *columnar.Batch {
	if c := new(Census); fn.shown == nil && census(&c) {
		fn.shown = map[string]string{}
		for spelling, rows := range c.Spellings {
			city := track.FoldCity(spelling)
			if best := fn.shown[city]; rows > c.Spellings[best] || rows == c.Spellings[best] && spelling < best {
				fn.shown[city] = spelling
			}
		}
	}
	folded := b.Column("city")
	if folded == nil {
		return b
	}
	spelt := *folded
	spelt.Text = columnar.Text{}
	for i := range folded.Text.Len() {
		if shown, ok := fn.shown[string(folded.Text.At(i))]; ok {
			spelt.Text.AppendString(shown)
		} else {
			spelt.Text.Append(folded.Text.At(i))
		}
	}
	return b.With(spelt)
}
