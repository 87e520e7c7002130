package track

import (
	"math"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// Sums are what one (city, id) adds up to. They are whole numbers and extremes, so any order of adding gives the same
// bits. The zero value is the sum of nothing.
type Sums struct {
	Fixes, Halts, Teleports int64
	Moving, Stopped, Gaps   Step  // A gap is in Gaps, even during a stop.
	StoppedGaps             int64 // the microseconds of Gaps that are in stops
	Drift, Sparse           int64 // micrometres: those left out, and those of Moving that are in long steps
	MovingSteps             int64 // between beats
	Box                     Box   // around the fixes, if there are any
}

// Add adds o to s.
func (s *Sums) Add(o *Sums) {
	if o.Fixes > 0 {
		s.addFixes(o.Fixes, &o.Box)
	}
	s.Halts += o.Halts
	s.Teleports += o.Teleports
	s.Moving = s.Moving.add(o.Moving)
	s.Stopped = s.Stopped.add(o.Stopped)
	s.Gaps = s.Gaps.add(o.Gaps)
	s.StoppedGaps += o.StoppedGaps
	s.Drift += o.Drift
	s.Sparse += o.Sparse
	s.MovingSteps += o.MovingSteps
}

func (s *Sums) addFixes(fixes int64, box *Box) {
	if s.Fixes == 0 {
		s.Box = *box
	} else {
		s.Box.include(box)
	}
	s.Fixes += fixes
}

// AddShift makes some of a stop's drift count as distance.
func (s *Sums) AddShift(micrometres int64) {
	s.Stopped = s.Stopped.add(Step{Micrometres: micrometres})
	s.Drift -= micrometres
}

// add sticks at the largest length, which Overflowed reports.
func (s Step) add(o Step) Step {
	length := s.Micrometres + o.Micrometres
	if length < 0 {
		length = math.MaxInt64
	}
	return Step{length, s.Micros + o.Micros}
}

// Total returns the distance that counts, and the time of all steps but teleports.
func (s *Sums) Total() Step { return s.Moving.add(s.Stopped).add(s.Gaps) }

// Overflowed reports a sum of more than nine thousand million kilometres.
func (s Step) Overflowed() bool { return s.Micrometres == math.MaxInt64 }

// AverageSpeed returns km/h outside gaps, or over the gaps if there is nothing else. It is NaN if there is no step at all.
func (s *Sums) AverageSpeed() float64 {
	if observed := s.Moving.add(s.Stopped); observed.Micros > 0 {
		return observed.Speed()
	}
	if s.Gaps.Micros == 0 {
		return math.NaN()
	}
	return s.Gaps.Speed()
}

// A Box holds the extremes of some positions.
type Box struct {
	South, North, West, East float64
	// The longitudes that are nearest to 0 on its western and on its eastern side, or else -180 and 180.
	InnerWest, InnerEast float64
}

// set makes the box that of some positions. Boxes go by pointer, since copying one just after it is written stalls.
func (b *Box) set(lats, lons []float64) {
	b.South, b.North = simd.Range(lats)
	b.West, b.East = simd.Range(lons)
	b.InnerWest, b.InnerEast = -180, 180
	switch {
	case b.East < 0:
		b.InnerWest = b.East
	case b.West >= 0:
		b.InnerEast = b.West
	default:
		for _, lon := range lons {
			if lon < 0 {
				b.InnerWest = max(b.InnerWest, lon)
			} else {
				b.InnerEast = min(b.InnerEast, lon)
			}
		}
	}
}

func (b *Box) include(o *Box) {
	b.South, b.North = min(b.South, o.South), max(b.North, o.North)
	b.West, b.East = min(b.West, o.West), max(b.East, o.East)
	b.InnerWest, b.InnerEast = max(b.InnerWest, o.InnerWest), min(b.InnerEast, o.InnerEast)
}

// Corners returns opposite corners of the box, which lies across the date line if that makes it narrower.
func (b *Box) Corners() (southWest, northEast Point) {
	if b.West < 0 && b.East >= 0 && 360+b.InnerWest-b.InnerEast < b.East-b.West {
		return Point{Lat: b.South, Lon: b.InnerEast}, Point{Lat: b.North, Lon: b.InnerWest}
	}
	return Point{Lat: b.South, Lon: b.West}, Point{Lat: b.North, Lon: b.East}
}

// CitySums are the sums of one city of a track.
type CitySums struct {
	City uint32
	Sums
}

// Total returns the Total of all of a track's cities.
func Total(cities []CitySums) (total Step) {
	for i := range cities {
		total = total.add(cities[i].Total())
	}
	return total
}

// A Summer adds up one measured track after another, in memory that it reuses.
type Summer struct {
	sums  []CitySums
	slots []int // by city: 1 + an index into sums
}

// Sum applies rule 8 to what c last measured. The result holds until the next call.
func (s *Summer) Sum(c *Cleaner) []CitySums {
	for _, old := range s.sums {
		s.slots[old.City] = 0
	}
	s.sums = s.sums[:0]
	if len(s.slots) < len(c.Cities) {
		s.slots = scratch.Zeros(s.slots, len(c.Cities))
	}
	var box Box
	for lo := c.Kept.Lo; lo < c.Kept.Hi; {
		hi := lo + simd.Alike(c.Tags[lo:c.Kept.Hi])
		box.set(c.Lats[lo:hi], c.Lons[lo:hi])
		s.of(c.Tags[lo]).addFixes(int64(hi-lo), &box)
		lo = hi
	}
	for _, i := range c.teleports {
		s.of(c.Tags[i]).Teleports++
	}
	if c.beats.thinned() {
		s.addDriftWithinBeats(c)
	}
	for strides := c.strides[c.first:]; len(strides) > 0; {
		city := c.beats.Tags[strides[0].to]
		strides = s.of(city).addStrides(strides, c.beats.Tags, city)
	}
	return s.sums
}

func (s *Summer) of(city uint32) *Sums {
	if s.slots[city] == 0 {
		s.sums = append(s.sums, CitySums{City: city})
		s.slots[city] = len(s.sums)
	}
	return &s.sums[s.slots[city]-1].Sums
}

// addDriftWithinBeats adds what the steps between fixes are longer by than those between beats.
func (s *Summer) addDriftWithinBeats(c *Cleaner) {
	for i := max(c.Kept.Lo, 1); i < c.Kept.Hi; i++ {
		if step := c.Step(i); !c.TooFast(step) {
			s.of(c.Tags[i]).Drift += step.Micrometres
		}
	}
	own := c.beatsOf(c.Kept)
	for i := max(own.Lo, 1); i < own.Hi; i++ {
		if step := c.beats.Step(i); !c.TooFast(step) {
			s.of(c.beats.Tags[i]).Drift -= step.Micrometres
		}
	}
}

// addStrides adds strides for as long as they end in one city, and returns the rest.
func (s *Sums) addStrides(strides []stride, cities []uint32, city uint32) []stride {
	moving, steps, drift, halts := s.Moving, s.MovingSteps, s.Drift, s.Halts
	i := 0
	for ; i < len(strides) && cities[strides[i].to] == city; i++ {
		stride := &strides[i]
		drift += stride.drift
		halts += count(stride.kind&startsHalt != 0)
		if stride.kind&notUnderWay == 0 {
			moving = moving.add(stride.Step)
			steps += int64(stride.to - stride.from)
		}
		if stride.kind&(notUnderWay|sparse) != 0 {
			s.addUnusual(stride)
		}
	}
	s.Moving, s.MovingSteps, s.Drift, s.Halts = moving, steps, drift, halts
	return strides[i:]
}

func (s *Sums) addUnusual(stride *stride) {
	switch stride.kind & notUnderWay {
	case gap | stopped:
		s.StoppedGaps += stride.Micros
		fallthrough
	case gap:
		s.Gaps = s.Gaps.add(stride.Step)
	case stopped:
		s.Stopped = s.Stopped.add(stride.Step)
	default:
		s.Sparse += stride.Micrometres
	}
}

// count compiles to no branch, which matters when the condition is a toss-up.
func count(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
