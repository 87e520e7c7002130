package geo

import (
	"iter"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// summarizer is the lag.Kernel of Analyze.
type summarizer struct {
	Rules         track.Rules
	Want          Tables
	Timezone      string
	GeohashLength int
}

// A workbench is the memory that one core reuses.
type workbench struct {
	cleaner               track.Cleaner
	summer                track.Summer
	totals                totalsTable
	dropped               droppedTable
	points                []track.Row
	legs                  []track.Leg
	spots, sketch, placed track.Grid
	clocks                map[string]*track.Clock // by zone
}

var workbenches = sync.Pool{New: func() any { return &workbench{clocks: map[string]*track.Clock{}} }}

func takeWorkbench(rules track.Rules) *workbench {
	w := workbenches.Get().(*workbench)
	w.cleaner.Rules = rules
	w.totals.reset()
	w.dropped.reset()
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
	var fixes *fixesTable
	if k.Want.Fixes {
		fixes = newFixesTable(size)
	}
	out.Legs.Want = k.Want
	w.spots.Reset()
	w.sketch.Reset()
	w.placed.Reset()
	clocks := k.clocks(w)
	for t := range tracks {
		c.Clean(t.Rows, t.Tags, around)
		c.Measure()
		sums := w.summer.Sum(c)
		out.Tally.count(t, c, sums, around.Stays == nil)
		if sliced {
			out.ID, out.OfSlice = string(t.Key), sumsOfSlice(c, sums)
		} else if err := w.totals.add(t.Key, sums); err != nil {
			return nil, fault.Mark(err)
		}
		w.dropped.add(t, c)
		if k.Want.Fixes {
			fixes.add(t, c)
		}
		if k.Want.Stops || k.Want.Trips {
			w.legs = c.AppendLegs(w.legs[:0])
			out.addLegs(t.Key, w.legs)
		}
		if k.Want.HotSpots {
			c.Spread(&w.spots, track.Survey{Mesh: geohashMesh(k.GeohashLength), OneIn: 1}, 0, clocks)
		}
		if k.Want.SketchOneIn > 0 {
			c.Spread(&w.sketch, track.Survey{Mesh: sketchMesh, OneIn: k.Want.SketchOneIn, Placed: &w.placed, PlacedMesh: placedMesh}, xxh3.Hash(t.Key), clocks)
		}
	}
	if out.Spots = byRegion(&w.spots, out.ID); k.Want.SketchOneIn > 0 {
		out.Sketch = sketchOf(&w.sketch, &w.placed)
	}
	out.Totals, out.Rejected, out.Fixes = w.totals.batch(c.Cities), w.dropped.batch(c.Cities), fixes.batch(c.Cities)
	return out, nil
}

func (s *summary) addLegs(id []byte, legs []track.Leg) {
	for i := range legs {
		if s.ID != "" && (i == 0 || i == len(legs)-1) {
			s.EndLegs = append(s.EndLegs, legs[i])
		} else {
			s.Legs.add(id, &legs[i], &s.Tally)
		}
	}
}

// clocks returns a function that gives the clock of one of the cleaner's cities.
func (k summarizer) clocks(w *workbench) func(city uint32) *track.Clock {
	in := func(zone string) *track.Clock {
		if w.clocks[zone] == nil {
			w.clocks[zone] = new(track.Clock)
			if zone != "" {
				w.clocks[zone].Location, _ = parse.LoadLocation(zone) // checked when the graph was built
			}
		}
		return w.clocks[zone]
	}
	usual := in(k.Timezone)
	return func(city uint32) *track.Clock {
		if zone, own := k.Want.CityZones[w.cleaner.Cities[city]]; own {
			return in(zone)
		}
		return usual
	}
}
