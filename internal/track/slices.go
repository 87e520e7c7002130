package track

import (
	"cmp"
	"slices"
	"sort"
)

// A Fix is a row that has left its track.
type Fix struct {
	Time int64
	Point
	City string
}

// Around is all that a time slice needs to know of the rest of its track. A field is nil if there is no such fix.
type Around struct {
	Stays                     *Fix   // the last fix before the slice that is no duplicate
	PlacedBefore, PlacedAfter *Fix   // the neighbours against which spikes are judged
	KeptBefore, KeptAfter     *Fix   // the neighbours that steps join
	City                      string // for fixes that come before the slice's first city
	Before, After             []Fix  // the kept fixes that may share a stay with the slice's
}

// An Edge is all that the rest of a track may need to know of a time slice. But for the fixes within StopDuration
// of its ends, its size is fixed, however long a run of spikes, blanks or missing cities may be.
type Edge struct {
	Last   Fix // the last fix that is no duplicate of another in the slice
	Placed []EdgeFix
}

// An EdgeFix has a position. If it is Open, it can be judged only with other slices at hand, and its neighbours in the
// slice are listed next to it.
type EdgeFix struct {
	Fix
	Open, Spike bool
}

// Edge describes a time slice. It tries to do so from the slice's two ends alone.
func (c *Cleaner) Edge(rows []Row, cities []string) Edge {
	const margin = 64
	firstFrom := func(time int64) int { return sort.Search(len(rows), func(i int) bool { return rows[i].Time >= time }) }
	head := firstFrom(rows[0].Time+c.StopDuration) + margin
	tail := firstFrom(rows[max(firstFrom(rows[len(rows)-1].Time-c.StopDuration)-margin, 0)].Time)
	if head < tail {
		c.ends = append(append(c.ends[:0], rows[:head]...), rows[tail:]...)
		if edge, enough := c.edge(c.ends, cities, head); enough {
			return edge
		}
	}
	edge, _ := c.edge(rows, cities, 0)
	return edge
}

// edge describes rows that, if cut is not 0, lack some before that one. They are enough unless it needs a fix at the cut.
func (c *Cleaner) edge(rows []Row, cities []string, cut int) (_ Edge, enough bool) {
	last := c.place(rows, &Around{})
	c.findSpikes()
	n := len(c.Rows)
	afterCut, _ := slices.BinarySearch(c.Rows, int32(cut))
	atCut := func(i int) bool { return cut > 0 && (i == afterCut-1 || i == afterCut) }
	isSpike := func(i int) bool {
		_, found := slices.BinarySearch(c.spikes, i)
		return found && !atCut(i)
	}

	// The first fix may turn out to be a duplicate, which leaves the second in doubt too.
	const settled = 2
	picks := append(c.nearEnds(settled, n-2, isSpike), 0, 1, settled, n-2, n-1)
	for _, wantCity := range []bool{false, len(cities) > 1} {
		fits := func(i int) bool { return (c.Tags[i] != 0 || !wantCity || atCut(i)) && !isSpike(i) }
		lo, hi := settled, n-2
		for lo < hi && !fits(lo) {
			lo++
		}
		for lo < hi && !fits(hi) {
			hi--
		}
		picks = append(picks, lo, hi)
	}
	slices.Sort(picks)

	edge := Edge{Last: Fix{Time: last.Time, Point: last.Value}}
	for _, i := range slices.Compact(picks) {
		if 0 <= i && i < n {
			edge.Placed = append(edge.Placed, EdgeFix{Fix{c.Times[i], c.Point(i), cities[c.Tags[i]]}, i < settled || i == n-1, isSpike(i)})
		}
	}
	return edge, !slices.ContainsFunc(picks, atCut)
}

// Stitch tells each of a track's slices, given in order, what is around it.
func (r *Rules) Stitch(edges []Edge) []Around {
	around := make([]Around, len(edges))
	var placed []EdgeFix
	ends := make([]int, len(edges)) // of each slice's share of placed
	var stays *Fix
	for i, edge := range edges {
		around[i].Stays = stays
		for _, fix := range edge.Placed {
			if stays == nil || fix.Time != stays.Time || r.KeepDuplicates {
				placed = append(placed, fix)
			}
		}
		if ends[i] = len(placed); stays == nil || edge.Last.Time != stays.Time {
			stays = &edges[i].Last
		}
	}

	var city string
	for i := range placed {
		if placed[i].Open {
			placed[i].Spike = i > 0 && i < len(placed)-1 &&
				r.spike(placed[i-1].stepTo(&placed[i]), placed[i].stepTo(&placed[i+1]), placed[i-1].Point, placed[i+1].Point)
		}
		if city == "" && !placed[i].Spike {
			city = placed[i].City
		}
	}

	if r.StopDuration > 0 {
		r.widen(around, placed, ends)
	}

	var nearest, kept *Fix
	pass := func(fix *EdgeFix) {
		if nearest = &fix.Fix; !fix.Spike {
			kept, city = nearest, cmp.Or(fix.City, city)
		}
	}
	for i, next := 0, 0; i < len(edges); i++ {
		around[i].PlacedBefore, around[i].KeptBefore, around[i].City = nearest, kept, city
		for ; next < ends[i]; next++ {
			pass(&placed[next])
		}
	}
	nearest, kept = nil, nil
	for i, next := len(edges)-1, len(placed)-1; i >= 0; i-- {
		for ; next >= ends[i]; next-- {
			pass(&placed[next])
		}
		around[i].PlacedAfter, around[i].KeptAfter = nearest, kept
	}
	return around
}

func (f *EdgeFix) stepTo(next *EdgeFix) Step {
	return Step{f.MicrometresTo(next.Point), next.Time - f.Time}
}
