package track

// Rules are the thresholds by which fixes and steps are judged.
type Rules struct {
	MaxSpeed    float64 // km/h
	MaxGap      int64   // microseconds
	StuckWithin int64   // micrometres

	StopRadius, StopDuration int64 // micrometres and microseconds; without a duration there are no stops

	KeepDuplicates, KeepSpikes bool // switch a rule off, for those who run the rules one by one
}

// A Step is the way from one fix to the next.
type Step struct{ Micrometres, Micros int64 }

// kmh converts metres per second, which is also micrometres per microsecond.
const kmh = 3.6

// Km returns the step's length.
func (s Step) Km() float64 { return float64(s.Micrometres) / 1e9 }

// Seconds returns the step's duration.
func (s Step) Seconds() float64 { return float64(s.Micros) / 1e6 }

// Speed returns the step's speed in km/h.
func (s Step) Speed() float64 { return float64(s.Micrometres) * kmh / float64(s.Micros) }

// TooFast reports whether a step between kept fixes would be a teleport.
func (r *Rules) TooFast(s Step) bool {
	return float64(s.Micrometres)*kmh > r.MaxSpeed*float64(s.Micros)
}

// surelySlow returns whole metres per second that are not too fast, however TooFast rounds.
func (r *Rules) surelySlow() int64 { return int64(min(r.MaxSpeed*(0.999/kmh), 1<<20)) }

// Stuck reports whether a step that is not a teleport is stuck.
func (r *Rules) Stuck(s Step) bool { return s.Micrometres <= r.StuckWithin }

// Gap reports whether a step that is not a teleport is a gap.
func (r *Rules) Gap(s Step) bool { return s.Micros > r.MaxGap }

// Judge applies rule 4 to a step between kept fixes.
func (r *Rules) Judge(s Step) (stuck, gap, teleport bool) {
	if r.TooFast(s) {
		return false, false, true
	}
	return r.Stuck(s), r.Gap(s), false
}

// spike judges the fix that is reached from before by in, and left for after by out.
func (r *Rules) spike(in, out Step, before, after Point) bool {
	fastIn, fastOut := r.TooFast(in), r.TooFast(out)
	return !r.KeepSpikes && (fastIn && fastOut || fastIn != fastOut && min(in.Micrometres, out.Micrometres) > before.MicrometresTo(after))
}
