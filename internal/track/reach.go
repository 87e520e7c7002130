package track

import "slices"

// This file says which kept fixes rules 4 to 7 can look at. Time slices and streams keep just those of their neighbours.
// They are a bounded number, whatever the rate of reporting and StopDuration.

// opensCell reports whether fix i is the first of some times in its cell of a grid.
func opensCell(times []int64, i int, cell int64) bool {
	return i == 0 || times[i] >= cellEnd(times[i-1], cell)
}

// lookBack returns, in order, those of some kept fixes that the rules may need for the steps after them.
func (r *Rules) lookBack(times []int64) (picks []int) {
	i := len(times) - 1
	if i < 0 {
		return nil
	}
	picks = append(picks, i)
	// pickWhile takes the fixes that open a cell, and then enough more to tell the usual steps before them.
	pickWhile := func(cell int64, wanted func() bool) {
		for spare := usualSteps + 2; i > 0 && spare > 0; {
			i--
			if !opensCell(times, i, cell) {
				continue
			}
			picks = append(picks, i)
			if !wanted() {
				spare--
			}
		}
	}

	// A stride may start in the cell of the last fix, and is compared with one that may start in the cell before.
	cells := int(count(opensCell(times, i, strideCell)))
	pickWhile(beat, func() bool {
		cells += int(count(opensCell(times, i, strideCell)))
		return cells < 2
	})
	earliest := times[i] - r.stayReach()
	pickWhile(r.markCell(), func() bool { return times[i] >= earliest })
	slices.Reverse(picks)
	return picks
}

// lookAhead returns, in order, those of some kept fixes that the rules may need for the steps before them.
func (r *Rules) lookAhead(times []int64) (picks []int) {
	lastBeat, beyond := 0, 0
	for i, time := range times {
		if !opensCell(times, i, beat) {
			continue
		}
		isMark := opensCell(times, i, r.markCell())
		if isMark || lastBeat == 0 {
			picks = append(picks, i)
		}
		beyond += int(count(isMark && time-times[0] >= r.stayReach()))
		if beyond == 2 { // The second tells whether the tracker woke at the first.
			return picks
		}
		lastBeat = i
	}
	if lastBeat > 0 && picks[len(picks)-1] != lastBeat { // With it the track ends, which makes it a mark.
		picks = append(picks, lastBeat)
	}
	return picks
}

// pick returns the fixes at some places.
func pick(fixes []Fix, places []int) []Fix {
	picked := make([]Fix, len(places))
	for k, i := range places {
		picked[k] = fixes[i]
	}
	return picked
}
