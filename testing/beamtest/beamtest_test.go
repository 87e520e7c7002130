package beamtest_test

import (
	"math"
	"slices"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
)

func TestDiff(t *testing.T) {
	type row struct {
		X    *float64
		Tags []string
	}
	rows := func(xs ...float64) (out []row) {
		for _, x := range xs {
			out = append(out, row{X: &x})
		}
		return out
	}
	nan, inf := math.NaN(), math.Inf(1)
	for name, c := range map[string]struct {
		got, want []row
		match     bool
	}{
		"any order":          {rows(1, 2, inf), rows(inf, 2.1, 1), true},
		"relative":           {rows(1000), rows(1050), true},
		"empty is nil":       {[]row{{Tags: []string{}}}, []row{{}}, true},
		"too far":            {rows(0), rows(0.2), false},
		"NaN for a number":   {rows(nan), rows(1), false},
		"NaN for NaN":        {rows(nan), rows(nan), false},
		"infinity":           {rows(inf), rows(1e308), false},
		"one missing":        {rows(1), rows(1, 1), false},
		"one too many":       {rows(1, 1), rows(1), false},
		"other multiplicity": {rows(1, 1, 5), rows(1, 5, 5), false},
	} {
		if diff := beamtest.Diff(c.got, c.want, 0.1); (diff == "") != c.match {
			t.Errorf("%s: got %q", name, diff)
		}
	}
	// The first to be sorted is near both, and must leave its nearest for the other.
	if diff := beamtest.Diff([][2]float64{{0, 0.05}, {0.01, -0.05}}, [][2]float64{{0, 0}, {0.01, 0.1}}, 0.06); diff != "" {
		t.Error(diff)
	}
}

type recorder struct {
	testing.TB
	failures int
}

func (r *recorder) Error(...any) { r.failures++ }

func TestWrongElementsFailOnEachRunner(t *testing.T) {
	var runners []string
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		r := &recorder{TB: t}
		err := beamtest.RunOn(r, runner, func(p *beamtest.Pipeline) {
			beamtest.Near(p, beam.Create(p.Scope, math.NaN()), 1, 0.0)
			beamtest.Equal(p, beam.CreateList(p.Scope, []int{}), 1)
			beamtest.Equal(p, beam.Create(p.Scope, 2, 1), 1, 2)
		})
		if runners = append(runners, runner); err != nil || r.failures != 2 {
			t.Errorf("got %d failures and %v", r.failures, err)
		}
	})
	if !slices.Equal(runners, []string{"direct", "prism"}) {
		t.Errorf("ran on %v", runners)
	}
}
