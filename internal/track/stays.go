package track

// This file is rule 6, and how far it looks.

const (
	marksInStay = 60

	// A stay may have this many strays in a row, each within so many times StopRadius.
	mostStrays, strayRadii = 3, 5
	// Beyond so many times StopRadius, a vehicle that had the time may have gone on an errand.
	errandRadii = 3
	// A tracker's sleep outlasts its usual steps so many times, and it wakes within so many times StopRadius.
	sleepRatio, wakingRadii = 4, 10
)

// markCell returns the grid of the marks, on which stays are found. It is whole beats, so that every mark is a beat.
func (r *Rules) markCell() int64 { return cellEnd(max(r.StopDuration/marksInStay, 1)-1, beat) }

// stayReach returns the time from the start of a stay within which all but the last of its marks lie.
func (r *Rules) stayReach() int64 { return r.StopDuration + r.StopDuration/2 }

// A span is the steps from fix Lo to fix Hi of a path.
type span struct{ Lo, Hi int }

// A stayFinder finds the stops among marks. Whether a step is in a stop depends only on the marks within stayReach of it,
// and not on where an earlier stop began. That is what lets a time slice judge its own steps.
type stayFinder struct {
	*Rules
	*Path
	ruler
	usualMarks int // in StopDuration, which mostly spares a search
}

// noStay is where the stay from a mark ends if there is none.
const noStay = -1

// stayEnd returns the mark at which the stay from mark i ends, or noStay. If the marks run out first, it returns their number.
func (f *stayFinder) stayEnd(i int) int {
	near, strays, inRow := 1+f.surelyNear(f.Path, i, Run{i + 1, f.afterDuration(i)}, f.StopRadius), 0, 0
	for k := i + near; k < f.len(); k++ {
		elapsed := f.Times[k] - f.Times[i]
		switch {
		case elapsed >= f.StopDuration && inRow == 0 && f.slept(k):
			return k
		case !f.far(i, k, 1):
			near, inRow = near+1, 0
			if elapsed < f.StopDuration {
				continue
			}
			if near <= strays {
				return noStay
			}
			return k
		case inRow == 0 && f.mayHaveWoken(k) && k+1 == f.len():
			return f.len()
		case inRow == 0 && f.mayHaveWoken(k) && f.Step(k+1).Micros <= f.Step(k).Micros/sleepRatio:
			return k
		case elapsed >= f.stayReach() || !f.isStray(i, k, inRow):
			return noStay
		}
		strays, inRow = strays+1, inRow+1
	}
	return f.len()
}

// isStray reports whether mark k, which is far from mark i and has so many such marks just before it, looks like an echo.
func (f *stayFinder) isStray(i, k, before int) bool {
	step := f.Step(k)
	switch {
	case before == mostStrays || f.far(i, k, strayRadii):
		return false
	case before == 0:
		return step.Micrometres > f.StopRadius/2 // An echo comes suddenly.
	case step.Micros >= minute && f.far(i, k, errandRadii):
		return false // There was time for a real errand.
	}
	return before < mostStrays-1 || step.Micrometres <= f.StopRadius
}

// slept reports whether the step that ends in mark i is one in which the tracker slept and the vehicle got nowhere.
func (f *stayFinder) slept(i int) bool { return f.getsNowhere(f.Step(i)) && f.outlasts(i, sleepRatio) }

// mayHaveWoken reports such a step of a tracker that was already standing and reporting seldom. It is a sleep if the
// tracker then reports more often; otherwise that is just its rate.
func (f *stayFinder) mayHaveWoken(i int) bool {
	return f.getsNowhere(f.Step(i)) && i > 1 && f.Step(i-1).Micros >= f.StopDuration && f.lengths[i-1] <= f.StopRadius
}

func (r *Rules) getsNowhere(s Step) bool {
	near := s.Micrometres <= errandRadii*r.StopRadius || s.crawls() && s.Micrometres <= wakingRadii*r.StopRadius
	return s.Micros >= r.StopDuration && near
}

// next returns the first stop that starts at mark i or later: stays that overlap or touch.
func (f *stayFinder) next(i int) (stop span, found bool) {
	for last := f.len() - 1; i < last && f.Times[last]-f.Times[i] >= f.StopDuration; i++ {
		if hopeless := f.hopeless(i); hopeless > 0 {
			i += hopeless - 1
			continue
		}
		if end := f.stayEnd(i); end != noStay && end <= last {
			return f.extend(span{i, end}), true
		}
	}
	return span{}, false
}

// extend adds the stays that start within a stop.
func (f *stayFinder) extend(stop span) span {
	for {
		end := f.further(stop)
		if end == stop.Hi {
			return stop
		}
		stop.Hi = end
	}
}

// further returns the end of a stay that starts within a stop and reaches beyond it, or else the stop's own end. It tries
// the latest start first, since that mostly reaches furthest.
func (f *stayFinder) further(stop span) int {
	last := f.len() - 1
	tooEarly := f.Times[max(stop.Hi-mostStrays, 0)] - f.StopDuration // Even strays would not take such a stay beyond.
	var wall Run
	for i := stop.Hi; i > stop.Lo && f.Times[i] > tooEarly; i-- {
		if f.Times[last]-f.Times[i] < f.StopDuration {
			continue
		}
		if walled := f.walledIn(i, wall); walled > 0 {
			i -= walled - 1
			continue
		}
		if end := f.stayEnd(i); stop.Hi < end && end <= last {
			return end
		}
		if wall == (Run{}) {
			wall = f.wallAfter(i, stop.Hi)
		}
	}
	return stop.Hi
}

