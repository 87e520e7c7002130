package kmeans_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

type point = [2]float64

func batches(points []point, size int) (out []*columnar.Batch) {
	for chunk := range slices.Chunk(points, size) {
		b := columnar.NewBatch(columnar.Schema{{Name: "x", Kind: columnar.Float64}, {Name: "y", Kind: columnar.Float64}})
		for _, p := range chunk {
			b.Columns[0].Floats, b.Columns[1].Floats = append(b.Columns[0].Floats, p[0]), append(b.Columns[1].Floats, p[1])
		}
		out = append(out, b)
	}
	return out
}

// fit returns the model, which must be the same on both runners, after checking Assign and the model's own figures
// against plain arithmetic.
func fit(t *testing.T, points []point, batchSize, k int) (model *kmeans.Model) {
	t.Helper()
	params := kmeans.DefaultParams("x", "y")
	params.K = k
	return fitWith(t, points, batchSize, params)
}

func fitWith(t *testing.T, points []point, batchSize int, params kmeans.Params) (model *kmeans.Model) {
	t.Helper()
	params.Distance = true
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		col := beam.CreateList(p.Scope, batches(points, batchSize))
		fitted := kmeans.Fit(p.Scope, col, params)
		beamtest.Check(p, fitted, func(got []*kmeans.Model) {
			if len(got) != 1 || model != nil && !reflect.DeepEqual(got[0], model) {
				p.Fatalf("got %+v, and %+v on the other runner", got, model)
			}
			model = got[0]
		})
		beamtest.Check(p, kmeans.Assign(p.Scope, col, fitted, params), func(got []*columnar.Batch) { checkAssignment(p, model, got) })
	})
	return model
}

func checkAssignment(t testing.TB, m *kmeans.Model, assigned []*columnar.Batch) {
	t.Helper()
	sizes, inertia := make([]int64, len(m.Centroids)), 0.0
	for _, b := range assigned {
		for i := range b.Len() {
			squares := make([]float64, len(m.Centroids))
			for c, centroid := range m.Centroids {
				for d, deviation := range m.Scaling.Deviation {
					if deviation > 0 {
						delta := (b.Columns[d].Floats[i] - centroid[d]) / deviation
						squares[c] += delta * delta
					}
				}
			}
			cluster, sum := b.Column("cluster"), b.Columns[0].Floats[i]+b.Columns[1].Floats[i]
			if usable := !math.IsNaN(sum) && !math.IsInf(sum, 0); cluster.IsNull(i) == usable || usable && squares[cluster.Ints[i]] > slices.Min(squares)+1e-12 {
				t.Fatalf("row %d has cluster %d, null %v, at %v", i, cluster.Ints[i], cluster.IsNull(i), squares)
			} else if usable {
				sizes[cluster.Ints[i]]++
				inertia += math.Pow(b.Column("distance").Floats[i], 2)
				if got := b.Column("distance").Floats[i]; math.Abs(got*got-slices.Min(squares)) > 1e-12*(1+got*got) {
					t.Fatalf("row %d is at %v, and its squares are %v", i, got, squares)
				}
			}
		}
	}
	if !slices.Equal(sizes, m.Sizes) || slices.Contains(sizes, 0) || !(math.Abs(inertia-m.Inertia) <= 1e-6*(1+inertia)) {
		t.Errorf("rows give sizes %v and inertia %v; the model says %v and %v", sizes, inertia, m.Sizes, m.Inertia)
	}
}

func blobs(centres []point, each int) (points []point) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, c := range centres {
		for range each {
			points = append(points, point{c[0] + rng.NormFloat64(), c[1] + rng.NormFloat64()})
		}
	}
	return points
}

func TestFindsSeparatedClustersInAnyOrder(t *testing.T) {
	centres := []point{{0, 1e9}, {10, 1e9 + 40}, {30, 1e9 + 5}, {40, 1e9 + 30}, {60, 1e9}}
	for _, each := range []int{100, 6000} { // without and with a sample
		points := blobs(centres, each)
		model := fit(t, points, 1000, len(centres))
		for c, centre := range centres {
			if math.Hypot(model.Centroids[c][0]-centre[0], model.Centroids[c][1]-centre[1]) > 0.4 || model.Sizes[c] != int64(each) {
				t.Errorf("cluster %d is %d rows at %v, want %v", c, model.Sizes[c], model.Centroids[c], centre)
			}
		}
		rand.New(rand.NewPCG(2, 2)).Shuffle(len(points), reflect.Swapper(points))
		if again := fit(t, points, 77, len(centres)); !reflect.DeepEqual(again, model) {
			t.Errorf("shuffled rows give %+v, and not %+v", again, model)
		}
	}
}

func TestDistributedFitComesCloseToTheExactOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	var centres []point
	for range 40 { // which overlap, so that the rounds matter
		centres = append(centres, point{20 * rng.Float64(), 1e9 + 20*rng.Float64()})
	}
	points := append(blobs(centres, 1000), point{math.NaN(), 1})
	params := kmeans.DefaultParams("x", "y")
	params.K, params.Tolerance = 25, 1e-8
	exact := fitWith(t, points, 5000, params)
	params.ExactValues = 10
	spread := fitWith(t, points, 5000, params)
	if spread.Inertia > 1.005*exact.Inertia || spread.Rounds != kmeans.DefaultDistributedRounds || exact.Rounds <= spread.Rounds {
		t.Errorf("got %v after %d rounds, and %v after %d on one worker", spread.Inertia, spread.Rounds, exact.Inertia, exact.Rounds)
	}
	rng.Shuffle(len(points), reflect.Swapper(points))
	if again := fitWith(t, points, 777, params); !reflect.DeepEqual(again, spread) {
		t.Errorf("shuffled rows give %+v, and not %+v", again, spread)
	}
}

