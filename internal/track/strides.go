package track

import "iter"

// This file is rule 7.

const (
	shortestStride = 25 * metre
	// Strides start afresh on this grid, so that a time slice need look back no further to agree with the whole track.
	strideCell   = 2 * minute
	shortestHalt = 20 * second

	// SparseStep is the longest step whose straight line is near the way that was driven.
	SparseStep = minute
)

// A Kind is a set of facts about a stride.
type Kind uint8

const (
	gap Kind = 1 << iota
	teleport
	stopped
	halted
	startsHalt
	sparse
	several // in one, to save time: steps of one city that are each a stride with nothing else to say of it

	notUnderWay = gap | teleport | stopped
)

// A stride is a piece of the distance that counts. It is charged to the city, hour and time slice of the fix that it ends in.
type stride struct {
	from, to int32 // beats
	kind     Kind
	Step
	drift int64 // what the steps between its beats are longer by
}

// A StopEnd is the arrival or the departure of a stop whose other end is in another part of the track.
type StopEnd struct {
	Time int64
	Point
	Departs bool
	City    string // of a departure
}

// motion is what Measure makes of the kept fixes.
type motion struct {
	StopEnds []StopEnd

	marks    sample
	finder   stayFinder
	stops    []stop
	strides  []stride
	measured Run // the beats that the part's own strides end in
	first    int // of its own strides
	broken   int // the first of the breaks that has no stride yet
}

// A stop has its steps as marks, as beats and as kept fixes.
type stop struct{ marks, beats, fixes span }

// Measure applies rules 6 and 7 to what was last cleaned.
func (c *Cleaner) Measure() {
	c.findStops(true)
	c.findStrides(c.beatsOf(c.Kept))
}

// beatsOf returns the beats among some kept fixes.
func (c *Cleaner) beatsOf(fixes Run) Run {
	if !c.beats.thinned() {
		return fixes
	}
	firstFrom := func(i int) int {
		if i == c.len() {
			return c.beats.len()
		}
		return c.beats.firstFrom(c.Times[i])
	}
	return Run{firstFrom(fixes.Lo), firstFrom(fixes.Hi)}
}

// findStops takes the last beat for a mark if the track ends with it.
func (c *Cleaner) findStops(ended bool) {
	c.stops = c.stops[:0]
	c.marks.Path = c.beats.Path
	if n := c.len(); ended && (n == 0 || c.Times[n-1]-c.Times[0] < c.StopDuration) {
		return
	}
	if c.dense {
		c.marks.take(c.beats.Path, c.markCell(), ended)
	}
	c.finder.Rules, c.finder.Path = &c.Rules, c.marks.Path
	for marks, found := c.finder.next(0); found; marks, found = c.finder.next(marks.Hi + 1) {
		beats := span{c.marks.inWhole(marks.Lo), c.marks.inWhole(marks.Hi)}
		c.stops = append(c.stops, stop{marks, beats, span{c.beats.inWhole(beats.Lo), c.beats.inWhole(beats.Hi)}})
	}
}

func (c *Cleaner) findStrides(own Run) {
	c.strides, c.StopEnds = c.strides[:0], c.StopEnds[:0]
	c.measured, c.broken = own, 0
	at := 0
	for i := range c.stops {
		c.travel(span{at, c.stops[i].beats.Lo})
		c.stand(&c.stops[i])
		at = c.stops[i].beats.Hi
	}
	c.travel(span{at, c.beats.len() - 1})

	for len(c.strides) > 0 && int(c.strides[len(c.strides)-1].to) >= own.Hi {
		c.strides = c.strides[:len(c.strides)-1]
	}
	c.first = 0
	for c.first < len(c.strides) && int(c.strides[c.first].to) < own.Lo {
		c.first++
	}
}

// nextBreak returns the first break among some steps. If there is none, its place is just after them.
func (c *Cleaner) nextBreak(steps span) pathBreak {
	for c.broken < len(c.breaks) && c.breaks[c.broken].at <= steps.Lo {
		c.broken++
	}
	if c.broken < len(c.breaks) && c.breaks[c.broken].at <= steps.Hi {
		return c.breaks[c.broken]
	}
	return pathBreak{at: steps.Hi + 1}
}

// travel adds the strides between two stops.
func (c *Cleaner) travel(steps span) {
	for steps.Lo < steps.Hi {
		next := c.nextBreak(steps)
		c.drive(span{steps.Lo, next.at - 1})
		if next.kind == gap {
			c.strides = append(c.strides, stride{int32(next.at - 1), int32(next.at), gap, c.beats.Step(next.at), 0})
		}
		steps.Lo = next.at
	}
}

// drive adds the strides of steps that have no stop or break among them.
func (c *Cleaner) drive(steps span) {
	p, wasHalted := c.beats.Path, false
	for from := steps.Lo; from < steps.Hi; {
		c.strides = append(c.strides, stride{})
		s := &c.strides[len(c.strides)-1]
		switch own := c.measured; {
		case !standsAlone(p.Step(from + 1)):
			c.strideFrom(s, p, from, steps.Hi)
		case from < own.Lo-1: // Several in one must all be the part's own, or none.
			p.severalFrom(s, from, min(steps.Hi, own.Lo-1))
		default:
			p.severalFrom(s, from, min(steps.Hi, max(own.Hi-1, from+1)))
		}
		isHalted := s.kind&halted != 0
		s.kind |= Kind(count(isHalted)&^count(wasHalted)) * startsHalt
		from, wasHalted = int(s.to), isHalted
	}
}

// standsAlone reports a step that is a stride by itself, and too brief to be halted or sparse. Most steps under way are.
// The bound on its length keeps any number of them from overflowing.
func standsAlone(s Step) bool {
	return uint64(s.Micrometres-shortestStride) < 1<<32 && s.Micros < shortestHalt
}

