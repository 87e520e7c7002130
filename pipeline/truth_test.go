package pipeline_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

// rightStops counts the stops that share over half of their span with a true one.
func rightStops(stops []geo.Stop, truths map[string]tracktest.Truth) (right int) {
	for _, stop := range stops {
		for _, period := range truths[stop.ID].Stops {
			ends := []int64{stop.Start.Unix(), stop.End.Unix(), period.Start.Unix(), period.End.Unix()}
			if shared := min(ends[1], ends[3]) - max(ends[0], ends[2]); 2*shared > slices.Max(ends)-slices.Min(ends) {
				right++
			}
		}
	}
	return right
}

func TestDefaultsTellTheTruth(t *testing.T) {
	type with = func(*tracktest.Scene)
	for name, c := range map[string]struct {
		allowed float64 // the error in distance of nine vehicles in ten
		change  with
	}{
		"exact":          {0.01, func(s *tracktest.Scene) { s.Wander, s.Noise = 0, 0 }},
		"open sky":       {0.01, func(*tracktest.Scene) {}},
		"free roads":     {0.01, func(s *tracktest.Scene) { s.JamShare = 0 }},
		"mostly jammed":  {0.01, func(s *tracktest.Scene) { s.JamShare = 0.6 }},
		"every second":   {0.01, func(s *tracktest.Scene) { s.Interval, s.Noise, s.Duration = time.Second, 1, 2*time.Hour }},
		"every minute":   {0.01, func(s *tracktest.Scene) { s.Interval, s.Duration = time.Minute, 12*time.Hour }},
		"tall buildings": {0.04, func(s *tracktest.Scene) { s.Wander, s.Noise, s.Echoes = 8, 2, 0.01 }},
		"bursts":         {0.02, func(s *tracktest.Scene) { s.Bursts = 0.003 }},
		"tunnels":        {0.03, func(s *tracktest.Scene) { s.Freezes = 0.002 }},
		"sleep":          {0.01, func(s *tracktest.Scene) { s.Sleep = 90 * time.Second }},
		"motorway":       {0.01, func(s *tracktest.Scene) { s.Speed, s.Bursts = 110, 0.001 }},
		"bicycles":       {0.02, func(s *tracktest.Scene) { s.Speed, s.Interval, s.Noise = 18, 3*time.Second, 1.5 }},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(3) {
				scene := tracktest.Scene{JamShare: 1.0 / 3, Wander: 3, Noise: 0.5, Seed: seed}
				c.change(&scene)
				checkTruth(t, scene, c.allowed)
			}
		})
	}
}

func checkTruth(t *testing.T, scene tracktest.Scene, allowed float64) {
	t.Helper()
	fixes, truths := scene.Simulate()
	c := configFor(t, fixes)
	c.Stops, c.Report = true, false
	must(run(t.Context(), "direct", c))
	var errors []float64
	trueStops := 0
	for _, row := range table[matrixRow](c.Output, "matrix") {
		truth := truths[row.ID]
		errors = append(errors, math.Abs(row.Km/truth.Km-1))
		trueStops += len(truth.Stops)
		if (row.Label == pipeline.Congested) != truth.Jammed || row.Label == pipeline.Efficient {
			t.Errorf("seed %d: %s is %q at %.1f km/h, and jammed is %v", scene.Seed, row.ID, row.Label, *row.Moving, truth.Jammed)
		}
	}
	slices.Sort(errors)
	if worst := errors[len(truths)*9/10-1]; worst > allowed {
		t.Errorf("seed %d: distances are up to %.1f%% off", scene.Seed, 100*worst)
	}
	if scene.Sleep > 0 {
		trueStops -= len(truths) // A tracker never wakes from its last.
	}
	stops := rowsOf[geo.Stop](c.Output, "stops")
	if right := rightStops(stops, truths); float64(2*right) < 0.95*float64(len(stops)+trueStops) {
		t.Errorf("seed %d: %d of %d stops are right, and there were %d", scene.Seed, right, len(stops), trueStops)
	}
}

func TestHaltsAndSpeedsHardlyDependOnTheRate(t *testing.T) {
	var halts, speeds []float64
	for _, interval := range []time.Duration{time.Second, 3 * time.Second, 10 * time.Second} {
		fixes, _ := tracktest.Scene{Vehicles: 10, Interval: interval, JamShare: 0.5, Wander: 3, Noise: 1}.Simulate()
		c := configFor(t, fixes)
		summary := must(run(t.Context(), "direct", c))
		halts, speeds = append(halts, summary.Clusters[0].StuckCount), append(speeds, summary.MovingSpeed)
		if summary.Coverage.IntervalSeconds != interval.Seconds() || summary.Caveat() != "" {
			t.Errorf("fixes every %v give %+v and the caveat %q", interval, summary.Coverage, summary.Caveat())
		}
	}
	if slices.Max(halts) > 1.2*slices.Min(halts) || slices.Min(halts) < 20 || slices.Max(speeds) > 1.03*slices.Min(speeds) {
		t.Errorf("halts are %v, and speeds %v", halts, speeds)
	}
}
