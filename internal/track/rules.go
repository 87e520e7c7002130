package track

// Lengths are in micrometres and durations in microseconds, so a speed without a unit is in metres per second.
const (
	metre  = 1_000_000
	second = 1_000_000
	minute = 60 * second
	kmh    = 3.6 // in a metre per second
)

// Rules are the thresholds by which fixes and steps are judged.
type Rules struct {
	MaxSpeed                 float64 // km/h
	MaxGap, StuckWithin      int64
	StopRadius, StopDuration int64

	// These are for those who run the rules one by one.
	KeepDuplicates bool
	StepByStep     bool // judge each step by itself alone, so that no fix is wrong and only MaxGap makes a gap
}

// A Step is the way from one fix to the next.
type Step struct{ Micrometres, Micros int64 }

// Km returns the step's length.
func (s Step) Km() float64 { return float64(s.Micrometres) / 1e9 }

// Seconds returns the step's duration.
func (s Step) Seconds() float64 { return float64(s.Micros) / 1e6 }

// Speed returns the step's speed in km/h.
func (s Step) Speed() float64 { return float64(s.Micrometres) * kmh / float64(s.Micros) }

// crawls reports a step that is slower than a walk.
func (s Step) crawls() bool {
	return 6*s.Micrometres < 5*s.Micros // 3 km/h
}

// noise is how far a receiver's position can flicker between two fixes, however soon they follow each other.
const noise = 10 * metre

// TooFast reports whether a step between kept fixes would be a teleport.
func (r *Rules) TooFast(s Step) bool {
	return s.Micrometres > noise && float64(s.Micrometres)*kmh > r.MaxSpeed*float64(s.Micros)
}

// surelySlow returns whole metres per second that are not too fast, however TooFast rounds.
func (r *Rules) surelySlow() int64 { return int64(min(r.MaxSpeed*(0.999/kmh), 1<<20)) }

// Stuck reports whether a step that is not a teleport is stuck.
func (r *Rules) Stuck(s Step) bool { return s.Micrometres <= r.StuckWithin }
