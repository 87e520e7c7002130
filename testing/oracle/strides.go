package oracle

import (
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A Stride is a piece of the distance that counts. It is charged to the fix that it ends in.
type Stride struct {
	From, To             geo.Fix
	Km                   float64
	Duration             time.Duration
	Gap, Stopped, Halted bool
	StartsHalt           bool
}

// UnderWay reports a stride that is neither a gap nor in a stop.
func (s Stride) UnderWay() bool { return !s.Gap && !s.Stopped }

// fixesOf returns the fixes that one track's steps join.
func fixesOf(steps []Step) []geo.Fix {
	fixes := []geo.Fix{steps[0].From}
	for _, step := range steps {
		fixes = append(fixes, step.To)
	}
	return fixes
}

// placeOf returns where among some fixes the one at a time is.
func placeOf(fixes []geo.Fix, at time.Time) int {
	i, _ := slices.BinarySearchFunc(fixes, at, func(fix geo.Fix, at time.Time) int { return fix.Time.Compare(at) })
	return i
}

// beatSteps returns the steps between the first fixes of each second.
func (r Rules) beatSteps(fixes []geo.Fix) []Step {
	beats := firstInCells(fixes, time.Second)
	steps := r.Steps(beats)
	for i := range steps {
		steps[i].Gap = steps[i].Gap || !steps[i].Teleport && steps[i].Duration > 10*time.Minute && outlasts(beats, i+1, 10)
	}
	return steps
}

// JobSteps is Steps with the gaps of the main job, which also go by the steps around them.
func (r Rules) JobSteps(track []geo.Fix) []Step {
	placed := slices.DeleteFunc(slices.Clone(track), Blank)
	steps := r.Steps(placed)
	for i := range steps {
		steps[i].Gap = false
	}
	for _, beatStep := range r.beatSteps(placed) {
		step := &steps[placeOf(placed, beatStep.To.Time)-1]
		step.Gap = beatStep.Gap && !step.Teleport
	}
	return steps
}

// Stopped says of each of a track's steps whether it is in a stop.
func (r Rules) Stopped(steps []Step) []bool {
	stopped := make([]bool, len(steps))
	if len(steps) == 0 {
		return stopped
	}
	fixes := fixesOf(steps)
	marks := r.marks(firstInCells(fixes, time.Second))
	for _, stop := range r.stops(marks) {
		for i := placeOf(fixes, marks[stop.from].Time); i < placeOf(fixes, marks[stop.to].Time); i++ {
			stopped[i] = true
		}
	}
	return stopped
}

// Strides applies rule 7 to one track's steps.
func (r Rules) Strides(steps []Step) (strides []Stride) {
	if len(steps) == 0 {
		return nil
	}
	beats := firstInCells(fixesOf(steps), time.Second)
	steps = r.beatSteps(beats)
	marks, at := r.marks(beats), 0
	for _, stop := range r.stops(marks) {
		from, to := placeOf(beats, marks[stop.from].Time), placeOf(beats, marks[stop.to].Time)
		in, shift, out := r.ways(marks, stop)
		strides = append(append(strides, r.travel(steps[at:from])...), Stride{To: beats[from+1], Km: in, Stopped: true})
		for _, step := range steps[from:to] {
			if !step.Teleport {
				strides = append(strides, Stride{From: step.From, To: step.To, Duration: step.Duration, Gap: step.Gap, Stopped: true})
			}
		}
		unseen := marks[stop.to].Time.Sub(marks[stop.to-1].Time) >= r.duration()
		strides = append(strides, Stride{To: beats[to], Km: shift, Stopped: true}, Stride{To: beats[to], Km: out, Gap: unseen, Stopped: true})
		at = to
	}
	return append(strides, r.travel(steps[at:])...)
}

// travel returns the strides of the steps between two stops.
func (r Rules) travel(steps []Step) (strides []Stride) {
	halts := func(s Step) bool {
		return s.Duration >= 20*time.Second && (s.speed() < 3 || s.Km*1000 <= r.StuckWithin)
	}
	first, wasHalted := 0, false
	for i, step := range steps {
		if step.Gap || step.Teleport {
			if step.Gap {
				strides = append(strides, Stride{From: step.From, To: step.To, Km: step.Km, Duration: step.Duration, Gap: true})
			}
			first, wasHalted = i+1, false
			continue
		}
		from := steps[first].From
		way := r.step(from, step.To)
		lastOfAll := i == len(steps)-1 || steps[i+1].Gap || steps[i+1].Teleport
		if way.Km >= 0.025 || lastOfAll || cellOf(from, 2*time.Minute) != cellOf(step.To, 2*time.Minute) {
			halted := halts(way) || halts(r.step(from, step.From))
			strides = append(strides, Stride{From: from, To: step.To, Km: way.Km, Duration: way.Duration, Halted: halted, StartsHalt: halted && !wasHalted})
			first, wasHalted = i+1, halted
		}
	}
	return strides
}