// wallAfter returns more marks than a stay may have as strays, from the first after some mark that is far from mark i.
func (f *stayFinder) wallAfter(i, mark int) Run {
	end := f.afterDuration(i)
	mark++
	for mark < end && !f.far(i, mark, 1) {
		mark++
	}
	return Run{mark, mark + mostStrays + 1}
}

// walledIn is a shortcut. It returns a number of marks from i back that start no stay, because such a stay would have to
// pass a wall of marks that are all far away.
func (f *stayFinder) walledIn(i int, wall Run) int {
	if wall.len() == 0 || wall.Hi > f.len() {
		return 0
	}
	tooEarly := f.Times[wall.Hi-1] - f.StopDuration
	k := i
	for spare := f.leastDistance(f.Path, i, wall) - f.StopRadius; spare > 0 && k > 0 && f.Times[k] > tooEarly; k-- {
		spare -= f.lengths[k] + rounding
	}
	return i - k
}

// rounding is more than that of a length.
const rounding = 2

// hopeless is walledIn for the marks from i on, with the last wall that they all would have to pass.
func (f *stayFinder) hopeless(i int) int {
	end := i + f.usualMarks*7/8 // Any wall within StopDuration will do.
	if end <= i+2*mostStrays || end > f.len() || f.Times[end-1]-f.Times[i] >= f.StopDuration {
		end = f.afterDuration(i)
	}
	from := end - mostStrays - 1
	if from <= i {
		return 0
	}
	// A mark that is this far from the wall's second is far from all of it.
	radius := f.StopRadius + max(f.lengths[from+1], f.lengths[from+2]+f.lengths[from+3]) + mostStrays*rounding
	if far := f.surelyFar(f.Path, from+1, Run{i, from}, radius); far > 0 {
		return far
	}
	// On a winding way, a wall halfway is often further off.
	from -= (from - i) / 2
	return int(count(from > i && f.leastDistance(f.Path, i, Run{from, from + mostStrays + 1}) > f.StopRadius))
}

// afterDuration returns the first mark that is StopDuration after mark i, or else the number of marks.
func (f *stayFinder) afterDuration(i int) int {
	times, enough, reach := f.Times, f.Times[i]+f.StopDuration, 32
	if guess := i + f.usualMarks; i < guess && guess < len(times) && times[guess-1] < enough && enough <= times[guess] {
		return guess
	}
	from := i
	for i+2*reach < len(times) && times[i+2*reach] < enough {
		reach *= 2
	}
	for ; reach > 0; reach /= 2 { // a binary search without a branch to mispredict
		i += reach & int((times[min(i+reach, len(times)-1)]-enough)>>63)
	}
	f.usualMarks = i + 1 - from
	return min(i+1, len(times))
}

// firstOpen returns the first mark from which more marks could still make a stay.
func (f *stayFinder) firstOpen() int {
	i := f.firstFrom(f.Times[max(f.len()-2, 0)] - f.stayReach())
	for f.stayEnd(i) != f.len() {
		i++
	}
	return i
}

// place returns where a vehicle stood: the median of five marks, spread evenly from one mark to another, which may be earlier.
// Where there are too few to be even, those nearer the second count more.
func (p *Path) place(from, to int) Point {
	direction, marks := ahead, to-from+1
	if to < from {
		direction, marks = back, from-to+1
	}
	var lats, lons [5]float64
	for k := range lats {
		i := from + direction*((2*k+1)*marks/10)
		lats[k], lons[k] = p.Lats[i], p.Lons[i]
	}
	// Across the date line the median is still one of the longitudes, and so as near as any.
	return Point{Lat: median(lats), Lon: median(lons)}
}

func median(x [5]float64) float64 {
	low, high := max(min(x[0], x[1]), min(x[2], x[3])), min(max(x[0], x[1]), max(x[2], x[3]))
	return max(min(low, high), min(max(low, high), x[4]))
}

// wayIn returns where the vehicle stood in the first StopDuration of a stop, and the distance to there from its first mark.
func (f *stayFinder) wayIn(stop span) (Point, int64) {
	inner := stop.Lo
	for inner < stop.Hi && f.Times[inner+1]-f.Times[stop.Lo] <= f.StopDuration {
		inner++
	}
	return f.way(stop.Lo, inner)
}

// wayOut is wayIn for a stop's other end. If a silence ends the stop, the vehicle stood where it was before that.
func (f *stayFinder) wayOut(stop span) (Point, int64) {
	inner := stop.Hi
	for inner > stop.Lo && f.Times[stop.Hi]-f.Times[inner] < f.StopDuration {
		inner--
	}
	return f.way(stop.Hi, inner)
}

// way goes from a stop's outer mark to its place. A slow vehicle may take minutes for that, so the way bends at the place of
// the outer half of the marks, unless drift could explain that.
func (f *stayFinder) way(outer, inner int) (place Point, micrometres int64) {
	start, place := f.Point(outer), f.place(outer, inner)
	direct := start.MicrometresTo(place)
	bend := f.place(outer, outer+(inner-outer)/2)
	toBend, fromBend := start.MicrometresTo(bend), bend.MicrometresTo(place)
	if min(toBend, fromBend) < shortestStride || toBend > f.StopRadius {
		return place, direct
	}
	return place, toBend + fromBend
}

func (f *stayFinder) far(i, j int, radii int64) bool {
	return f.apart(f.Path, i, j, radii*f.StopRadius)
}
