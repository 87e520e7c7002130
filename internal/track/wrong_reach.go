package track

// This file says which fixes rule 3 can look at. Time slices and streams keep just those of their neighbours.

// The directions in which a rule looks.
const back, ahead = -1, 1

// lastRepeat follows the position of fix i in one direction, until it changes or has lasted too long to be frozen.
func (p *Path) lastRepeat(i, direction int) int {
	k := i
	for p.repeats(max(k, k+direction)) && int64(direction)*(p.Times[k]-p.Times[i]) <= longestFault {
		k += direction
	}
	return k
}

// pastRun returns the first fix in one direction that cannot be in a wrong run with fix i. It may be beyond the path.
func (p *Path) pastRun(i, direction int) int {
	k := i + direction
	for p.fits(Run{min(i, k), max(i, k) + 1}) {
		k += direction
	}
	return k
}

// wrongReach returns the furthest fix in one direction on which rule 3 can hang for fix i. It is beyond the path if the
// rule may need more than the path has.
func (p *Path) wrongReach(i, direction int) int {
	i = p.lastRepeat(i, direction) + direction // the jump that may end a frozen position
	i = p.pastRun(i, direction)                // the run that the fix may be in
	i = p.pastRun(i, direction)                // the run that may explain that one
	return i + direction                       // the step beside its jump
}

// longRepeats returns the middles of the long runs of one position among some fixes. Rule 3 judges the others alike without them.
func (p *Path) longRepeats(fixes Run) (middles []Run) {
	const margin = denseFixes + 2
	for lo := fixes.Lo; lo < fixes.Hi; {
		hi := lo + 1
		for hi < fixes.Hi && p.repeats(hi) {
			hi++
		}
		if middle := (Run{lo + margin, hi - margin}); middle.len() > 0 {
			middles = append(middles, middle)
		}
		lo = hi
	}
	return middles
}

// condensed returns those of some fixes that the path has and rule 3 needs, without their tags.
func (p *Path) condensed(run Run) (fixes []Fix) {
	run = Run{max(run.Lo, 0), min(run.Hi, p.len())}
	for _, skipped := range append(p.longRepeats(run), Run{run.Hi, run.Hi}) {
		for i := run.Lo; i < skipped.Lo; i++ {
			fixes = append(fixes, Fix{Time: p.Times[i], Point: p.Point(i)})
		}
		run.Lo = skipped.Hi
	}
	return fixes
}

// firstOpen returns the first fix whose verdict more fixes could change, if none of those comes before the time until.
// It is tighter than wrongReach, so that a stream holds few fixes back.
func (w *wrongFixes) firstOpen(until int64) int {
	last := w.len() - 1
	if last < 0 {
		return 0
	}
	open := last + 1
	if last > 0 && w.jump(Step{2*w.lengths[last] + noise, until - w.Times[last]}, atRest) {
		open = last // A jump back from it would be less than twice as long as the step to it.
	}
	if last > 1 && w.jump(w.Step(last), atRest) && w.between(last-2, last).Micrometres < w.lengths[last-1] {
		open = last - 1
	}
	// A run that starts after a silence, or with the track, can still be left by a jump.
	mayHaveJumped := last > 0 && w.jump(w.Step(last), atRest)
	for i := max(w.pastRun(max(last-1, 0), back), 0); i < open; i++ {
		if (i == 0 || w.Step(i).Micros >= wakingStep) && (mayHaveJumped || until-w.Times[i] <= 2*longestFault) {
			open = i
		}
	}
	lastJump := -1
	for _, d := range w.doors {
		if !d.jumps() {
			continue
		}
		lastJump = d.at
		if w.pastRun(d.at, ahead) >= last {
			open = min(open, d.at)
		}
	}
	return w.widenOpen(open, lastJump, until)
}

// widenOpen takes in the fixes whose verdicts hang on those from open on.
func (w *wrongFixes) widenOpen(open, lastJump int, until int64) int {
	last := w.len() - 1
	if lastJump >= 0 && w.pastRun(lastJump, ahead) >= open {
		open = max(w.pastRun(max(w.pastRun(min(open, last), back), 0), back), 0)
	}
	if i := min(open, last+1) - 1; w.repeats(i) {
		if first := w.lastRepeat(i, back); open <= last && w.Times[i]-w.Times[first] <= longestFault || until-w.Times[first] <= longestFault {
			open = first + 1
		}
	}
	return open
}
