package track

import (
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/simd"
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
		s.Min = Point{Lat: min(s.Min.Lat, o.Min.Lat), Lon: min(s.Min.Lon, o.Min.Lon)}
		s.Max = Point{Lat: max(s.Max.Lat, o.Max.Lat), Lon: max(s.Max.Lon, o.Max.Lon)}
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
	s.sums, c.unusual = s.sums[:0], 0
	if len(s.slots) < len(c.Cities) {
		s.slots = slices.Grow(s.slots[:0], len(c.Cities))[:len(c.Cities)]
	}
	for lo := c.Kept.Lo; lo < c.Kept.Hi; {
		city := c.Tags[lo]
		if s.slots[city] == 0 {
			s.sums = append(s.sums, CitySums{city, Sums{Min: c.Point(lo), Max: c.Point(lo)}})
			s.slots[city] = len(s.sums)
		}
		hi := lo + 1
		for cities := c.Tags[:c.Kept.Hi]; hi < len(cities) && cities[hi] == city; {
			hi++
		}
		c.addRun(&s.sums[s.slots[city]-1].Sums, lo, hi)
		lo = hi
	}
	for _, stop := range c.stops {
		for i := stop.Lo + 1; i <= stop.Hi; i++ {
			switch sums, step := &s.sums[s.slots[c.Tags[i]]-1], c.Step(i); {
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

// addRun adds the fixes from lo up to hi, which are of one city.
func (c *Cleaner) addRun(sums *Sums, lo, hi int) {
	south, north := simd.Range(c.Lats[lo:hi])
	west, east := simd.Range(c.Lons[lo:hi])
	sums.Min, sums.Max = Point{Lat: min(sums.Min.Lat, south), Lon: min(sums.Min.Lon, west)}, Point{Lat: max(sums.Max.Lat, north), Lon: max(sums.Max.Lon, east)}
	sums.Fixes += int64(hi - lo)
	for i := max(lo, 1); i < hi; i++ {
		if c.unusual < i {
			c.unusual = c.nextUnusual(i)
		}
		const neverOverflow = 1 << 16 // steps
		if end := min(c.unusual, hi, i+neverOverflow); i < end {
			var length, stuck int64
			for _, micrometres := range c.lengths[i:end] {
				length, stuck = length+micrometres, stuck+count(c.Stuck(Step{Micrometres: micrometres}))
			}
			sums.Timed, sums.Stuck, i = sums.Timed.add(Step{length, c.Times[end-1] - c.Times[i-1]}), sums.Stuck+stuck, end-1
			continue
		}
		step := c.Step(i)
		stuck, gap, teleport := c.Judge(step)
		if sums.Stuck, sums.Teleports = sums.Stuck+count(stuck), sums.Teleports+count(teleport); gap {
			sums.Gaps = sums.Gaps.add(step)
		} else if !teleport {
			sums.Timed = sums.Timed.add(step)
		}
	}
}

// count compiles to no branch, which matters when the condition is a toss-up.
func count(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
