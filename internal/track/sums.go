package track

import (
	"math"
	"slices"
)

// Sums are what one (city, id) adds up to. They are whole numbers and extremes, so any order of adding gives the same
// bits. The zero value is the sum of nothing.
type Sums struct {
	Fixes, Stuck, Teleports int64
	Timed, Gaps             Step  // all steps but teleports
	Min, Max                Point // the corners of the box around the fixes
	Stopped                 Step  // the part of Timed that is in stops
	StoppedGaps             int64 // the microseconds of Gaps that are
}

// Add adds o to s.
func (s *Sums) Add(o *Sums) {
	switch {
	case s.Fixes == 0:
		*s = *o
	case o.Fixes > 0:
		s.Fixes, s.Stuck, s.Teleports = s.Fixes+o.Fixes, s.Stuck+o.Stuck, s.Teleports+o.Teleports
		s.Timed, s.Gaps = s.Timed.add(o.Timed), s.Gaps.add(o.Gaps)
		s.Stopped, s.StoppedGaps = s.Stopped.add(o.Stopped), s.StoppedGaps+o.StoppedGaps
		s.Min = Point{min(s.Min.Lat, o.Min.Lat), min(s.Min.Lon, o.Min.Lon)}
		s.Max = Point{max(s.Max.Lat, o.Max.Lat), max(s.Max.Lon, o.Max.Lon)}
	}
}

// add sticks at the largest length, which Overflowed reports.
func (s Step) add(o Step) Step {
	length := s.Micrometres + o.Micrometres
	if length < 0 {
		length = math.MaxInt64
	}
	return Step{length, s.Micros + o.Micros}
}

// Total returns the sum of all steps but teleports.
func (s *Sums) Total() Step { return s.Timed.add(s.Gaps) }

// Overflowed reports a total of more than nine thousand million kilometres.
func (s *Sums) Overflowed() bool { return s.Total().Micrometres == math.MaxInt64 }

// AverageSpeed returns km/h over the steps that are not gaps, or over the gaps if there is nothing else.
func (s *Sums) AverageSpeed() (speed float64, known bool) {
	switch {
	case s.Timed.Micros > 0:
		return s.Timed.Speed(), true
	case s.Gaps.Micros > 0:
		return s.Gaps.Speed(), true
	}
	return 0, false
}

// Moving returns the sum of the steps that are not gaps, teleports or in stops.
func (s *Sums) Moving() Step {
	return Step{s.Timed.Micrometres - s.Stopped.Micrometres, s.Timed.Micros - s.Stopped.Micros}
}

// CitySums are the sums of one city of a track.
type CitySums struct {
	City uint32
	Sums
}

// A Summer adds up one cleaned track after another, in memory that it reuses.
type Summer struct {
	sums  []CitySums
	slots []int // by city: 1 + an index into sums
}

// Sum applies rule 6 to what c last cleaned. The result holds until the next call.
func (s *Summer) Sum(c *Cleaner) []CitySums {
	for _, old := range s.sums {
		s.slots[old.City] = 0
	}
	s.sums = s.sums[:0]
	if len(s.slots) < len(c.Cities) {
		s.slots = slices.Grow(s.slots[:0], len(c.Cities))[:len(c.Cities)]
	}
	for lo := c.Kept.Lo; lo < c.Kept.Hi; {
		city := c.City[lo]
		if s.slots[city] == 0 {
			s.sums = append(s.sums, CitySums{city, Sums{Min: c.Point(lo), Max: c.Point(lo)}})
			s.slots[city] = len(s.sums)
		}
		lo = c.addRun(&s.sums[s.slots[city]-1].Sums, lo)
	}
	for _, stop := range c.stops {
		for i := stop.Lo + 1; i <= stop.Hi; i++ {
			switch sums, step := &s.sums[s.slots[c.City[i]]-1], c.Step(i); {
			case c.TooFast(step):
			case c.Gap(step):
				sums.StoppedGaps += step.Micros
			default:
				sums.Stopped = sums.Stopped.add(step)
			}
		}
	}
	return s.sums
}

// addRun adds the fixes from lo for as long as the city stays the same, and returns where it stopped.
func (c *Cleaner) addRun(sums *Sums, lo int) int {
	cities := c.City[:c.Kept.Hi]
	times, lats, lons, lengths := c.Times[:len(cities)], c.Lats[:len(cities)], c.Lons[:len(cities)], c.lengths[:len(cities)]
	low, high, timed, stuck := sums.Min, sums.Max, sums.Timed, sums.Stuck
	i := lo
	for city := cities[lo]; i < len(cities) && cities[i] == city; i++ {
		low, high = Point{min(low.Lat, lats[i]), min(low.Lon, lons[i])}, Point{max(high.Lat, lats[i]), max(high.Lon, lons[i])}
		if i == 0 {
			continue
		}
		step := Step{lengths[i], times[i] - times[i-1]}
		switch {
		case c.TooFast(step):
			sums.Teleports++
			continue
		case c.Gap(step):
			sums.Gaps = sums.Gaps.add(step)
		default:
			timed = timed.add(step)
		}
		stuck += count(c.Stuck(step))
	}
	sums.Min, sums.Max, sums.Timed, sums.Stuck = low, high, timed, stuck
	sums.Fixes += int64(i - lo)
	return i
}

// count compiles to no branch, which matters when the condition is a toss-up.
func count(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
