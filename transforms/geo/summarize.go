package geo

import (
	"context"
	"iter"
	"reflect"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

type (
	addSumsFn    = tally.Fn[track.Sums, *track.Sums]
	addTalliesFn = tally.Fn[Tally, *Tally]
)

func init() {
	lag.RegisterKernel(summarizer{})
	wire.Register[track.Sums]()
	wire.Register[Tally]()
	for _, fn := range []any{&addSumsFn{}, &addTalliesFn{}, routeSummary, totalOfSlices} {
		beam.RegisterDoFn(fn)
	}
}

// A Summary is what Summarize makes of fixes. Its cities are folded.
type Summary struct {
	Totals   beam.PCollection // *columnar.Batch of TotalsSchema: a row for each city and id
	Rejected beam.PCollection // *columnar.Batch of RejectedSchema
	Fixes    beam.PCollection // *columnar.Batch of FixesSchema; empty unless asked for
	Tally    beam.PCollection // one *Tally for each window that has fixes
}

// Summarize cleans a PCollection<*Block> and adds up its steps by city and id, in one shuffle.
// With listFixes it also lists every kept or filled fix.
func Summarize(s beam.Scope, blocks beam.PCollection, p Params, listFixes bool, options ...lag.Option) Summary {
	const t = check.Transform("geo.Summarize")
	t.Elements(blocks, reflect.TypeFor[*Block]())
	t.Valid(p.Validate())
	s = s.Scope(string(t))

	summaries := lag.Windows(s, blocks, summarizer{Rules: p.rules(), ListFixes: listFixes}, options...)
	tallies, totals, ofSlices, rejected, fixes := beam.ParDo5(s, routeSummary, summaries)
	// Only an id that was cut into slices has sums left to add, and it may have very many.
	joined := beam.ParDo(s, totalOfSlices, combine.PerKey(s, &addSumsFn{}, ofSlices, combine.Fixed(combine.AutoFanout)))
	return Summary{
		Totals:   beam.Flatten(s, totals, joined),
		Rejected: rejected,
		Fixes:    fixes,
		Tally:    combine.Globally(s, &addTalliesFn{}, tallies, combine.Auto()),
	}
}

// A summary is what the kernel makes of one cell.
type summary struct {
	Totals, Rejected, Fixes *columnar.Batch
	OfSlice                 []sliceSums
	Tally                   Tally
}

type cityID struct{ City, ID string }

type sliceSums struct {
	Key  cityID
	Sums track.Sums
}

func routeSummary(ctx context.Context, s *summary, tallies func(*Tally), totals func(*columnar.Batch),
	ofSlices func(cityID, *track.Sums), rejected, fixes func(*columnar.Batch),
) {
	s.Tally.report(ctx)
	tallies(new(s.Tally)) // a copy, so as not to keep the tables alive
	for i := range s.OfSlice {
		ofSlices(s.OfSlice[i].Key, &s.OfSlice[i].Sums)
	}
	emitRows(totals, s.Totals)
	emitRows(rejected, s.Rejected)
	emitRows(fixes, s.Fixes)
}

func emitRows(emit func(*columnar.Batch), b *columnar.Batch) {
	if b.Len() > 0 {
		emit(b)
	}
}

func totalOfSlices(key cityID, sums *track.Sums) (*columnar.Batch, error) {
	var table totalsTable
	cities, city := []string{""}, uint32(0)
	if key.City != "" {
		cities, city = append(cities, key.City), 1
	}
	err := table.add([]byte(key.ID), city, sums)
	return table.batch(cities), fault.Mark(err)
}

// summarizer is the lag.Kernel of Summarize.
type summarizer struct {
	Rules     track.Rules
	ListFixes bool
}

// A workbench is the memory that one core reuses.
type workbench struct {
	cleaner track.Cleaner
	summer  track.Summer
	totals  totalsTable
	points  []track.Row
}

var workbenches = sync.Pool{New: func() any { return new(workbench) }}

func takeWorkbench(rules track.Rules) *workbench {
	w := workbenches.Get().(*workbench)
	w.cleaner.Rules = rules
	w.totals.reset()
	return w
}

func (k summarizer) Edge(slice lag.Track[Point]) track.Edge {
	w := takeWorkbench(k.Rules)
	defer workbenches.Put(w)
	return w.cleaner.Edge(slice.Rows, slice.Tags)
}

func (k summarizer) Stitch(edges []track.Edge) []track.Around { return k.Rules.Stitch(edges) }

func (k summarizer) Apply(tracks iter.Seq[lag.Track[Point]], size int, around *track.Around) (*summary, error) {
	w := takeWorkbench(k.Rules)
	defer workbenches.Put(w)
	out, c, sliced := new(summary), &w.cleaner, around != nil
	if !sliced {
		around = &whole
	}
	var fixes fixesTable
	if k.ListFixes {
		fixes = newFixesTable(size)
	}
	for t := range tracks {
		c.Clean(t.Rows, t.Tags, around)
		sums := w.summer.Sum(c)
		out.Tally.count(t, c, sums, around.Stays == nil)
		for i := range sums {
			if sliced {
				out.OfSlice = append(out.OfSlice, sliceSums{cityID{c.Cities[sums[i].City], string(t.Key)}, sums[i].Sums})
			} else if err := w.totals.add(t.Key, sums[i].City, &sums[i].Sums); err != nil {
				return nil, fault.Mark(err)
			}
		}
		for _, d := range c.Dropped {
			row := &t.Rows[d.Row]
			rejected := reject.Row{Reason: d.Reason, ID: string(t.Key), Time: row.Time, Point: row.Value, City: t.Tags[row.Tag]}
			out.Rejected = rejected.AppendTo(out.Rejected)
		}
		if k.ListFixes {
			fixes.add(t, c)
		}
	}
	out.Totals, out.Fixes = w.totals.batch(c.Cities), fixes.batch(c.Cities)
	return out, nil
}