func TestDistributedRoundsIdleOnceConverged(t *testing.T) {
	points, params := blobs([]point{{0, 0}, {30, 0}, {0, 30}}, 4000), kmeans.DefaultParams("x", "y")
	exact := fitWith(t, points, 1000, params)
	params.ExactValues = 10
	if spread := fitWith(t, points, 1000, params); !reflect.DeepEqual(spread, exact) || spread.Rounds > 2 {
		t.Errorf("got %+v, and %+v on one worker", spread, exact)
	}
}

func TestStartKeepsItsOrder(t *testing.T) {
	params := kmeans.DefaultParams("x", "y")
	params.Start, params.Unscaled, params.ExactValues = [][]float64{{9, 9}, {0, 0}}, true, 1
	model := fitWith(t, []point{{1, 0}, {3, 0}, {10, 10}, {10, 14}}, 3, params)
	if want := [][]float64{{10, 12}, {2, 0}}; !reflect.DeepEqual(model.Centroids, want) || model.Inertia != 10 {
		t.Errorf("got %+v", model)
	}
}

func TestLoneOutlierEscapesNoSample(t *testing.T) {
	model := fit(t, append(blobs([]point{{0, 0}, {0, 20}}, 50_000), point{1e5, 10}), 1<<15, 3)
	if want := []int64{50_000, 50_000, 1}; !slices.Equal(model.Sizes, want) {
		t.Errorf("got sizes %v", model.Sizes)
	}
}

func TestDegenerateInput(t *testing.T) {
	for name, c := range map[string]struct {
		points []point
		want   []int64
	}{
		"no row":              {nil, nil},
		"no usable row":       {[]point{{math.NaN(), 1}, {1, math.Inf(1)}}, nil},
		"one distinct row":    {slices.Repeat([]point{{0.1, 0.1}}, 7), []int64{7}},
		"a constant column":   {[]point{{1, 0.1}, {2, 0.1}, {2, 0.1}, {math.NaN(), 5}}, []int64{1, 2}},
		"two zeros are alike": {[]point{{0, 1}, {math.Copysign(0, -1), 1}}, []int64{2}},
		"rare distinct rows":  {append(slices.Repeat([]point{{0, 0}, {5, 5}}, 40_000), point{1e-3, 0}), []int64{40_000, 1, 40_000}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, exactValues := range []int64{0, 1} {
				params := kmeans.DefaultParams("x", "y")
				params.ExactValues = exactValues
				if model := fitWith(t, c.points, 1<<15, params); !slices.Equal(model.Sizes, c.want) {
					t.Errorf("got sizes %v, want %v", model.Sizes, c.want)
				}
			}
		})
	}
}

func TestParseModel(t *testing.T) {
	model := fit(t, blobs([]point{{0, 0}, {9, 9}}, 10), 100, 2)
	data, err := json.Marshal(model)
	if back, parseErr := kmeans.ParseModel(data); err != nil || parseErr != nil || !reflect.DeepEqual(back, model) {
		t.Errorf("got %+v, %v, %v", back, err, parseErr)
	}
	for want, change := range map[string][2]string{
		"upgrade it":             {`"format_version":1`, `"format_version":2`},
		"no format_version":      {`"format_version"`, `"version"`},
		"scaling needs":          {`"deviation":[`, `"deviation":[1,`},
		"a value for each":       {`"centroids":[[`, `"centroids":[[1,`},
		"a label for each":       {`"sizes"`, `"labels":["a"],"sizes"`},
		"not a model: invalid c": {`{`, `x`},
	} {
		if _, err := kmeans.ParseModel([]byte(strings.Replace(string(data), change[0], change[1], 1))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	one := func(s beam.Scope) beam.PCollection { return beam.CreateList(s, batches([]point{{}}, 1)) }
	checktest.Refused(t, map[string]func(beam.Scope){
		"Features is empty": func(s beam.Scope) { kmeans.Fit(s, one(s), kmeans.DefaultParams()) },
		"K is 0":            func(s beam.Scope) { kmeans.Fit(s, one(s), kmeans.Params{Features: []string{"x"}}) },
		"not *kmeans.Model": func(s beam.Scope) { kmeans.Assign(s, one(s), one(s), kmeans.DefaultParams("x")) },
	})
}

func TestABoundOnTheRowsDoesNotChangeADistributedFit(t *testing.T) {
	points, params := blobs([]point{{0, 0}, {3, 1}, {1, 4}}, 300), kmeans.DefaultParams("x", "y")
	params.ExactValues = 400
	unbounded := fitWith(t, points, 50, params)
	params.MostRows = int64(len(points))
	if bounded := fitWith(t, points, 50, params); !reflect.DeepEqual(bounded, unbounded) {
		t.Errorf("got %+v, and without the bound %+v", bounded, unbounded)
	}
}
