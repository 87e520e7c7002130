package oracle

import (
	"cmp"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A span is the steps from one fix to another.
type span struct{ from, to int }

func (r Rules) radius() float64 { return cmp.Or(r.StopRadius, 100) / 1000 }

func (r Rules) duration() time.Duration { return cmp.Or(r.StopDuration, 5*time.Minute) }

// cellOf numbers the cells of a grid of time.
func cellOf(fix geo.Fix, cell time.Duration) int64 {
	const longAgo = 1 << 20 // cells, so that times before 1970 round down too
	return (fix.Time.UnixMicro() + longAgo*cell.Microseconds()) / cell.Microseconds()
}

// firstInCells returns the first of some fixes in each cell of a grid.
func firstInCells(fixes []geo.Fix, cell time.Duration) []geo.Fix {
	return slices.CompactFunc(slices.Clone(fixes), func(a, b geo.Fix) bool { return cellOf(a, cell) == cellOf(b, cell) })
}

// outlasts reports whether the step into fix i is so many times as long as most of the five before it.
func outlasts(fixes []geo.Fix, i int, times time.Duration) bool {
	shorter := 0
	for k := max(i-5, 1); k < i; k++ {
		if times*fixes[k].Time.Sub(fixes[k-1].Time) <= fixes[i].Time.Sub(fixes[i-1].Time) {
			shorter++
		}
	}
	return 2*shorter > min(i-1, 5)
}

func (r Rules) marks(beats []geo.Fix) []geo.Fix {
	cell := (r.duration()/60 + time.Second - 1).Truncate(time.Second)
	marks, last := firstInCells(beats, cell), beats[len(beats)-1]
	if !marks[len(marks)-1].Time.Equal(last.Time) {
		marks = append(marks, last)
	}
	return marks
}

// slept reports whether the step into mark i is a sleep: by the steps before it, and by the one after it.
func (r Rules) slept(marks []geo.Fix, i int) (byBefore, byAfter bool) {
	step, before := r.step(marks[i-1], marks[i]), r.step(marks[max(i-2, 0)], marks[i-1])
	nowhere := step.Duration >= r.duration() && (step.Km <= 3*r.radius() || step.speed() < 3 && step.Km <= 10*r.radius())
	wasAsleep := before.Duration >= r.duration() && before.Km <= r.radius()
	wakes := i+1 < len(marks) && 4*marks[i+1].Time.Sub(marks[i].Time) <= step.Duration
	return nowhere && outlasts(marks, i, 4), nowhere && wasAsleep && wakes
}

// stayEnd returns the mark that the stay from mark i ends in, or i if there is none.
func (r Rules) stayEnd(marks []geo.Fix, i int) int {
	near, strays, inRow := 1, 0, 0
	for k := i + 1; k < len(marks); k++ {
		step, away, elapsed := r.step(marks[k-1], marks[k]), Km(marks[i], marks[k]), marks[k].Time.Sub(marks[i].Time)
		if byBefore, byAfter := r.slept(marks, k); inRow == 0 && (byBefore || byAfter && away > r.radius()) {
			return k
		}
		if away <= r.radius() {
			near, inRow = near+1, 0
			if elapsed >= r.duration() && near > strays {
				return k
			} else if elapsed >= r.duration() {
				return i
			}
			continue
		}
		strays, inRow = strays+1, inRow+1
		travels := inRow == 1 && step.Km <= r.radius()/2 || inRow == 3 && step.Km > r.radius() ||
			inRow > 1 && step.Duration >= time.Minute && away > 3*r.radius()
		if inRow > 3 || travels || away > 5*r.radius() || elapsed >= r.duration()*3/2 {
			return i
		}
	}
	return i
}

// stops applies rule 6.
func (r Rules) stops(marks []geo.Fix) (stops []span) {
	for i := range marks {
		switch end, last := r.stayEnd(marks, i), len(stops)-1; {
		case end == i:
		case last >= 0 && i <= stops[last].to:
			stops[last].to = max(stops[last].to, end)
		default:
			stops = append(stops, span{i, end})
		}
	}
	return stops
}

// place returns the median of five marks, spread evenly.
func place(marks []geo.Fix) geo.Fix {
	var lats, lons []float64
	for _, tenths := range []int{1, 3, 5, 7, 9} {
		mark := marks[len(marks)*tenths/10]
		lats, lons = append(lats, mark.Lat), append(lons, mark.Lon)
	}
	slices.Sort(lats)
	slices.Sort(lons)
	return geo.Fix{Lat: lats[2], Lon: lons[2]}
}

// way returns where a vehicle stood, and the kilometres to there, given the marks from a stop's edge inwards.
func (r Rules) way(marks []geo.Fix, atTrackEnd bool) (stood geo.Fix, km float64) {
	stood, bend := place(marks), place(marks[:(len(marks)+1)/2])
	km = Km(marks[0], stood)
	if first, second := Km(marks[0], bend), Km(bend, stood); min(first, second) >= 0.025 && first <= r.radius() {
		km = first + second
	}
	if atTrackEnd && km <= r.radius() {
		return stood, 0
	}
	return stood, km
}

// ways returns the kilometres into a stop, within it, and out of it.
func (r Rules) ways(marks []geo.Fix, stop span) (in, shift, out float64) {
	var first, last []geo.Fix
	for _, mark := range marks[stop.from : stop.to+1] {
		if mark.Time.Sub(marks[stop.from].Time) <= r.duration() {
			first = append(first, mark)
		}
	}
	for _, mark := range slices.Backward(marks[stop.from : stop.to+1]) {
		last = append(last, mark)
		if marks[stop.to].Time.Sub(mark.Time) >= r.duration() {
			break
		}
	}
	arrival, in := r.way(first, stop.from == 0)
	departure, out := r.way(last, stop.to == len(marks)-1)
	if shift = Km(arrival, departure); shift < 0.025 {
		shift = 0
	}
	return in, shift, out
}
