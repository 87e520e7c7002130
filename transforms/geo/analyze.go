package geo

import (
	"context"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

type (
	addSlicesFn   = tally.Fn[slicedSums, *slicedSums]
	addTalliesFn  = tally.Fn[Tally, *Tally]
	addSketchesFn = tally.Fn[Sketch, *Sketch]
)

func init() {
	lag.RegisterKernel(summarizer{})
	wire.Register[slicedSums]()
	wire.Register[track.Leg]()
	wire.Register[track.Grid]()
	wire.Register[Tally]()
	wire.Register[Sketch]()
	wire.Register[Stop]()
	wire.Register[Trip]()
	wire.Register[HotSpot]()
	for _, fn := range []any{
		&addSlicesFn{}, &addTalliesFn{}, &addSketchesFn{}, &addGridsFn{},
		routeSummary, routeLegs, routeSpots, &totalOfSlicesFn{}, &joinLegsFn{}, asOneVehicle, &listSpotsFn{},
	} {
		beam.RegisterDoFn(fn)
	}
}

// Tables say what Analyze is to make besides the totals.
type Tables struct {
	Fixes, Stops, Trips, HotSpots bool
	SketchOneIn                   uint64 // if set, make a Sketch from one step in so many

	CityZones map[string]string // by folded city, zones that overrule Params.Timezone
}

// Outputs are what Analyze makes of fixes. Their cities are folded.
type Outputs struct {
	Totals   beam.PCollection // *columnar.Batch of TotalsSchema: a row for each city and id
	Rejected beam.PCollection // *columnar.Batch of RejectedSchema
	Fixes    beam.PCollection // *columnar.Batch of FixesSchema; empty unless asked for
	Tally    beam.PCollection // one *Tally for each window that has fixes

	// These are valid only if they were asked for.
	Stops, Trips, HotSpots beam.PCollection // *columnar.Batch of their schemas
	Sketch                 beam.PCollection // one *Sketch for each window that has fixes
}

// Analyze cleans a PCollection<*Block>, adds up its steps by city and id, and makes the other tables that are wanted, all
// in one shuffle.
func Analyze(s beam.Scope, blocks beam.PCollection, p Params, want Tables, options ...lag.Option) (out Outputs) {
	const t = check.Transform("geo.Analyze")
	t.Elements(blocks, reflect.TypeFor[*Block]())
	t.Valid(p.Validate())
	for _, zone := range want.CityZones {
		t.Valid(Params{MaxSpeed: 1, MaxGap: 1, Timezone: zone}.Validate())
	}
	s, p = s.Scope(string(t)), p.completed()
	kernel := summarizer{Rules: p.rules(), Want: want, Timezone: p.Timezone, GeohashLength: p.GeohashLength}

	summaries := lag.Windows(s, blocks, kernel, options...)
	tallies, totals, ofSlices, rejected, fixes, sketches := beam.ParDo6(s, routeSummary, summaries)
	// Only an id that was cut into slices has sums left to add, and it may have very many.
	joined, shifts := beam.ParDo2(s, &totalOfSlicesFn{kernel.Rules}, combine.PerKey(s, &addSlicesFn{}, ofSlices, combine.Fixed(combine.AutoFanout)))
	out.Totals, out.Rejected, out.Fixes = beam.Flatten(s, totals, joined), rejected, fixes
	allTallies := []beam.PCollection{tallies, shifts}
	if want.Stops || want.Trips {
		stops, trips, parts := beam.ParDo3(s, routeLegs, summaries)
		tallies, joinedStops, joinedTrips := beam.ParDo3(s, &joinLegsFn{kernel.Rules, want}, beam.GroupByKey(s, parts))
		out.Stops, out.Trips, allTallies = beam.Flatten(s, stops, joinedStops), beam.Flatten(s, trips, joinedTrips), append(allTallies, tallies)
	}
	if want.HotSpots {
		ofIDs, ofSlices := beam.ParDo2(s, routeSpots, summaries)
		out.HotSpots, tallies = hotSpots(s, ofIDs, ofSlices, p.GeohashLength)
		allTallies = append(allTallies, tallies)
	}
	if want.SketchOneIn > 0 {
		out.Sketch = combine.Globally(s.Scope("Sketch"), &addSketchesFn{}, sketches, combine.Auto())
	}
	out.Tally = combine.Globally(s, &addTalliesFn{}, beam.Flatten(s, allTallies...), combine.Auto())
	return out
}

// A summary is what the kernel makes of one cell.
type summary struct {
	Totals, Rejected, Fixes *columnar.Batch
	Legs                    legTables
	Spots                   []regionGrid
	Sketch                  *Sketch
	Tally                   Tally

	// Of a time slice:
	ID      string
	OfSlice *slicedSums
	EndLegs []track.Leg
}

func routeSummary(ctx context.Context, s *summary, tallies func(*Tally), totals func(*columnar.Batch),
	ofSlices func(string, *slicedSums), rejected, fixes func(*columnar.Batch), sketches func(*Sketch),
) {
	s.Tally.report(ctx)
	tallies(new(s.Tally)) // a copy, so as not to keep the tables alive
	if s.OfSlice != nil {
		ofSlices(s.ID, s.OfSlice)
	}
	emitRows(totals, s.Totals)
	emitRows(rejected, s.Rejected)
	emitRows(fixes, s.Fixes)
	if s.Sketch != nil {
		sketches(s.Sketch)
	}
}

func routeLegs(s *summary, stops, trips func(*columnar.Batch), parts func(string, *track.Leg)) {
	emitRows(stops, s.Legs.Stops)
	emitRows(trips, s.Legs.Trips)
	for i := range s.EndLegs {
		parts(s.ID, &s.EndLegs[i])
	}
}

func routeSpots(s *summary, ofIDs, ofSlices func(region, *track.Grid)) {
	if s.ID != "" {
		ofIDs = ofSlices
	}
	for i := range s.Spots {
		ofIDs(s.Spots[i].Region, &s.Spots[i].Grid)
	}
}

func emitRows(emit func(*columnar.Batch), b *columnar.Batch) {
	if b.Len() > 0 {
		emit(b)
	}
}
