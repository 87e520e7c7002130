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
				inertia += slices.Min(squares)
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
		"no usable row":       {[]point{{math.NaN(), 1}, {1, math.Inf(1)}}, nil},
		"one distinct row":    {slices.Repeat([]point{{0.1, 0.1}}, 7), []int64{7}},
		"a constant column":   {[]point{{1, 0.1}, {2, 0.1}, {2, 0.1}, {math.NaN(), 5}}, []int64{1, 2}},
		"two zeros are alike": {[]point{{0, 1}, {math.Copysign(0, -1), 1}}, []int64{2}},
		"rare distinct rows":  {append(slices.Repeat([]point{{0, 0}, {5, 5}}, 40_000), point{1e-3, 0}), []int64{40_000, 1, 40_000}},
	} {
		t.Run(name, func(t *testing.T) {
			if model := fit(t, c.points, 1<<15, 3); !slices.Equal(model.Sizes, c.want) {
				t.Errorf("got sizes %v, want %v", model.Sizes, c.want)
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
