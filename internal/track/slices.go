package track

import (
	"cmp"
	"slices"
	"sort"
)

// An Edge is all that the rest of a track may need to know of a time slice. Its size is bounded, however dense the fixes and
// however long a run of spikes, blanks, repeats or missing cities may be.
type Edge struct {
	Last   Fix // the last fix that is no duplicate of another in the slice
	Placed []Fix
	Fates  []Fate // of each of those
}

// A Fate is what a time slice can tell by itself of rule 3's verdict on a fix.
type Fate uint8

const (
	open Fate = iota
	kept
	dropped
)

// Edge describes a time slice. It tries to do so from the slice's two ends alone.
func (c *Cleaner) Edge(rows []Row, tags []string) Edge {
	for size := 256; 4*size < len(rows); size *= 4 {
		tail := len(rows) - size
		for tail > size && rows[tail-1].Time == rows[tail].Time {
			tail--
		}
		if edge, enough := c.edge(slices.Concat(rows[:size], rows[tail:]), tags, size); enough {
			return edge
		}
	}
	edge, _ := c.edge(rows, tags, 0)
	return edge
}

// edge describes rows that, if cut is not 0, lack some before that one. They are enough unless it needs a fix near the cut.
func (c *Cleaner) edge(rows []Row, tags []string, cut int) (_ Edge, enough bool) {
	last := c.place(rows, &Around{})
	c.wrong.find(&c.Rules, &c.Path)

	// The first fix may turn out to be a duplicate, so it is no more certain than what lies beyond the slice.
	n := c.len()
	judged := Run{
		sort.Search(n, func(i int) bool { return c.wrongReach(i, back) >= 1 }),
		sort.Search(n, func(i int) bool { return c.wrongReach(i, ahead) >= n }),
	}
	fateOf := func(i int) Fate {
		switch {
		case !judged.has(i):
			return open
		case c.wrong.of(i) != None:
			return dropped
		}
		return kept
	}

	var picks []int
	at := 0
	for _, run := range append(c.unneeded(judged), Run{n, n}) {
		for ; at < run.Lo; at++ {
			picks = append(picks, at)
		}
		picks = append(picks, c.ends(run, tags, fateOf)...)
		at = run.Hi
	}

	edge := Edge{Last: Fix{Time: last.Time, Point: last.Value}, Placed: make([]Fix, len(picks)), Fates: make([]Fate, len(picks))}
	for k, i := range picks {
		edge.Placed[k] = Fix{c.Times[i], c.Point(i), tags[c.Tags[i]]}
		edge.Fates[k] = fateOf(i)
	}
	return edge, cut == 0 || c.spansCut(picks, cut, tags)
}

// unneeded returns the fixes that rule 3 cannot need for those that are not judged, in order.
func (c *Cleaner) unneeded(judged Run) []Run {
	all := Run{0, c.len()}
	if judged.len() <= 0 {
		return c.longRepeats(all)
	}
	middle := Run{c.wrongReach(judged.Lo, ahead) + 1, c.wrongReach(judged.Hi-1, back)}
	if middle.len() <= 0 {
		return c.longRepeats(all)
	}
	return slices.Concat(c.longRepeats(Run{0, middle.Lo}), []Run{middle}, c.longRepeats(Run{middle.Hi, all.Hi}))
}

// ends returns those of a run of fixes that the later rules may need from either side.
func (c *Cleaner) ends(run Run, tags []string, fateOf func(int) Fate) []int {
	var places, withCity []int
	var times []int64
	for i := run.Lo; i < run.Hi; i++ {
		if fateOf(i) == dropped {
			continue
		}
		if cityOf(tags[c.Tags[i]]) != "" {
			withCity = append(withCity[:min(len(withCity), 1)], len(places)) // the first and the last
		}
		places = append(places, i)
		times = append(times, c.Times[i])
	}
	picks := slices.Concat(c.lookAhead(times), withCity, c.lookBack(times))
	slices.Sort(picks)
	picks = slices.Compact(picks)
	for k, pick := range picks {
		picks[k] = places[pick]
	}
	return picks
}

