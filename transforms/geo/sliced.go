package geo

import (
	"maps"
	"slices"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// slicedSums are what some time slices of one id add up to.
type slicedSums struct {
	Cities   map[string]*track.Sums
	StopEnds []track.StopEnd
}

func sumsOfSlice(c *track.Cleaner, sums []track.CitySums) *slicedSums {
	s := &slicedSums{StopEnds: slices.Clone(c.StopEnds)}
	for i := range sums {
		s.city(c.Cities[sums[i].City]).Add(&sums[i].Sums)
	}
	return s
}

func (s *slicedSums) city(name string) *track.Sums {
	if s.Cities == nil {
		s.Cities = map[string]*track.Sums{}
	}
	if s.Cities[name] == nil {
		s.Cities[name] = new(track.Sums)
	}
	return s.Cities[name]
}

func (s *slicedSums) Add(o *slicedSums) {
	for name, sums := range o.Cities {
		s.city(name).Add(sums)
	}
	s.StopEnds = append(s.StopEnds, o.StopEnds...)
}

// totalOfSlicesFn finishes the stops that an id's slices share, and lists its totals.
type totalOfSlicesFn struct{ Rules track.Rules }

func (fn *totalOfSlicesFn) ProcessElement(id string, ofSlices *slicedSums, totals func(*columnar.Batch), tallies func(*Tally)) error {
	var all slicedSums // a copy, since the input must not change
	all.Add(ofSlices)
	tally := new(Tally)
	fn.Rules.JoinStopEnds(all.StopEnds, func(city string, micrometres int64) {
		var shift track.Sums
		shift.AddShift(micrometres)
		all.city(city).Add(&shift)
		tally.countDistances(&shift)
	})
	tallies(tally)

	cities := newCityCodes(func(name string) string { return name })
	var sums []track.CitySums
	for _, name := range slices.Sorted(maps.Keys(all.Cities)) {
		sums = append(sums, track.CitySums{City: cities.of(name), Sums: *all.Cities[name]})
	}
	var table totalsTable
	if err := table.add([]byte(id), sums); err != nil {
		return fault.Mark(err)
	}
	emitRows(totals, table.batch(cities.names))
	return nil
}
