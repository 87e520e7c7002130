package track

import (
	"math"
	"sort"

	"github.com/trackbeam/trackbeam/internal/sphere"
)

// A span is the steps from fix Lo to fix Hi of a path.
type span struct{ Lo, Hi int }

// findStops marks the steps of the path that are part of a stay: the fixes from one up to the first that is StopDuration
// later, if all are within StopRadius of that one.
//
// Whether a step is in a stop thus depends only on the fixes within StopDuration of it, and not on where an earlier stop
// began. That is what lets a time slice judge its own steps.
func (c *Cleaner) findStops(around *Around) {
	c.stops = c.stops[:0]
	if c.StopDuration == 0 {
		return
	}
	f, shift := stayFinder{c.Times, c.Lats, c.Lons, c.StopDuration, c.StopRadius, 0, math.Inf(1), 0, 0}, 0
	if len(around.Before)+len(around.After) > 0 {
		w := &c.widened
		w.resize(len(around.Before) + c.Kept.Hi - c.Kept.Lo + len(around.After))
		shift = len(around.Before) - c.Kept.Lo
		for i := range around.Before {
			w.put(i, &around.Before[i])
		}
		for i := c.Kept.Lo; i < c.Kept.Hi; i++ {
			w.Times[i+shift], w.Lats[i+shift], w.Lons[i+shift] = c.Times[i], c.Lats[i], c.Lons[i]
		}
		for i := range around.After {
			w.put(c.Kept.Hi+shift+i, &around.After[i])
		}
		f.times, f.lats, f.lons = w.Times, w.Lats, w.Lons
	}
	for stop, found := f.next(0); found; stop, found = f.next(stop.Hi + 1) {
		if own := (span{max(stop.Lo-shift, 0), min(stop.Hi-shift, c.Kept.Hi-1)}); own.Lo < own.Hi {
			c.stops = append(c.stops, own)
		}
	}
}

// stretches yields the track's own steps, in runs that are all in a stop or all outside.
func (c *Cleaner) stretches(yield func(steps span, stopped bool) bool) {
	at := 0
	for _, stop := range c.stops {
		if at < stop.Lo && !yield(span{at, stop.Lo}, false) || !yield(stop, true) {
			return
		}
		at = stop.Hi
	}
	if at < c.Kept.Hi-1 {
		yield(span{at, c.Kept.Hi - 1}, false)
	}
}

type stayFinder struct {
	times            []int64
	lats, lons       []float64
	duration, radius int64
	strayed          int // the last fix that spoilt a stay, which is likely to spoil the next

	// Within a degree of this latitude, one of longitude is between these shares of one of latitude.
	near, narrowest, widest float64
}

// end returns the fix at which a stay from fix i would end, or the number of fixes if there is none.
func (f *stayFinder) end(i int) int {
	times, enough, reach := f.times, f.times[i]+f.duration, 32
	for i+2*reach < len(times) && times[i+2*reach] < enough {
		reach *= 2
	}
	for ; reach > 0; reach /= 2 { // a binary search without a branch to mispredict
		i += reach & int((times[min(i+reach, len(times)-1)]-enough)>>63)
	}
	return min(i+1, len(times))
}

// apart measures only the distances that are too close to the limit for a flat map to tell.
func (f *stayFinder) apart(i, j int, micrometres int64) bool {
	const shortDegree, longDegree, radian = 111e9, 111.4e9, math.Pi / 180
	if lat := f.lats[i]; math.Abs(lat-f.near) > 0.5 {
		f.near, f.narrowest, f.widest = lat, max(math.Cos((math.Abs(lat)+1.1)*radian), 0), math.Cos(max(math.Abs(lat)-1.1, 0)*radian)
	}
	if north, east := f.lats[i]-f.lats[j], f.lons[i]-f.lons[j]; north*north+east*east < 0.5*0.5 {
		beyond, within := float64(micrometres+1)*(1/shortDegree), float64(micrometres-1)*(1/longDegree)
		if least := east * f.narrowest; north*north+least*least > beyond*beyond {
			return true
		}
		if most := east * f.widest; north*north+most*most < within*math.Abs(within) {
			return false
		}
	}
	return sphere.Distance(f.lats[i], f.lons[i], f.lats[j], f.lons[j]) > micrometres
}

func (f *stayFinder) stays(i, end int) bool {
	if end == len(f.times) || i < f.strayed && f.strayed < end && f.apart(i, f.strayed, f.radius) {
		return false
	}
	for k := end; k > i; k-- {
		if f.apart(i, k, f.radius) {
			f.strayed = k
			return false
		}
	}
	return true
}

// next returns the first stop that starts at fix i or later: stays that overlap or touch.
func (f *stayFinder) next(i int) (span, bool) {
	for last := len(f.times) - 1; i < last && f.times[last]-f.times[i] >= f.duration; i++ {
		end := f.end(i)
		const rounding = 1000
		if middle := (i + end) / 2; f.apart(middle, end, 2*f.radius+rounding) {
			i = middle // every stay that starts up to there would have both
			continue
		}
		if !f.stays(i, end) {
			continue
		}
		for tried := i; tried < end; {
			k := end // the latest start reaches furthest
			for k > tried && !f.stays(k, f.end(k)) {
				k--
			}
			if k > tried {
				tried, end = end, f.end(k)
			} else {
				break
			}
		}
		return span{i, end}, true
	}
	return span{}, false
}

// nearEnds returns the fixes of a slice that a stay could share with another slice. Those from lo to hi are known to be kept
// unless they are spikes.
func (c *Cleaner) nearEnds(lo, hi int, isSpike func(int) bool) (picks []int) {
	for i := 0; i < len(c.Times) && c.StopDuration > 0; i++ {
		if !isSpike(i) {
			picks = append(picks, i)
		}
		if i >= lo && !isSpike(i) && c.Times[i]-c.Times[0] >= c.StopDuration {
			for hi > i && isSpike(hi) {
				hi--
			}
			for k := max(i+1, sort.Search(max(hi, 0), func(k int) bool { return c.Times[hi]-c.Times[k] < c.StopDuration })); k < len(c.Times); k++ {
				if !isSpike(k) {
					picks = append(picks, k)
				}
			}
			break
		}
	}
	return picks
}

// widen gives each slice the kept fixes around it that its stays may need. Ends are those of each slice's share of placed.
func (r *Rules) widen(around []Around, placed []EdgeFix, ends []int) {
	var kept []Fix
	keptEnds := make([]int, len(ends)+1)
	for i, next := 0, 0; i < len(ends); i++ {
		for ; next < ends[i]; next++ {
			if !placed[next].Spike {
				kept = append(kept, Fix{Time: placed[next].Time, Point: placed[next].Point})
			}
		}
		keptEnds[i+1] = len(kept)
	}
	firstFrom := func(time int64) int { return sort.Search(len(kept), func(i int) bool { return kept[i].Time >= time }) }
	for i := range around {
		lo, hi := keptEnds[i], keptEnds[i+1]
		if lo > 0 && lo < hi {
			around[i].Before = kept[firstFrom(kept[lo-1].Time-r.StopDuration+1):lo]
		}
		if lo < hi {
			around[i].After = kept[hi:min(firstFrom(kept[hi-1].Time+r.StopDuration)+1, len(kept))]
		}
	}
}
