package track

import (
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

// leap reports a step that would be a jump at half its length. Hard acceleration or a sloppy clock can make a jump, but
// hardly a leap.
func (r *Rules) leap(s, beside Step) bool {
	return r.TooFast(s) || r.jump(Step{s.Micrometres / 2, s.Micros}, beside)
}

// mostGain is the most metres per second by which acceleration can raise the mean speed of a step.
func (r *Rules) mostGain() float64 { return r.MaxSpeed / 2 / kmh }

// atRest stands beside a step to ask whether it would be a jump for a vehicle that stands.
var atRest = Step{Micros: second}

// wrongFixes finds the spikes and the frozen fixes of a path.
type wrongFixes struct {
	*Rules
	*Path

	jumps    []int
	runs     []Run
	verdicts []Reason // by fix; empty if there is no jump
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

// blame returns the step that shows why fix i is a spike.
func (w *wrongFixes) blame(i int) Step {
	if w.verdicts[i] != Spike {
		return Step{}
	}
	return w.steps[i]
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
	w.jumps, w.verdicts = w.jumps[:0], w.verdicts[:0]
	if r.KeepSpikes {
		return
	}
	limits := simd.JumpLimits{Speed: r.MaxSpeed / kmh, Surge: surge, Gain: r.mostGain(), Slack: jumpSlack}
	for i := 1; i < p.len(); i++ {
		i += simd.SmoothSteps(p.Times, p.lengths, i, &limits)
		if w.jumpsOff(i) || w.jumpsOn(i) {
			w.jumps = append(w.jumps, i)
		}
	}
	if len(w.jumps) == 0 {
		return
	}
	w.verdicts = scratch.Zeros(w.verdicts, p.len())
	w.findSpikes()
	for _, i := range w.jumps {
		if frozen := w.frozenBefore(i); frozen.len() > 0 {
			w.reject(frozen, Frozen)
		}
	}
}

func (w *wrongFixes) reject(fixes Run, reason Reason) {
	for i := fixes.Lo; i < fixes.Hi; i++ {
		if w.verdicts[i] == None {
			w.verdicts[i] = reason
		}
	}
}

func (w *wrongFixes) findSpikes() {
	w.runs = w.runs[:0]
	w.starting, w.ending = scratch.Zeros(w.starting, w.len()+1), scratch.Zeros(w.ending, w.len()+1)
	for _, i := range w.jumps {
		if w.jumpsOff(i) {
			for run := (Run{i, i + 1}); w.fits(run) && !w.try(run); {
				run.Hi++
			}
		}
		if w.jumpsOn(i) {
			for run := (Run{i - 1, i}); w.fits(run) && !w.try(run); {
				run.Lo--
			}
		}
	}
	w.steps = scratch.Resize(w.steps, w.len())
	for _, run := range w.runs {
		if w.explainedByOthers(run) {
			continue
		}
		faster, out := w.stepOrNone(run.Lo), w.stepOrNone(run.Hi)
		if run.Lo == 0 || out.Speed() > faster.Speed() {
			faster = out
		}
		for i := run.Lo; i < run.Hi; i++ {
			if w.verdicts[i] == None {
				w.verdicts[i], w.steps[i] = Spike, faster
			}
		}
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

// try notes a run if it looks wrong, and reports whether it did.
func (w *wrongFixes) try(run Run) bool {
	if !w.looksWrong(run) {
		return false
	}
	w.runs = append(w.runs, run)
	weight := w.weight(run)
	for _, lightest := range []*uint16{&w.starting[run.Lo], &w.ending[run.Hi]} {
		if *lightest == 0 || weight < *lightest {
			*lightest = weight
		}
	}
	return true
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
func (w *wrongFixes) looksWrong(run Run) bool {
	entered, left := w.jumpsOff(run.Lo), w.jumpsOn(run.Hi)
	switch {
	case run.Lo == 0:
		return w.leapsOn(run.Hi) && w.Times[run.Hi]-w.Times[0] <= longestFault && !w.catchesUp(run.Hi, run)
	case run.Hi == w.len():
		return w.leapsOff(run.Lo) && !w.catchesUp(run.Lo, run)
	}
	in, out, lone := w.Step(run.Lo), w.Step(run.Hi), run.len() == 1
	if !lone && (!entered && in.Micros < wakingStep || !left && out.Micros < wakingStep) {
		return false
	}
	past := w.between(run.Lo-1, run.Hi)
	if shorter := min(in.Micrometres, out.Micrometres); past.Micrometres < shorter {
		// A real loop can start and end abruptly too, but most of its length is within it.
		return w.lengthOf(run) < shorter || (w.leapsOff(run.Lo) || !entered) && (w.leapsOn(run.Hi) || !left)
	}
	// A fast vehicle may have gone further meanwhile than the wrong fixes lie from it.
	return w.leapsOff(run.Lo) && w.leapsOn(run.Hi) && !w.repeats(run.Lo-1) && (lone || !w.TooFast(past))
}

func (p *Path) lengthOf(run Run) (micrometres int64) {
	for _, length := range p.lengths[run.Lo+1 : run.Hi] {
		micrometres += length
	}
	return micrometres
}

// catchesUp reports whether the jump that ends in fix i leaves a repeated position, beside a run at a track's end that moves.
func (w *wrongFixes) catchesUp(i int, run Run) bool {
	return w.repeats(i-1) && w.Point(run.Lo) != w.Point(run.Hi-1)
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

// frozenBefore returns the repeated positions that the jump to fix i catches up with, if it does.
func (w *wrongFixes) frozenBefore(i int) Run {
	if !w.repeats(i-1) || w.verdicts[i-1] == Spike || w.verdicts[i] == Spike || i+1 < w.len() && !w.jumpsOn(i) || !w.jumpsOff(i) {
		return Run{}
	}
	first := w.lastRepeat(i-1, back)
	across := Step{w.lengths[i], w.Times[i] - w.Times[first]}
	reachedByJump := w.jumpsOff(first) && !w.repeats(first-1)
	if across.Micros > longestFault || across.crawls() || w.TooFast(across) || reachedByJump {
		return Run{}
	}
	if outpaces(across, w.stepOrNone(first)) && outpaces(across, w.stepOrNone(i+1)) {
		return Run{} // It did stand, and the jump is no travel.
	}
	return Run{first + 1, i}
}

// outpaces reports whether a step is more than twice as fast as another, which may be none, and town traffic on top of that.
func outpaces(s, other Step) bool {
	const townTraffic = 40 // km/h
	other.Micros = max(other.Micros, 1)
	return s.Speed() > float64(2*other.Speed())+townTraffic
}
