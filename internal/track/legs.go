package track

import (
	"cmp"
	"math"
	"slices"
)

// A Leg is a stop or a trip, or the part of one that is in a time slice. Its sums are whole numbers, so that parts add up
// to the same bits.
type Leg struct {
	Stop       bool
	From, To   Fix    // without cities
	City       string // of the fix that ends the first step
	Steps      int64
	Timed      Step    // the strides but for gaps
	TopSpeed   float64 // the highest that two strides in a row reach
	Lats, Lons int64   // the sums over the ends of a stop's steps, in legUnits
	Western    int64   // how many of those have a negative longitude

	Ends []StopEnd // of a stop that goes on in another time slice
}

const legUnits = 1e7 // in a degree

func (l *Leg) count(p Point) {
	l.Lats, l.Lons, l.Western = l.Lats+int64(math.Round(p.Lat*legUnits)), l.Lons+int64(math.Round(p.Lon*legUnits)), l.Western+count(p.Lon < 0)
}

// Centre returns the mean position of a stop's fixes.
func (l Leg) Centre() Point {
	l.count(l.From.Point)
	if math.Abs(l.From.Lon) > 90 { // it may lie across the date line
		l.Lons += l.Western * 360 * legUnits
	}
	n := float64(l.Steps + 1)
	centre := Point{Lat: float64(l.Lats) / n / legUnits, Lon: float64(l.Lons) / n / legUnits}
	if centre.Lon > 180 {
		centre.Lon -= 360
	}
	return centre
}

// Counts reports whether a whole leg is worth a row: a trip must cover some distance.
func (l *Leg) Counts() bool { return l.Stop || l.Timed.Micrometres > 0 }

// AppendLegs appends the stops and trips of what was last measured, in order.
func (c *Cleaner) AppendLegs(legs []Leg) []Leg {
	next := c.first
	var before stride
	if next > 0 {
		for s := range c.eachOf(&c.strides[next-1]) {
			before = s
		}
	}
	for steps, stop := range c.stretches {
		leg := Leg{Stop: stop, Steps: int64(steps.Hi - steps.Lo), City: c.Cities[c.Tags[steps.Lo+1]]}
		leg.From = Fix{Time: c.Times[steps.Lo], Point: c.Point(steps.Lo)}
		leg.To = Fix{Time: c.Times[steps.Hi], Point: c.Point(steps.Hi)}
		for ; next < len(c.strides) && c.beats.inWhole(int(c.strides[next].to)) <= steps.Hi; next++ {
			if c.strides[next].kind&gap == 0 {
				leg.Timed = leg.Timed.add(c.strides[next].Step)
			}
			for s := range c.eachOf(&c.strides[next]) {
				leg.TopSpeed = max(leg.TopSpeed, heldSpeed(&before, &s))
				before = s
			}
		}
		if stop {
			c.locate(&leg, steps)
		}
		legs = append(legs, leg)
	}
	return legs
}

// heldSpeed returns the lower speed of a stride under way and the one before it, so that one wrong step is never a top speed.
func heldSpeed(before, s *stride) float64 {
	if before.Micros == 0 || before.to != s.from || (before.kind|s.kind)&notUnderWay != 0 {
		return 0
	}
	return min(before.Speed(), s.Speed())
}

// locate adds the positions of a stop's fixes, and the ends that it has without the other.
func (c *Cleaner) locate(leg *Leg, steps span) {
	for i := steps.Lo + 1; i <= steps.Hi; i++ {
		if step := c.Step(i); step.Micros >= c.StopDuration && step.Micrometres > c.StopRadius {
			leg.count(c.Point(i - 1)) // The tracker woke some way off.
		} else {
			leg.count(c.Point(i))
		}
	}
	for _, end := range c.StopEnds {
		if end.Time <= leg.To.Time && end.Time >= leg.From.Time-beat {
			leg.Ends = append(leg.Ends, end)
		}
	}
}

// stretches yields the part's own steps but the gaps outside stops, in runs that are all in a stop or all outside.
func (c *Cleaner) stretches(yield func(steps span, stopped bool) bool) {
	at, last := max(c.Kept.Lo-1, 0), c.Kept.Hi-1
	trips := func(end int) bool {
		for at < end {
			steps := span{at, end}
			if i := slices.Index(c.gaps[at+1:end+1], true); i >= 0 {
				steps.Hi = at + i
			}
			at = min(steps.Hi+1, end)
			if steps.Lo < steps.Hi && !yield(steps, false) {
				return false
			}
		}
		return true
	}
	for _, stop := range c.stops {
		steps := span{max(stop.fixes.Lo, at), min(stop.fixes.Hi, last)}
		if steps.Lo >= steps.Hi {
			continue
		}
		if !trips(steps.Lo) || !yield(steps, true) {
			return
		}
		at = steps.Hi
	}
	trips(last)
}

// JoinLegs puts one track's parts of legs together, in place.
func (r *Rules) JoinLegs(parts []Leg) []Leg {
	slices.SortFunc(parts, func(a, b Leg) int { return cmp.Compare(a.From.Time, b.From.Time) })
	whole := parts[:min(len(parts), 1)]
	for _, part := range parts[len(whole):] {
		l := &whole[len(whole)-1]
		if l.Stop != part.Stop || l.To.Time != part.From.Time {
			whole = append(whole, part)
			continue
		}
		l.To = part.To
		l.Steps += part.Steps
		l.Timed = l.Timed.add(part.Timed)
		l.TopSpeed = max(l.TopSpeed, part.TopSpeed)
		l.Lats += part.Lats
		l.Lons += part.Lons
		l.Western += part.Western
		l.Ends = slices.Concat(l.Ends, part.Ends)
	}
	for i := range whole {
		r.JoinStopEnds(whole[i].Ends, func(_ string, shift int64) { whole[i].Timed.Micrometres += shift })
	}
	return whole
}
