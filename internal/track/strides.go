package track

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

	notUnderWay = gap | teleport | stopped
)

// A stride is a piece of the distance that counts. It is charged to the city, hour and time slice of the fix that it ends in.
type stride struct {
	from, to int32 // kept fixes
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
	c.marks.take(c.beats.Path, c.markCell(), ended)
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
	for i := 0; c.beats.thinned() && i < len(c.strides); i++ {
		s := &c.strides[i]
		s.from, s.to = c.beats.Rows[s.from], c.beats.Rows[s.to]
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
	p, strides, wasHalted := c.beats.Path, c.strides, false
	times, lengths := p.Times[:steps.Hi+1], p.lengths[:steps.Hi+1]
	for from := steps.Lo; from < steps.Hi; {
		to := from + 1
		step := Step{lengths[to], times[to] - times[from]}
		if step.Micrometres >= shortestStride && step.Micros < shortestHalt { // which spares most steps the rest
			strides = append(strides, stride{int32(from), int32(to), 0, step, 0})
			from, wasHalted = to, false
			continue
		}
		s := c.strideFrom(p, from, steps.Hi)
		if s.kind&halted != 0 && !wasHalted {
			s.kind |= startsHalt
		}
		strides = append(strides, s)
		from, wasHalted = int(s.to), s.kind&halted != 0
	}
	c.strides = strides
}

// strideFrom returns the stride to the first beat that is far enough, or in the next cell of the grid, or else the last.
func (r *Rules) strideFrom(p *Path, from, last int) stride {
	to := from + 1
	steps := p.lengths[to]
	length, before := steps, int64(0) // Until they are measured, these are only upper bounds.
	measured, measuredBefore := true, true
	for end := cellEnd(p.Times[from], strideCell); length < shortestStride && to < last && p.Times[to] < end; {
		to++
		steps += p.lengths[to]
		before, measuredBefore = length, measured
		length += p.lengths[to]
		measured = measured && before == 0
		const rounding = 1000
		if !measured && length+rounding >= shortestStride {
			length, measured = p.between(from, to).Micrometres, true
		}
	}
	if !measured {
		length = p.between(from, to).Micrometres
	}
	length = min(length, steps) // which rounding could make it exceed
	s := stride{int32(from), int32(to), 0, Step{length, p.Times[to] - p.Times[from]}, steps - length}

	waited := Step{before, p.Times[to-1] - p.Times[from]}
	if !measuredBefore && waited.Micros >= shortestHalt && !r.halts(waited) {
		waited = p.between(from, to-1)
	}
	if r.halts(waited) || r.halts(s.Step) {
		s.kind |= halted
	}
	if p.Step(to).Micros > SparseStep {
		s.kind |= sparse
	}
	return s
}

func (r *Rules) halts(s Step) bool { return s.Micros >= shortestHalt && (s.crawls() || r.Stuck(s)) }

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
		c.StopEnds = append(c.StopEnds, StopEnd{marks.Times[s.marks.Hi], departure, true, c.Cities[c.Tags[s.fixes.Hi]]})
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
			for city := c.Tags[beats.inWhole(to)]; to+1 < next.at && c.Tags[beats.inWhole(to+1)] == city; to++ {
				drift += beats.lengths[to+1]
			}
		}
		if kind&teleport == 0 {
			c.strides = append(c.strides, stride{int32(steps.Lo), int32(to), kind, Step{Micros: beats.Times[to] - beats.Times[steps.Lo]}, drift})
		}
		steps.Lo = to
	}
}
