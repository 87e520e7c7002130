package track

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/sphere"
)

// A Path is fixes with positions, in columns.
type Path struct {
	simd.Columns         // whose Rows are indexes into what the path was made from, or -1 for a neighbour's fix
	lengths      []int64 // of the step that ends in each fix
}

// A Run is the fixes of a path from Lo up to Hi.
type Run struct{ Lo, Hi int }

func (r Run) len() int { return r.Hi - r.Lo }

func (r Run) has(i int) bool { return r.Lo <= i && i < r.Hi }

func (p *Path) len() int { return len(p.Rows) }

// Point returns the position of fix i.
func (p *Path) Point(i int) Point { return Point{Lat: p.Lats[i], Lon: p.Lons[i]} }

// Step returns the step that ends in fix i, which must not be the first.
func (p *Path) Step(i int) Step { return Step{p.lengths[i], p.Times[i] - p.Times[i-1]} }

// between returns the straight way from one fix to a later one.
func (p *Path) between(from, to int) Step {
	return Step{sphere.Distance(p.Lats[from], p.Lons[from], p.Lats[to], p.Lons[to]), p.Times[to] - p.Times[from]}
}

// repeats reports whether there is a fix i, and it has exactly the position of the one before it.
func (p *Path) repeats(i int) bool { return 0 < i && i < p.len() && p.Point(i) == p.Point(i-1) }

// firstFrom returns the first fix at or after a time, or else the number of fixes.
func (p *Path) firstFrom(time int64) int {
	i, _ := slices.BinarySearch(p.Times, time)
	return i
}

// resize keeps the fixes that still fit.
func (p *Path) resize(n int) {
	if cap(p.Rows) < n {
		size := n + n/4
		p.Rows, p.Tags = regrown(p.Rows, size), regrown(p.Tags, size)
		p.Times, p.lengths = regrown(p.Times, size), regrown(p.lengths, size)
		p.Lats, p.Lons = regrown(p.Lats, size), regrown(p.Lons, size)
	}
	p.Rows = p.Rows[:n] // one by one, each sets only a length
	p.Times = p.Times[:n]
	p.Lats = p.Lats[:n]
	p.Lons = p.Lons[:n]
	p.Tags = p.Tags[:n]
	p.lengths = p.lengths[:n]
}

func regrown[T any](s []T, size int) []T { return append(make([]T, 0, size), s...) }

// move copies a run of fixes to another place.
func (p *Path) move(from Run, to int) {
	if from.Lo == to {
		return
	}
	copy(p.Rows[to:], p.Rows[from.Lo:from.Hi])
	copy(p.Times[to:], p.Times[from.Lo:from.Hi])
	copy(p.Lats[to:], p.Lats[from.Lo:from.Hi])
	copy(p.Lons[to:], p.Lons[from.Lo:from.Hi])
	copy(p.Tags[to:], p.Tags[from.Lo:from.Hi])
	copy(p.lengths[to:], p.lengths[from.Lo:from.Hi])
}

// measure sets the lengths of the steps that end in a run of fixes, as far as there are such steps.
func (p *Path) measure(r Run) {
	lo, hi := max(r.Lo, 1), min(r.Hi, p.len())
	if lo < hi {
		sphere.Steps(p.Lats[lo-1:], p.Lons[lo-1:], p.lengths[lo:hi])
	}
}

// cellEnd returns the end of the cell that holds a time, on a grid that starts in 1970. Every slice of a track has the same
// grid, whatever came before it.
func cellEnd(time, cell int64) int64 {
	into := time % cell
	if into < 0 {
		into += cell
	}
	return time - into + cell
}

// A sample is the first fix of a path in each cell of a grid of time. The rules that look minutes around a fix work on
// samples, so that what they need does not grow with the rate of reporting.
type sample struct {
	*Path      // the whole path itself, if no cell has two fixes
	own   Path // whose Rows are indexes into the whole
}

func (s *sample) thinned() bool { return s.Path == &s.own }

// inWhole returns the place of fix i in the path that was sampled.
func (s *sample) inWhole(i int) int {
	if s.thinned() {
		return int(s.own.Rows[i])
	}
	return i
}

// take samples a path. If withLast is set, its last fix is taken in any case.
func (s *sample) take(whole *Path, cell int64, withLast bool) {
	s.Path = whole
	if !simd.HasStepUnder(whole.Times, cell) {
		return
	}
	s.Path = &s.own
	s.resize(whole.len())
	n, end := 0, whole.Times[0]
	for i, time := range whole.Times {
		if time < end && (!withLast || i < whole.len()-1) {
			continue
		}
		if end += cell; n == 0 || time >= end || time < end-cell { // Most cells follow the last, which spares a division.
			end = cellEnd(time, cell)
		}
		s.Rows[n], s.Times[n], s.Tags[n] = int32(i), time, whole.Tags[i]
		s.Lats[n], s.Lons[n] = whole.Lats[i], whole.Lons[i]
		n++
	}
	s.resize(n)
	s.measure(Run{0, n})
}
