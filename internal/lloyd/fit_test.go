package lloyd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/trackbeam/trackbeam/internal/cpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
)

type point = [2]float64

func blockOf(points []point) lloyd.Block {
	b := lloyd.Block{Columns: make([][]float64, 2)}
	for _, p := range points {
		b.Columns[0], b.Columns[1] = append(b.Columns[0], p[0]), append(b.Columns[1], p[1])
	}
	return b
}

func defaults(k int, seed uint64) lloyd.Options {
	return lloyd.Options{Features: []string{"x", "y"}, K: k, Seed: seed, MaxRounds: 300, Tolerance: 1e-4}
}

func fit(t *testing.T, points []point, o lloyd.Options) *lloyd.Fit {
	t.Helper()
	f, err := lloyd.InMemory(t.Context(), cpu.Device{}, lloyd.Points{blockOf(points)}, o)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// clouds returns round clouds of the given sizes, whose centres are at least 7 deviations apart.
func clouds(rng *rand.Rand, sizes []int) (points, centres []point) {
	side := 11 * math.Sqrt(float64(len(sizes)))
	for len(centres) < len(sizes) {
		c := point{side * rng.Float64(), side * rng.Float64()}
		if slices.ContainsFunc(centres, func(o point) bool { return math.Hypot(o[0]-c[0], o[1]-c[1]) < 7 }) {
			continue
		}
		for range sizes[len(centres)] {
			points = append(points, point{c[0] + rng.NormFloat64(), c[1] + rng.NormFloat64()})
		}
		centres = append(centres, c)
	}
	return points, centres
}

// plainLloyd is the textbook's rounds, in a space that is divided by the deviations.
func plainLloyd(points, start []point, deviations []float64, rounds int) (centroids []point, inertia float64) {
	centroids = slices.Clone(start)
	for round := 0; ; round++ {
		sums, counts := make([]point, len(start)), make([]float64, len(start))
		inertia = 0
		for _, p := range points {
			nearest, least := 0, math.Inf(1)
			for c, centroid := range centroids {
				dx, dy := (p[0]-centroid[0])/deviations[0], (p[1]-centroid[1])/deviations[1]
				if square := dx*dx + dy*dy; square < least {
					nearest, least = c, square
				}
			}
			sums[nearest], counts[nearest], inertia = point{sums[nearest][0] + p[0], sums[nearest][1] + p[1]}, counts[nearest]+1, inertia+least
		}
		if round == rounds {
			return centroids, inertia
		}
		for c, sum := range sums {
			centroids[c] = point{sum[0] / counts[c], sum[1] / counts[c]}
		}
	}
}

func TestFindsTheBestKnownClustering(t *testing.T) {
	for name, sizes := range map[string][]int{
		"50": slices.Repeat([]int{150}, 50), "100": slices.Repeat([]int{100}, 100),
		"20 to 1": slices.Concat(slices.Repeat([]int{2000}, 4), slices.Repeat([]int{100}, 16)),
	} {
		for seed := range uint64(20) {
			points, centres := clouds(rand.New(rand.NewPCG(seed, 1)), sizes)
			f := fit(t, points, defaults(len(sizes), seed))
			if _, best := plainLloyd(points, centres, f.Deviation, 5); !(f.Result.Inertia <= 1.001*best) {
				t.Errorf("%s, seed %d: the inertia is %v, and %v from the true centres", name, seed, f.Result.Inertia, best)
			}
		}
	}
}

func TestPlainRoundsAreTheTextbooks(t *testing.T) {
	points, _ := clouds(rand.New(rand.NewPCG(1, 1)), []int{3000, 3000, 3000})
	for _, rounds := range []int{1, 7} {
		o := lloyd.Options{Features: []string{"x", "y"}, Unscaled: true, MaxRounds: rounds}
		for _, p := range points[:12] {
			o.Start = append(o.Start, p[:]...)
		}
		got := fit(t, points, o).Result
		want, inertia := plainLloyd(points, points[:12], []float64{1, 1}, rounds)
		for i, x := range got.Centroids {
			if math.Abs(x-want[i/2][i%2]) > 1e-11 || math.Abs(got.Inertia/inertia-1) > 1e-12 || got.Rounds != rounds {
				t.Fatalf("got %v at %v after %d rounds, want %v at %v", got.Centroids, got.Inertia, got.Rounds, want, inertia)
			}
		}
	}
}

func TestEmptyClustersMoveOrGo(t *testing.T) {
	o := lloyd.Options{Features: []string{"x", "y"}, MaxRounds: 5, Start: make([]float64, 2*5)}
	got := fit(t, slices.Repeat([]point{{0, 0}, {0, 0}, {1, 0}, {0, 9}}, 50), o).Result
	if slices.Sort(got.Sums.Weights); !slices.Equal(got.Sums.Weights, []int64{50, 50, 100}) || got.Inertia != 0 {
		t.Errorf("got %v at %v", got.Sums.Weights, got.Inertia)
	}
}

func TestOrderAndBlocksChangeNoBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	points, _ := clouds(rng, []int{20_000, 9000, 30})
	points = slices.Concat(points, points[:5000], slices.Repeat([]point{{0, 0}, {math.Copysign(0, -1), 0}}, 3000))
	want := fit(t, points, defaults(9, 1))
	for _, size := range []int{50, 4000} {
		rng.Shuffle(len(points), reflect.Swapper(points))
		var blocks lloyd.Points
		for some := range slices.Chunk(points, size) {
			blocks = append(blocks, blockOf(some))
		}
		if got, err := lloyd.InMemory(t.Context(), cpu.Device{}, blocks, defaults(9, 1)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("blocks of %d give another fit (%v)", size, err)
		}
	}
}