// spansCut reports whether the picks leave out all fixes near the cut, and have a city on either side if there may be one.
func (c *Cleaner) spansCut(picks []int, cut int, tags []string) bool {
	after, _ := slices.BinarySearch(c.Rows, int32(cut))
	k, _ := slices.BinarySearch(picks, after)
	if k == 0 || k == len(picks) || c.wrongReach(picks[k-1], ahead) >= after || c.wrongReach(picks[k], back) < after {
		return false
	}
	if !slices.ContainsFunc(tags, func(tag string) bool { return cityOf(tag) != "" }) {
		return true
	}
	inner := func(i int) bool { return c.wrong.of(i) == None && cityOf(tags[c.Tags[i]]) != "" }
	return inner(picks[k-1]) && inner(picks[k])
}

// Stitch tells each of a track's slices, given in order, what is around it.
func (r *Rules) Stitch(edges []Edge) []Around {
	around := make([]Around, len(edges))
	var placed []Fix
	var fates []Fate
	var stays *Fix
	shares := make([]Run, len(edges)) // of placed
	for i := range edges {
		edge := &edges[i]
		around[i].Stays = stays
		shares[i].Lo = len(placed)
		for k, fix := range edge.Placed {
			if stays == nil || fix.Time != stays.Time || r.KeepDuplicates {
				placed = append(placed, fix)
				fates = append(fates, edge.Fates[k])
			}
		}
		shares[i].Hi = len(placed)
		if stays == nil || edge.Last.Time != stays.Time {
			stays = &edge.Last
		}
	}

	var path Path
	path.resize(len(placed))
	path.put(0, placed, nil)
	path.measure(Run{0, len(placed)})
	var wrong wrongFixes
	wrong.find(r, &path)

	var keptFixes []Fix
	keptShares := make([]Run, len(edges))
	for i, share := range shares {
		if share.len() > 0 {
			around[i].PlacedBefore = path.condensed(Run{path.wrongReach(share.Lo, back), share.Lo})
			around[i].PlacedAfter = path.condensed(Run{share.Hi, path.wrongReach(share.Hi-1, ahead) + 1})
		}
		keptShares[i].Lo = len(keptFixes)
		for k := share.Lo; k < share.Hi; k++ {
			if fates[k] == kept || fates[k] == open && wrong.of(k) == None {
				keptFixes = append(keptFixes, placed[k])
			}
		}
		keptShares[i].Hi = len(keptFixes)
	}
	r.shareKept(around, keptFixes, keptShares)
	return around
}

// shareKept gives each slice the kept fixes around its share of them, and the city in force.
func (r *Rules) shareKept(around []Around, fixes []Fix, shares []Run) {
	var city string
	times := make([]int64, len(fixes))
	for i, fix := range fixes {
		times[i] = fix.Time
		city = cmp.Or(city, cityOf(fix.Tag))
	}
	for i, share := range shares {
		around[i].City = city
		around[i].KeptBefore = pick(fixes, r.lookBack(times[:share.Lo]))
		around[i].KeptAfter = pick(fixes[share.Hi:], r.lookAhead(times[share.Hi:]))
		for _, fix := range fixes[share.Lo:share.Hi] {
			city = cmp.Or(cityOf(fix.Tag), city)
		}
	}
}

// JoinStopEnds pairs the ends of the stops that a track's time slices share, and yields the Shift of each with its city.
func (r *Rules) JoinStopEnds(ends []StopEnd, yield func(city string, micrometres int64)) {
	ends = slices.SortedFunc(slices.Values(ends), func(a, b StopEnd) int { return cmp.Compare(a.Time, b.Time) })
	for i, end := range ends {
		if end.Departs && i > 0 {
			yield(end.City, r.Shift(ends[i-1].Point, end.Point))
		}
	}
}
