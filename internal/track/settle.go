package track

import (
	"cmp"
	"slices"
)

// MostWaiting is the most rows, and the most beats, that a track which is still arriving holds back. Older ones are judged
// as things stand.
const MostWaiting = 4096

// A Past is what a track that is still arriving keeps of the fixes that it has settled.
type Past struct {
	Placed, Kept []Fix // as in Around; the tags of the second are their cities
	Unmeasured   int   // the first of Kept whose stride is still to be counted
	Arrival      Point // of the stop that was last entered

	// LastChange is the time after which more silence settles nothing.
	LastChange int64
}

// City returns the city in force.
func (p *Past) City() string {
	if len(p.Kept) == 0 {
		return ""
	}
	return p.Kept[len(p.Kept)-1].Tag
}

// Settle is Clean and Measure for the next rows of a track, which are all that it has before the time until. The rows whose
// fate hangs on later ones are left out of the result and returned, in order, to be given again. Strides that hang on later
// rows count in a later result. At the end of the track nothing waits.
func (c *Cleaner) Settle(rows []Row, cities []string, past *Past, until int64, end bool) (waiting []int) {
	around := Around{PlacedBefore: past.Placed, KeptBefore: past.Kept, City: past.City()}
	c.place(rows, &around)
	c.wrong.find(&c.Rules, &c.Path)
	if !end {
		c.Kept.Hi = max(c.wrong.firstOpen(until), c.Kept.Lo, c.len()-MostWaiting)
		for _, row := range c.Rows[c.Kept.Hi:] {
			waiting = append(waiting, int(row))
		}
		if c.Kept.Hi > 0 {
			past.Placed = c.condensed(Run{c.wrongReach(c.Kept.Hi-1, back), c.Kept.Hi})
		}
	}
	if len(rows) > 0 {
		past.LastChange = rows[len(rows)-1].Time + max(2*longestFault, c.MaxGap)
	}
	nextPlaced := until
	if len(waiting) > 0 {
		nextPlaced = rows[waiting[0]].Time
	}
	c.keep(rows, cities, &around)
	if !end {
		waiting = append(waiting, c.holdBlanks(rows, nextPlaced)...)
		slices.Sort(waiting)
	}
	c.measureSettled(past, end)
	return waiting
}

// holdBlanks takes back the rejection of the blank fixes that a later kept fix could fill. That is at nextPlaced or after.
func (c *Cleaner) holdBlanks(rows []Row, nextPlaced int64) (waiting []int) {
	c.Dropped = slices.DeleteFunc(c.Dropped, func(d Dropped) bool {
		at, last := rows[d.Row].Time, c.len()-1
		mayFill := at >= nextPlaced || last >= 0 && at > c.Times[last] && nextPlaced-c.Times[last] <= c.MaxGap
		if d.Reason != NoPosition || !mayFill || len(waiting) == MostWaiting {
			return false
		}
		waiting = append(waiting, d.Row)
		return true
	})
	return waiting
}

// measureSettled finds the strides that no later fix can change, and keeps what the others need.
func (c *Cleaner) measureSettled(past *Past, end bool) {
	c.findStops(end)
	own := c.beatsOf(Run{past.Unmeasured, c.len()})
	if !end && own.len() > 0 {
		own.Hi = max(c.firstOpenBeat(), own.Lo, own.Hi-MostWaiting)
	}
	c.findStrides(own)
	for _, stopEnd := range c.StopEnds {
		if !stopEnd.Departs {
			past.Arrival = stopEnd.Point
			continue
		}
		shift, at := c.Shift(past.Arrival, stopEnd.Point), int32(c.beats.firstFrom(stopEnd.Time))
		c.strides = append(c.strides, stride{at, at, stopped, Step{Micrometres: shift}, -shift})
	}

	measured := c.len()
	if own.Hi < c.beats.len() {
		measured = c.beats.inWhole(own.Hi)
	}
	picks := c.lookBack(c.Times[:measured])
	past.Unmeasured = len(picks)
	for i := measured; i < c.len(); i++ {
		if i == c.len()-1 || opensCell(c.Times, i, beat) {
			picks = append(picks, i)
		}
	}
	past.Kept = make([]Fix, len(picks))
	for k, i := range picks {
		past.Kept[k] = Fix{c.Times[i], c.Point(i), c.Cities[c.Tags[i]]}
	}
}

// firstOpenBeat returns the first beat whose step a later fix could still put in a stop, or at the end of one.
func (c *Cleaner) firstOpenBeat() int {
	mark := c.finder.firstOpen()
	i, _ := slices.BinarySearchFunc(c.stops, mark, func(s stop, mark int) int { return cmp.Compare(s.marks.Hi, mark) })
	if i < len(c.stops) && c.stops[i].marks.Lo <= mark {
		mark = c.stops[i].marks.Hi
	}
	return c.marks.inWhole(mark)
}
