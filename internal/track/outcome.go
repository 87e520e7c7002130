package track

import "slices"

// An Outcome is a kept or filled fix, and the step that ends in it.
type Outcome struct {
	Row int
	Point
	City                 uint32
	Filled, HasStep      bool
	Step                 Step
	From                 Point
	Stuck, Gap, Teleport bool
}

// Runs yields the kept fixes of the last track in runs, each with the filled fix that follows it. The last has none.
func (c *Cleaner) Runs(yield func(Run, *Filled) bool) {
	lo := c.Kept.Lo
	for i := range c.Filled {
		n, _ := slices.BinarySearch(c.Rows[lo:c.Kept.Hi], int32(c.Filled[i].Row))
		if !yield(Run{lo, lo + n}, &c.Filled[i]) {
			return
		}
		lo += n
	}
	yield(Run{lo, c.Kept.Hi}, nil)
}

// Fixes yields the kept and filled fixes of the last track, in order. Each holds until the next.
func (c *Cleaner) Fixes(yield func(*Outcome) bool) {
	fix := &c.outcome
	for kept, filled := range c.Runs {
		for i := kept.Lo; i < kept.Hi; i++ {
			if *fix = (Outcome{Row: int(c.Rows[i]), Point: c.Point(i), City: c.Tags[i], HasStep: i > 0}); fix.HasStep {
				fix.Step, fix.From = c.Step(i), c.Point(i-1)
				fix.Stuck, fix.Gap, fix.Teleport = c.Judge(i)
			}
			if !yield(fix) {
				return
			}
		}
		if filled != nil {
			if *fix = (Outcome{Row: filled.Row, Point: filled.Point, City: filled.City, Filled: true}); !yield(fix) {
				return
			}
		}
	}
}
