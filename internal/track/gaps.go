package track

import (
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// This file is rule 4.

const (
	// Distance is measured on beats: the first kept fix of each second.
	beat = second

	// A step is a gap if it lasts over shortestSilentGap, and gapRatio times as long as most of the usualSteps before it.
	usualSteps, gapRatio = 5, 10
	shortestSilentGap    = 10 * minute
)

// A pathBreak is a gap or a teleport.
type pathBreak struct {
	at   int // the beat that it ends in
	kind Kind
}

// outlasts reports whether the step that ends in fix i is so many times as long as most of the usualSteps before it.
func (p *Path) outlasts(i int, times int64) bool {
	first, shorter := max(i-usualSteps, 1), 0
	for k := first; k < i; k++ {
		if p.Step(k).Micros <= p.Step(i).Micros/times {
			shorter++
		}
	}
	return 2*shorter > i-first
}

// nextUnusual returns the first fix from i on whose step may be too fast or a gap, or else the number of fixes.
func (r *Rules) nextUnusual(p *Path, i int) int {
	if i >= p.len() {
		return p.len()
	}
	return i + simd.UsualSteps(p.Times[i-1:], p.lengths[i:], r.surelySlow(), min(r.MaxGap, shortestSilentGap))
}

// findBreaks samples the beats, and finds the gaps and teleports.
func (c *Cleaner) findBreaks() {
	c.beats.Path = &c.Path
	c.dense = !c.StepByStep && simd.HasStepUnder(c.Times, c.markCell())
	if c.dense {
		c.beats.take(&c.Path, beat, false)
	}
	c.breaks, c.teleports = c.breaks[:0], c.teleports[:0]
	c.gaps = scratch.Zeros(c.gaps, c.len())
	for i := 1; i < c.beats.len(); i++ {
		if !c.segmented {
			i = c.nextUnusual(c.beats.Path, i)
		}
		switch {
		case i == c.beats.len():
		case c.TooFast(c.beats.Step(i)):
			c.breaks = append(c.breaks, pathBreak{i, teleport})
		case c.isGap(i):
			c.breaks = append(c.breaks, pathBreak{i, gap})
			c.gaps[c.beats.inWhole(i)] = true
		}
	}
	c.findTeleports()
}

func (c *Cleaner) isGap(beat int) bool {
	took := c.beats.Step(beat).Micros
	if took > c.MaxGap || c.StepByStep {
		return took > c.MaxGap
	}
	newSegment := c.segmented && c.note(c.beats.inWhole(beat)).Segment != c.note(c.beats.inWhole(beat-1)).Segment
	return newSegment || took > shortestSilentGap && c.beats.outlasts(beat, gapRatio)
}

// findTeleports lists those among the part's own steps, which are the beats' unless there are more fixes than beats.
func (c *Cleaner) findTeleports() {
	if !c.beats.thinned() {
		for _, b := range c.breaks {
			if b.kind == teleport && c.Kept.has(b.at) {
				c.teleports = append(c.teleports, b.at)
			}
		}
		return
	}
	for i := max(c.Kept.Lo, 1); i < c.Kept.Hi; i++ {
		if c.TooFast(c.Step(i)) {
			c.teleports = append(c.teleports, i)
		}
	}
}

// Teleports returns the kept fixes that a teleport ends in.
func (c *Cleaner) Teleports() []int { return c.teleports }

// Judge tells what the step that ends in kept fix i is.
func (c *Cleaner) Judge(i int) (stuck, gap, teleport bool) {
	step := c.Step(i)
	if c.TooFast(step) {
		return false, false, true
	}
	return c.Stuck(step), c.gaps[i], false
}

// note returns that of kept fix i.
func (c *Cleaner) note(i int) Note {
	if len(c.noted) == 0 {
		return Note{}
	}
	return c.notes[c.noted[i]]
}