// severalFrom sets s to the steps that stand alone from one beat on, as far as the last.
func (p *Path) severalFrom(s *stride, from, last int) {
	times, lengths, cities := p.Times[:last+1], p.lengths[:last+1], p.Tags[:last+1]
	to := from + 1
	length, city := lengths[to], cities[to]
	for to+1 < len(times) && standsAlone(Step{lengths[to+1], times[to+1] - times[to]}) && cities[to+1] == city {
		to++
		length += lengths[to]
	}
	s.from, s.to, s.kind = int32(from), int32(to), several
	s.Micrometres, s.Micros = length, times[to]-times[from]
}

// strideFrom sets s to the stride to the first beat that is far enough, or in the next cell of the grid, or else the last.
func (r *Rules) strideFrom(s *stride, p *Path, from, last int) {
	times, lengths := p.Times[:last+1], p.lengths[:last+1]
	end := cellEnd(times[from], strideCell)
	var steps, before, length int64 // of all the steps, of those before the last, and of the straight way
	to := from
	for {
		to++
		steps, before = steps+lengths[to], steps
		forced := to == last || times[to] >= end
		if steps < shortestStride && !forced {
			continue
		}
		length = steps
		if before > 0 {
			length = min(p.between(from, to).Micrometres, steps) // which rounding could make it exceed
		}
		if length >= shortestStride || forced {
			break
		}
	}
	s.from, s.to, s.drift = int32(from), int32(to), steps-length
	s.Micrometres, s.Micros = length, times[to]-times[from]

	waited := Step{before, times[to-1] - times[from]} // If its steps together are short enough, so is the straight way.
	halts := r.halts(waited) | r.halts(s.Step)
	if halts < count(waited.Micros >= shortestHalt) {
		halts = r.halts(p.between(from, to-1))
	}
	s.kind = Kind(halts)*halted | Kind(count(times[to]-times[to-1] > SparseStep))*sparse
}

// eachOf yields the strides that s stands for.
func (c *Cleaner) eachOf(s *stride) iter.Seq[stride] {
	return func(yield func(stride) bool) {
		if s.kind != several {
			yield(*s)
			return
		}
		for to := s.from + 1; to <= s.to && yield(c.lone(int(to))); {
			to++
		}
	}
}

// lone returns the stride of a step that stands alone.
func (c *Cleaner) lone(to int) stride {
	return stride{from: int32(to - 1), to: int32(to), Step: c.beats.Step(to)}
}

// halts returns 1 for a way that is a halt and else 0, without a branch to mispredict.
func (r *Rules) halts(s Step) int64 {
	return count(s.Micros >= shortestHalt) & (count(s.crawls()) | count(r.Stuck(s)))
}

// stand adds the strides of a stop. Its steps count as time and as drift, and only the ways in and out as distance.
func (c *Cleaner) stand(s *stop) {
	marks, own := c.marks.Path, c.measured
	begins, ends := own.has(s.beats.Lo+1), own.has(s.beats.Hi)
	var arrival Point
	if begins {
		var length int64
		arrival, length = c.finder.wayIn(s.marks)
		if s.marks.Lo == 0 {
			length = c.beyondRadius(length)
		}
		c.addWay(s.beats.Lo+1, stopped, length)
	}
	c.idle(span{max(s.beats.Lo, own.Lo-1), min(s.beats.Hi, own.Hi-1)})
	if !ends {
		if begins {
			c.StopEnds = append(c.StopEnds, StopEnd{Time: marks.Times[s.marks.Lo], Point: arrival})
		}
		return
	}
	departure, length := c.finder.wayOut(s.marks)
	if begins {
		c.addWay(s.beats.Hi, stopped, c.Shift(arrival, departure))
	} else {
		c.StopEnds = append(c.StopEnds, StopEnd{marks.Times[s.marks.Hi], departure, true, c.Cities[c.beats.Tags[s.beats.Hi]]})
	}
	kind := stopped
	if s.marks.Hi == marks.len()-1 {
		length = c.beyondRadius(length)
	}
	if marks.Step(s.marks.Hi).Micros >= c.StopDuration {
		kind |= gap
	}
	c.addWay(s.beats.Hi, kind, length)
}

// Shift returns the distance that counts between where a vehicle stood at the start of a stop and at its end.
func (r *Rules) Shift(arrival, departure Point) int64 {
	if length := arrival.MicrometresTo(departure); length >= shortestStride {
		return length
	}
	return 0
}

// beyondRadius returns a length, or 0 if drift could explain it.
func (r *Rules) beyondRadius(length int64) int64 {
	if length <= r.StopRadius {
		return 0
	}
	return length
}

// addWay makes some of a stop's drift count as distance.
func (c *Cleaner) addWay(beat int, kind Kind, length int64) {
	if length > 0 {
		c.strides = append(c.strides, stride{int32(beat), int32(beat), kind, Step{Micrometres: length}, -length})
	}
}

// idle adds some steps of a stop, in one stride for as long as they have one city and no break.
func (c *Cleaner) idle(steps span) {
	beats := &c.beats
	for steps.Lo < steps.Hi {
		next := c.nextBreak(steps)
		to, kind := steps.Lo+1, stopped|next.kind
		drift := beats.lengths[to]
		if to < next.at {
			kind = stopped
			for city := beats.Tags[to]; to+1 < next.at && beats.Tags[to+1] == city; to++ {
				drift += beats.lengths[to+1]
			}
		}
		if kind&teleport == 0 {
			c.strides = append(c.strides, stride{int32(steps.Lo), int32(to), kind, Step{Micros: beats.Times[to] - beats.Times[steps.Lo]}, drift})
		}
		steps.Lo = to
	}
}
