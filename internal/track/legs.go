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
	Timed      Step // all but gaps and teleports
	TopSpeed   float64
	Lats, Lons int64 // the sums over the ends of a stop's steps, in legUnits
	Western    int64 // how many of those have a negative longitude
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

// AppendLegs appends the stops and trips of the last track, in order.
func (c *Cleaner) AppendLegs(legs []Leg) []Leg {
	for steps, stopped := range c.stretches {
		for i := steps.Lo + 1; i <= steps.Hi; i++ {
			leg := Leg{Stop: stopped, From: Fix{Time: c.Times[i-1], Point: c.Point(i - 1)}, City: c.Cities[c.Tags[i]]}
			first := i
			i = c.extend(&leg, i, steps.Hi)
			if leg.Steps = int64(i - first); leg.Steps > 0 {
				leg.To = Fix{Time: c.Times[i-1], Point: c.Point(i - 1)}
				legs = append(legs, leg)
			}
		}
	}
	return legs
}

// extend adds the steps that end in the fixes from i to last. It returns the first that it did not: a gap ends a trip.
func (c *Cleaner) extend(leg *Leg, i, last int) int {
	rules, timed, top := c.Rules, Step{}, 0.0
	for ; i <= last; i++ {
		step := c.Step(i)
		if leg.Stop {
			leg.count(c.Point(i))
		}
		if rules.TooFast(step) {
			continue
		}
		if !rules.Gap(step) {
			timed, top = timed.add(step), max(top, step.Speed())
		} else if !leg.Stop {
			break
		}
	}
	leg.Timed, leg.TopSpeed = timed, top
	return i
}

// JoinLegs puts one track's parts of legs together, in place.
func JoinLegs(parts []Leg) []Leg {
	slices.SortFunc(parts, func(a, b Leg) int { return cmp.Compare(a.From.Time, b.From.Time) })
	whole := parts[:min(len(parts), 1)]
	for _, part := range parts[len(whole):] {
		l := &whole[len(whole)-1]
		if l.Stop != part.Stop || l.To.Time != part.From.Time {
			whole = append(whole, part)
			continue
		}
		l.To, l.Steps, l.Timed, l.TopSpeed = part.To, l.Steps+part.Steps, l.Timed.add(part.Timed), max(l.TopSpeed, part.TopSpeed)
		l.Lats, l.Lons, l.Western = l.Lats+part.Lats, l.Lons+part.Lons, l.Western+part.Western
	}
	return whole
}
