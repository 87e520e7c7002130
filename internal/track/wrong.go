package track

import (
	"cmp"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// This file is rule 3.

const (
	// From rest to rest, an acceleration of 3 m/s² covers this many micrometres for each square microsecond.
	surge     = 3e-6 / 4
	jumpSlack = 50 * metre

	// A wrong run has at most fewFixes within longestFault, or denseFixes within a minute.
	fewFixes, denseFixes = 16, 60
	longestFault         = 30 * minute

	// After a step this long, a receiver may come back with any position.
	wakingStep = 5 * minute
)

// jump reports whether a step is longer than the speed of a step beside it allows. Without such a step, only MaxSpeed can tell.
func (r *Rules) jump(s, beside Step) bool {
	if r.TooFast(s) {
		return true
	}
	took := float64(s.Micros)
	gained := float64(took * min(took*surge, r.mostGain()))
	excess := float64(s.Micrometres-jumpSlack) - gained
	return s.Micros <= longestFault && excess*float64(beside.Micros) > float64(beside.Micrometres)*took
}

// leap reports a long step that would be a jump at half its length. Hard acceleration or a sloppy clock can make a jump, but
// hardly a leap.
func (r *Rules) leap(s, beside Step) bool {
	const shortest = 250 * metre
	return r.TooFast(s) || s.Micrometres >= shortest && r.jump(Step{s.Micrometres / 2, s.Micros}, beside)
}

// mostGain is the most metres per second by which acceleration can raise the mean speed of a step.
func (r *Rules) mostGain() float64 { return r.MaxSpeed / 2 / kmh }

// atRest stands beside a step to ask whether it would be a jump for a vehicle that stands.
var atRest = Step{Micros: second}

// A door is a step by which a wrong run can be entered or left: a jump, or one after which a tracker may have woken.
type door struct {
	at      int  // the fix that it ends in
	off, on bool // it is a jump from the track before it, or onto the track after it
}

func (d door) jumps() bool { return d.off || d.on }

// wrongFixes finds the spikes and the frozen fixes of a path.
type wrongFixes struct {
	*Rules
	*Path
	ruler

	suspects []int32
	doors    []door // in order
	runs     []Run
	verdicts []Reason // by fix; empty if all are sound
	steps    []Step   // by fix: the faster of the steps around the run that made it a spike

	// By fix, the weight of the lightest run that starts there, and of the lightest that ends just before it.
	starting, ending []uint16
}

func (w *wrongFixes) any() bool { return len(w.verdicts) > 0 }

func (w *wrongFixes) of(i int) Reason {
	if !w.any() {
		return None
	}
	return w.verdicts[i]
}

// alike returns the fixes from i on, and before end, that share its verdict.
func (w *wrongFixes) alike(i, end int) Run {
	alike, verdicts := Run{i, i + 1}, w.verdicts[:end]
	for alike.Hi < len(verdicts) && verdicts[alike.Hi] == verdicts[i] {
		alike.Hi++
	}
	return alike
}

// stepOrNone returns the step that ends in fix i, or the zero Step if there is none.
func (w *wrongFixes) stepOrNone(i int) Step {
	if i < 1 || i >= w.len() {
		return Step{}
	}
	return w.Step(i)
}

// jumpsOff reports whether the step that ends in fix i is a jump from the track before it.
func (w *wrongFixes) jumpsOff(i int) bool { return w.jump(w.stepOrNone(i), w.stepOrNone(i-1)) }

// jumpsOn reports whether the step that ends in fix i is a jump onto the track after it.
func (w *wrongFixes) jumpsOn(i int) bool { return w.jump(w.stepOrNone(i), w.stepOrNone(i+1)) }

func (w *wrongFixes) leapsOff(i int) bool { return w.leap(w.stepOrNone(i), w.stepOrNone(i-1)) }

func (w *wrongFixes) leapsOn(i int) bool { return w.leap(w.stepOrNone(i), w.stepOrNone(i+1)) }

func (w *wrongFixes) find(r *Rules, p *Path) {
	w.Rules, w.Path = r, p
	w.doors, w.runs, w.verdicts = w.doors[:0], w.runs[:0], w.verdicts[:0]
	if r.StepByStep {
		return
	}
	limits := simd.StepLimits{Speed: r.MaxSpeed / kmh, Duration: wakingStep, Surge: surge, Gain: r.mostGain(), Slack: jumpSlack}
	w.suspects = simd.SuspectSteps(p.Times, p.lengths, limits, w.suspects)
	for _, suspect := range w.suspects {
		i := int(suspect)
		step := w.Step(i)
		if step.Micrometres <= noise && step.Micros < wakingStep {
			continue
		}
		if d := (door{i, r.jump(step, w.stepOrNone(i-1)), r.jump(step, w.stepOrNone(i+1))}); d.jumps() || step.Micros >= wakingStep {
			w.doors = append(w.doors, d)
		}
	}
	for k := range w.doors {
		w.findRuns(k)
	}
	w.rejectRuns()
	for _, d := range w.doors {
		if frozen := w.frozenBefore(d); frozen.len() > 0 {
			w.reject(frozen, Frozen, Step{})
		}
	}
}

func (w *wrongFixes) reject(fixes Run, reason Reason, blame Step) {
	if !w.any() {
		w.verdicts, w.steps = scratch.Zeros(w.verdicts, w.len()), scratch.Resize(w.steps, w.len())
	}
	for i := fixes.Lo; i < fixes.Hi; i++ {
		if w.verdicts[i] == None {
			w.verdicts[i], w.steps[i] = reason, blame
		}
	}
}

// findRuns notes the shortest run that looks wrong after a door, if that jumps off the track, and likewise before it.
func (w *wrongFixes) findRuns(k int) {
	d := w.doors[k]
	if d.off {
		w.findRun(k, ahead, w.len())
	}
	if d.on {
		w.findRun(k, back, 0)
	}
}

// findRun tries the lone fix beside a door, then the runs up to each further door, and then that up to the track's end.
func (w *wrongFixes) findRun(k, direction, end int) {
	from := w.doors[k].at
	leaps := w.leap(w.Step(from), w.stepOrNone(from-direction))
	for other := (door{at: from + direction}); ; {
		if next := k + direction; 0 <= next && next < len(w.doors) && w.doors[next].at == other.at {
			k, other = next, w.doors[next]
		}
		run, entered, left := Run{from, other.at}, true, other.on
		if direction == back {
			run, entered, left = Run{other.at, from}, other.off, true
		}
		if !w.fits(run) || !leaps && run.len() > 1 && w.longerThan(run, w.lengths[from]) {
			return
		}
		if w.looksWrong(run, entered, left) {
			w.runs = append(w.runs, run)
			return
		}
		if other.at == end {
			return
		}
		other = door{at: end}
		if next := k + direction; 0 <= next && next < len(w.doors) {
			other.at = w.doors[next].at
		}
	}
}

func (w *wrongFixes) rejectRuns() {
	if len(w.runs) == 0 {
		return
	}
	w.starting, w.ending = scratch.Zeros(w.starting, w.len()+1), scratch.Zeros(w.ending, w.len()+1)
	for _, run := range w.runs {
		weight := w.weight(run)
		w.starting[run.Lo] = min(cmp.Or(w.starting[run.Lo], weight), weight)
		w.ending[run.Hi] = min(cmp.Or(w.ending[run.Hi], weight), weight)
	}
	for _, run := range w.runs {
		if w.explainedByOthers(run) {
			continue
		}
		faster, out := w.stepOrNone(run.Lo), w.stepOrNone(run.Hi)
		if run.Lo == 0 || out.Speed() > faster.Speed() {
			faster = out
		}
		w.reject(run, Spike, faster)
	}
}

// fits reports whether a run is within the path, and short enough to be wrong.
func (p *Path) fits(run Run) bool {
	if run.Lo < 0 || run.Hi > p.len() {
		return false
	}
	took := p.Times[run.Hi-1] - p.Times[run.Lo]
	return run.len() <= fewFixes && took <= longestFault || run.len() <= denseFixes && took <= minute
}

// weight orders runs by how much speaks for them: the number of their positions, and then of their fixes.
func (p *Path) weight(run Run) uint16 {
	positions := 1
	for i := run.Lo + 1; i < run.Hi; i++ {
		if !p.repeats(i) {
			positions++
		}
	}
	return uint16(positions<<8 | run.len())
}

// looksWrong judges a run that is entered or left by a jump.
func (w *wrongFixes) looksWrong(run Run, entered, left bool) bool {
	switch {
	case run.Lo == 0:
		return w.Times[run.Hi]-w.Times[0] <= longestFault && w.wrongEnd(run, run.Hi, w.leapsOn(run.Hi))
	case run.Hi == w.len():
		return w.wrongEnd(run, run.Lo, w.leapsOff(run.Lo))
	}
	in, out, lone := w.Step(run.Lo), w.Step(run.Hi), run.len() == 1
	if !lone && (!entered && in.Micros < wakingStep || !left && out.Micros < wakingStep) {
		return false
	}
	shorter := min(in.Micrometres, out.Micrometres)
	detour := !w.apart(w.Path, run.Lo-1, run.Hi, shorter-1)
	if !detour && entered != left {
		return false
	}
	// A real loop can start and end with jumps too, but hardly with leaps, and most of its length is within it.
	leaps := (!entered || w.leapsOff(run.Lo)) && (!left || w.leapsOn(run.Hi))
	if detour {
		return leaps || !w.longerThan(run, shorter)
	}
	// A fast vehicle may have gone further meanwhile than the wrong fixes lie from it.
	return leaps && entered && left && !w.longerThan(run, shorter) && !w.repeats(run.Lo-1) && (lone || !w.TooFast(w.between(run.Lo-1, run.Hi)))
}

// longerThan reports whether the steps within a run add up to so many micrometres, or more.
func (p *Path) longerThan(run Run, micrometres int64) bool {
	for i := run.Lo + 1; i < run.Hi && micrometres > 0; i++ {
		micrometres -= p.lengths[i]
	}
	return micrometres <= 0
}

// wrongEnd judges a run at a track's end, beyond the jump that ends in fix i.
func (w *wrongFixes) wrongEnd(run Run, i int, leaps bool) bool {
	if run.len() == 1 {
		return leaps || w.Step(i).Micros >= minute // A clock's error cannot make a jump of so long a step.
	}
	catchesUp := w.repeats(i-1) && w.Point(run.Lo) != w.Point(run.Hi-1)
	return leaps && !catchesUp && !w.longerThan(run, w.lengths[i])
}

// explainedByOthers reports whether each of a run's jumps also belongs to a lighter run. The sound fixes between two spikes
// are such a run. At a track's end, where less is known, one as heavy is enough.
func (w *wrongFixes) explainedByOthers(run Run) bool {
	heaviest := w.weight(run) - 1
	if run.Lo == 0 || run.Hi == w.len() {
		heaviest++
	}
	explains := func(weight uint16) bool { return weight > 0 && weight <= heaviest }
	return (!w.jumpsOff(run.Lo) || explains(w.ending[run.Lo])) && (!w.jumpsOn(run.Hi) || explains(w.starting[run.Hi]))
}

// frozenBefore returns the repeated positions that a jump catches up with, if it does.
func (w *wrongFixes) frozenBefore(d door) Run {
	i := d.at
	if !d.off || !d.on && i+1 < w.len() || !w.repeats(i-1) || w.of(i-1) == Spike || w.of(i) == Spike {
		return Run{}
	}
	first := w.lastRepeat(i-1, back)
	across := Step{w.lengths[i], w.Times[i] - w.Times[first]}
	reachedByJump := w.jumpsOff(first) && !w.repeats(first-1)
	if across.Micros > longestFault || across.crawls() || w.TooFast(across) || reachedByJump || first == 0 {
		return Run{}
	}
	if outpaces(across, w.stepOrNone(first)) && outpaces(across, w.stepOrNone(i+1)) {
		return Run{} // It did stand, and the jump is no travel.
	}
	if across.Micros >= wakingStep && 4*across.Speed() < w.stepOrNone(i+1).Speed() {
		return Run{} // It was parked, and its receiver came back late.
	}
	return Run{first + 1, i}
}

// outpaces reports whether a step is more than twice as fast as another, which may be none, and town traffic on top of that.
func outpaces(s, other Step) bool {
	const townTraffic = 40 // km/h
	other.Micros = max(other.Micros, 1)
	return s.Speed() > float64(2*other.Speed())+townTraffic
}