// Most rows of real tables can be one and the same, which a sample of distinct rows would seldom hold.
func TestCommonRowEscapesNoSample(t *testing.T) {
	for seed := range uint64(5) {
		points, centres := clouds(rand.New(rand.NewPCG(seed, 2)), []int{30_000, 30_000, 30_000})
		common := point{centres[0][0] + 3, centres[0][1]}
		points = append(points, slices.Repeat([]point{common}, 200_000)...)
		f := fit(t, points, defaults(4, seed))
		if _, best := plainLloyd(points, append(centres, common), f.Deviation, 5); !(f.Result.Inertia <= 1.001*best) {
			t.Errorf("seed %d: the inertia is %v, and %v from the true centres", seed, f.Result.Inertia, best)
		}
	}
}

func TestClustersFarFromEachOtherAndFromZero(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	var points []point
	for i := range 4000 {
		points = append(points, point{[]float64{0, 10, 1e9, 1e9 + 10}[i%4] + 2*rng.Float64() - 1, 1e12})
	}
	for _, unscaled := range []bool{false, true} {
		o := defaults(4, 1)
		o.Unscaled = unscaled
		f := fit(t, points, o)
		for c, want := range []float64{0, 10, 1e9, 1e9 + 10} {
			if got := f.Result.Centroids[2*c:]; math.Abs(got[0]-want) > 0.1 || got[1] != 1e12 || f.Result.Sums.Weights[c] != 1000 {
				t.Errorf("unscaled %v: got %v of %v rows", unscaled, f.Result.Centroids, f.Result.Sums.Weights)
			}
		}
	}
}

func TestStrayValuesAreNamed(t *testing.T) {
	points, _ := clouds(rand.New(rand.NewPCG(5, 5)), []int{100, 100})
	o := defaults(3, 1)
	o.Unscaled = true
	zeros, strays := make([]point, 500), slices.Repeat([]point{{0, -3.4e38}}, 500)
	for want, points := range map[string][]point{
		`"y" holds a value of about .e.38`:     append(points, strays[0]),
		`"y" holds a value of about`:           slices.Concat(points, zeros, strays),
		`"x" holds a value as large as 1e.300`: {{1e300, 0}},
	} {
		if _, err := lloyd.InMemory(t.Context(), cpu.Device{}, lloyd.Points{blockOf(points)}, o); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, scale := range []float64{1e-170, 1e100} {
		if f := fit(t, []point{{scale, 0}, {2 * scale, 0}, {9 * scale, 0}}, defaults(2, 1)); !slices.Equal(f.Result.Sums.Weights, []int64{2, 1}) {
			t.Errorf("at %v, got %+v", scale, f.Result)
		}
	}
}

func TestAutoKFindsTheClouds(t *testing.T) {
	for _, k := range []int{2, 5, 15, 50} {
		t.Run(fmt.Sprint(k), func(t *testing.T) {
			points, _ := clouds(rand.New(rand.NewPCG(6, 6)), slices.Repeat([]int{1500 / k}, k))
			o := defaults(lloyd.AutoK, 1)
			o.Unscaled = true
			f := fit(t, points, o)
			if got, want := f.Silhouettes[k-2], plainSilhouette(points, f.Result.Centroids); len(f.Result.Sums.Weights) != k || got.K != k || math.Abs(got.Score-want) > 1e-4 {
				t.Errorf("chose %d, and scored %v and not %v", len(f.Result.Sums.Weights), got, want)
			}
		})
	}
	if f := fit(t, []point{{1, 1}, {1, 1}}, defaults(lloyd.AutoK, 1)); len(f.Result.Sums.Weights) != 1 {
		t.Errorf("one distinct row gives %+v", f.Result)
	}
}

func plainSilhouette(points []point, centroids []float64) (mean float64) {
	members := make([][]point, len(centroids)/2)
	for _, p := range points {
		distances := make([]float64, len(members))
		for c := range distances {
			distances[c] = math.Hypot(p[0]-centroids[2*c], p[1]-centroids[2*c+1])
		}
		c := slices.Index(distances, slices.Min(distances))
		members[c] = append(members[c], p)
	}
	for own, cluster := range members {
		for _, p := range cluster {
			within, outside := 0.0, math.Inf(1)
			for c, others := range members {
				var sum float64
				for _, o := range others {
					sum += math.Hypot(p[0]-o[0], p[1]-o[1])
				}
				if c == own {
					within = sum / float64(len(others)-1)
				} else {
					outside = min(outside, sum/float64(len(others)))
				}
			}
			mean += (outside - within) / max(outside, within) / float64(len(points))
		}
	}
	return mean
}
