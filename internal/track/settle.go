package track

import "slices"

// A Past is what a track that is still arriving keeps of its settled fixes.
type Past struct {
	Begun        bool
	Placed, Kept Fix // the last of each; Kept has the city in force
}

// Settle is Clean for the next rows of a track, which are all that it has before the time until. The rows whose fate
// hangs on later ones are left out of the result and returned, in order, to be given again. At the end there are none.
func (c *Cleaner) Settle(rows []Row, cities []string, past *Past, until int64, end bool) (waiting []int) {
	var around Around
	if past.Begun {
		around = Around{PlacedBefore: new(past.Placed), KeptBefore: new(past.Kept), City: past.Kept.City}
	}
	c.Clean(rows, cities, &around)

	open, last := false, c.Kept.Hi-1
	if last >= c.Kept.Lo {
		before, fix := c.placedBefore(last, rows, past), Fix{Time: c.Times[last], Point: c.Point(last)}
		if open = !end && last > 0 && c.mayBeSpike(before, fix, until); open {
			fix, waiting = before, append(waiting, int(c.Rows[last]))
			c.Kept.Hi--
		}
		past.Begun, past.Placed = true, fix
		if kept := c.Kept.Hi - 1; kept >= c.Kept.Lo {
			past.Kept = Fix{c.Times[kept], c.Point(kept), c.Cities[c.Tags[kept]]}
		}
	}

	blankWaits := func(row int) bool {
		at := rows[row].Time
		waits := !end && past.Begun && at > past.Kept.Time &&
			(until-past.Kept.Time <= c.MaxGap || open && (at-past.Kept.Time <= c.MaxGap || at > c.Times[last]))
		if waits {
			waiting = append(waiting, row)
		}
		return waits
	}
	c.Filled = slices.DeleteFunc(c.Filled, func(f Filled) bool { return blankWaits(f.Row) })
	c.Dropped = slices.DeleteFunc(c.Dropped, func(d Dropped) bool { return d.Reason == NoPosition && blankWaits(d.Row) })
	slices.Sort(waiting)
	return waiting
}

// placedBefore returns the neighbour against which the path's last fix is judged, which may be a spike.
func (c *Cleaner) placedBefore(last int, rows []Row, past *Past) Fix {
	row := -1
	if last > c.Kept.Lo {
		row = int(c.Rows[last-1])
	}
	for _, d := range c.Dropped {
		if d.Reason == Spike {
			row = max(row, d.Row)
		}
	}
	if row < 0 {
		return past.Placed
	}
	return Fix{Time: rows[row].Time, Point: rows[row].Value}
}

// mayBeSpike reports whether some fix at or after until would make a spike of this one. After a slow step that takes a
// fast one which, by the triangle inequality, is less than twice as long.
func (r *Rules) mayBeSpike(before, fix Fix, until int64) bool {
	const rounding = 4
	in := Step{before.MicrometresTo(fix.Point), fix.Time - before.Time}
	return r.TooFast(in) || r.TooFast(Step{2*in.Micrometres + rounding, until - fix.Time})
}
