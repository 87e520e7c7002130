package oracle

import (
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// DropSpikes applies rule 3 to a track.
func (r Rules) DropSpikes(track []geo.Fix) (kept []geo.Fix, rejected []Rejected) {
	reasons := suspects{r, slices.DeleteFunc(slices.Clone(track), Blank)}.reasons()
	for _, fix := range track {
		reason := ""
		if !Blank(fix) {
			reason, reasons = reasons[0], reasons[1:]
		}
		if reason == "" {
			kept = append(kept, fix)
		} else {
			rejected = append(rejected, Rejected{Row: fix, Reason: reason})
		}
	}
	return kept, rejected
}

// suspects are the fixes of a track that have positions.
type suspects struct {
	Rules
	fixes []geo.Fix
}

// A run is the fixes from first to last.
type run struct{ first, last int }

// into returns the step that ends in fix i, or the zero Step.
func (s suspects) into(i int) Step {
	if i < 1 || i >= len(s.fixes) {
		return Step{}
	}
	return s.step(s.fixes[i-1], s.fixes[i])
}

func (s suspects) repeats(i int) bool {
	return i > 0 && s.fixes[i].Lat == s.fixes[i-1].Lat && s.fixes[i].Lon == s.fixes[i-1].Lon
}

// exceeds reports whether a share of a step is more than the step beside it allows.
func (s suspects) exceeds(share float64, step, beside Step) bool {
	seconds := step.Duration.Seconds()
	gained := min(3*seconds*seconds/4, s.MaxSpeed/2/3.6*seconds)
	return beside.Duration > 0 && step.Duration <= 30*time.Minute && share*step.Km*1000 > beside.speed()/3.6*seconds+gained+50
}

func (s suspects) jump(i, beside int) bool {
	return s.into(i).Teleport || s.exceeds(1, s.into(i), s.into(beside))
}

func (s suspects) leap(i, beside int) bool {
	return s.into(i).Teleport || s.into(i).Km >= 0.25 && s.exceeds(0.5, s.into(i), s.into(beside))
}

func (s suspects) short(r run) bool {
	if r.first < 0 || r.last >= len(s.fixes) {
		return false
	}
	fixes, took := r.last-r.first+1, s.fixes[r.last].Time.Sub(s.fixes[r.first].Time)
	return fixes <= 16 && took <= 30*time.Minute || fixes <= 60 && took <= time.Minute
}

func (s suspects) wrong(r run) bool {
	in, out := r.first, r.last+1
	moves := s.fixes[r.first].Lat != s.fixes[r.last].Lat || s.fixes[r.first].Lon != s.fixes[r.last].Lon
	within := 0.0
	for i := in + 1; i < out; i++ {
		within += s.into(i).Km
	}
	wrongEnd := func(i, beside int) bool {
		if r.first == r.last {
			return s.leap(i, beside) || s.into(i).Duration >= time.Minute
		}
		return s.leap(i, beside) && within < s.into(i).Km && (!moves || !s.repeats(i-1))
	}
	switch {
	case in == 0:
		return s.fixes[out].Time.Sub(s.fixes[0].Time) <= 30*time.Minute && wrongEnd(out, out+1)
	case out == len(s.fixes):
		return wrongEnd(in, in-1)
	}
	entered, left := s.jump(in, in-1), s.jump(out, out+1)
	wakes := func(i int) bool { return r.first == r.last || s.into(i).Duration >= 5*time.Minute }
	if !entered && !wakes(in) || !left && !wakes(out) {
		return false
	}
	leaps := (!entered || s.leap(in, in-1)) && (!left || s.leap(out, out+1))
	past, shorter := s.step(s.fixes[in-1], s.fixes[out]), min(s.into(in).Km, s.into(out).Km)
	if past.Km < shorter {
		return leaps || within < shorter
	}
	return leaps && entered && left && within < shorter && !s.repeats(in-1) && (r.first == r.last || !past.Teleport)
}

// wrongRuns returns the shortest wrong run after each jump off the track, and before each jump onto it.
func (s suspects) wrongRuns() (runs []run) {
	for i := 1; i < len(s.fixes); i++ {
		for r := (run{i, i}); s.jump(i, i-1) && s.short(r); r.last++ {
			if s.wrong(r) {
				runs = append(runs, r)
				break
			}
		}
		for r := (run{i - 1, i - 1}); s.jump(i, i+1) && s.short(r); r.first-- {
			if s.wrong(r) {
				runs = append(runs, r)
				break
			}
		}
	}
	return runs
}

// weight counts a run's positions, and then its fixes.
func (s suspects) weight(r run) int {
	weight := 1001
	for i := r.first + 1; i <= r.last; i++ {
		weight++
		if !s.repeats(i) {
			weight += 1000
		}
	}
	return weight
}

func (s suspects) reasons() []string {
	reasons, runs := make([]string, len(s.fixes)), s.wrongRuns()
	for _, r := range runs {
		atEnd := r.first == 0 || r.last == len(s.fixes)-1
		lighter := func(o run) bool { return s.weight(o) < s.weight(r) || atEnd && s.weight(o) == s.weight(r) }
		before := slices.ContainsFunc(runs, func(o run) bool { return o.last+1 == r.first && lighter(o) })
		after := slices.ContainsFunc(runs, func(o run) bool { return o.first-1 == r.last && lighter(o) })
		if s.jump(r.first, r.first-1) && !before || s.jump(r.last+1, r.last+2) && !after {
			for i := r.first; i <= r.last; i++ {
				reasons[i] = "spike"
			}
		}
	}
	for i := 2; i < len(s.fixes); i++ {
		first := i - 1
		for s.repeats(first) {
			first--
		}
		if reasons[i-1] == "spike" || reasons[i] == "spike" || !s.catchesUp(first, i) {
			continue
		}
		for k := first + 1; k < i; k++ {
			if reasons[k] == "" {
				reasons[k] = "frozen"
			}
		}
	}
	return reasons
}

// catchesUp reports whether fix i shows that the position froze at another.
func (s suspects) catchesUp(first, i int) bool {
	across := s.step(s.fixes[first], s.fixes[i])
	jumps := s.jump(i, i-1) && (s.jump(i, i+1) || i == len(s.fixes)-1)
	plausible := across.speed() >= 3 && !across.Teleport && across.speed() <= 2*max(s.into(first).speed(), s.into(i+1).speed())+40
	parked := across.Duration >= 5*time.Minute && across.speed() < s.into(i+1).speed()/4
	return first > 0 && jumps && plausible && !parked && across.Duration <= 30*time.Minute && (!s.jump(first, first-1) || s.repeats(first-1))
}
