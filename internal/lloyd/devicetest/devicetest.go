// Package devicetest is the conformance suite that every K-Means device passes. It compares a device, bit for bit, with
// plain loops.
package devicetest

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A Case is points, and a number of clusters to divide them into.
type Case struct {
	Name          string
	Rows, Dims, K int
	Value         Value
	Weighted      bool
}

// Blobs are 20 clouds that overlap.
func Blobs(rng *rand.Rand, row, feature int) float64 {
	return 3*math.Sin(float64(row%20*(7+feature*feature))) + rng.NormFloat64()
}

// A Value draws one feature of one point.
type Value = func(rng *rand.Rand, row, feature int) float64

// awkward are the kinds of points on which a screen could go wrong.
func awkward() map[string]Value {
	times := func(factor float64) Value {
		return func(rng *rand.Rand, row, feature int) float64 { return factor * Blobs(rng, row, feature) }
	}
	nearTies := func(gap float64) Value {
		return func(rng *rand.Rand, _, _ int) float64 { return float64(rng.IntN(3)) + gap*rng.NormFloat64() }
	}
	return map[string]Value{
		"ties":                            nearTies(0),
		"ties but for float16's last bit": nearTies(1e-3),
		"ties but for float32's last bit": nearTies(1e-7),
		"ties but for float64's last bit": nearTies(3e-16),
		"one value":                       func(*rand.Rand, int, int) float64 { return -0.1 },
		"an offset":                       func(rng *rand.Rand, _, _ int) float64 { return 1e9 + rng.NormFloat64() },
		"two offsets":                     func(rng *rand.Rand, row, _ int) float64 { return float64(row%2)*1e9 + rng.NormFloat64() },
		"tight clouds":                    func(rng *rand.Rand, row, feature int) float64 { return float64((row+feature)%4*30) + rng.NormFloat64() },
		"under float16's range":           times(1e-6),
		"over float16's range":            times(2e4),
		"tiny":                            times(1e-21),
		"vanishing":                       times(1e-170),
		"huge":                            times(1e30),
		"float32 at first": func(rng *rand.Rand, row, feature int) float64 {
			if row < 250 {
				return float64(float32(Blobs(rng, row, feature)))
			}
			return Blobs(rng, row, feature)
		},
		"outliers": func(rng *rand.Rand, row, feature int) float64 {
			if row%50 == 49 {
				return math.Pow(1e9, float64(1+row/50%5)) * rng.NormFloat64()
			}
			return Blobs(rng, row, feature)
		},
	}
}

// Cases returns small cases that reach every kernel of every device, with every awkward kind of points.
func Cases() (all []Case) {
	kinds := awkward()
	for i, name := range slices.Sorted(maps.Keys(kinds)) {
		for _, dims := range []int{2, 3, 9, []int{20, 70}[i%2]} {
			all = append(all, Case{fmt.Sprintf("%s in %d", name, dims), 280, dims, 9 + i%3*5, kinds[name], i%4 == 0})
		}
	}
	for _, shape := range [][3]int{
		{1, 1, 1}, {63, 1, 2}, {65, 2, 3}, {129, 4, 4}, {5000, 3, 3}, {3000, 3, 64}, {1100, 7, 5}, {9000, 2, 64}, {300, 8, 1}, {3000, 16, 33}, {700, 17, 70},
		{700, 37, 17}, {300, 64, 9}, {300, 65, 9}, {600, 128, 40}, {300, 130, 20}, {70, 1024, 9}, {2500, 1, 800}, {150, 2, 4096}, {30, 8, 4096},
	} {
		all = append(all, Case{fmt.Sprintf("%dx%d k=%d", shape[0], shape[1], shape[2]), shape[0], shape[1], shape[2], Blobs, false})
	}
	return all
}

// Run checks a device on every case, and then from several goroutines at once.
func Run(t *testing.T, device lloyd.Device) {
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) { c.Check(t, device, 1) })
	}
	t.Run("concurrently", func(t *testing.T) {
		var users sync.WaitGroup
		for i := range 6 {
			users.Go(func() { Case{Rows: 500 + 300*i, Dims: 1 + i, K: 3 + 2*i, Value: Blobs}.Check(t, device, uint64(i)) })
		}
		users.Wait()
	})
}

// Points returns the case's points, as one block and cut at random, and a space for them.
func (c Case) Points(rng *rand.Rand) (all lloyd.Block, points lloyd.Points, space *lloyd.Space) {
	space = &lloyd.Space{Zoom: 0.7}
	for feature := range c.Dims {
		column := make([]float64, c.Rows)
		for row := range column {
			column[row] = c.Value(rng, row, feature)
		}
		_, exponent := math.Frexp(max(slices.Max(column), -slices.Min(column)))
		all.Columns, space.Grid = append(all.Columns, column), append(space.Grid, math.Ldexp(1, 62-exponent))
		space.Origin, space.Factor = append(space.Origin, column[0]), append(space.Factor, []float64{1, 1, 0.3, 0}[feature%4])
	}
	space.Middle = space.Origin
	for row := 0; row < c.Rows && c.Weighted; row++ {
		all.Weights = append(all.Weights, 1+rng.Int64N(1<<(row%40)))
	}
	for lo := 0; lo < c.Rows; {
		hi := min(lo+rng.IntN(1+c.Rows>>rng.IntN(8)+1), c.Rows)
		points, lo = append(points, all.Slice(lo, hi)), hi
	}
	return all, points, space
}

// Check runs rounds as a fit does, and upsets them as a search does: a centroid jumps, or their number changes.
func (c Case) Check(t testing.TB, device lloyd.Device, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	all, points, space := c.Points(rng)
	resident := device.Load(points)
	defer resident.Close()
	checkSurvey(t, resident, all, space.Grid)
	resident.SetSpace(space)
	var centroids []float64
	for range c.K {
		centroids = all.AppendRow(centroids, rng.IntN(c.Rows))
	}
	for round := range 12 {
		switch round {
		case 5:
			all.AppendRow(centroids[:0], rng.IntN(c.Rows))
		case 8:
			centroids = centroids[:max(c.K-1, 1)*c.Dims]
		}
		wantClusters, wantSquares, wantSums := plain(all, space, centroids)
		if round%4 != 2 {
			if sums, err := resident.Round(centroids); err != nil || !reflect.DeepEqual(sums, wantSums) {
				t.Errorf("round %d gives other sums than plain loops do (%v)", round, err)
				return
			}
		}
		if round%2 == 0 {
			clusters, squares := make([]int32, c.Rows), slices.Repeat([]float64{-1}, c.Rows)
			if err := resident.Nearest(centroids, clusters, squares); err != nil || !slices.Equal(clusters, wantClusters) || !slices.Equal(squares, wantSquares) {
				t.Errorf("round %d gives other clusters or squares than plain loops do (%v)", round, err)
				return
			}
		}
		if round%3 == 1 || round == 6 {
			var want exact.Sum
			all.Weigh(wantSquares)
			want.AddAll(wantSquares)
			if inertia, err := resident.Inertia(centroids); err != nil || *inertia != want {
				t.Errorf("round %d gives another inertia than plain loops do (%v)", round, err)
				return
			}
		}
		centroids = space.Means(wantSums, centroids)
	}
}

func checkSurvey(t testing.TB, resident lloyd.Resident, all lloyd.Block, grid []float64) {
	var wantLargest []float64
	var wantMoments []exact.Moments
	for feature, column := range all.Columns {
		wantLargest = append(wantLargest, max(math.Abs(slices.Max(column)), math.Abs(slices.Min(column))))
		wantMoments = append(wantMoments, exact.MomentsOf(column, grid[feature]))
	}
	if largest, err := resident.Largest(); err != nil || !slices.Equal(largest, wantLargest) {
		t.Errorf("the largest values are %v, and not %v (%v)", largest, wantLargest, err)
	}
	if moments, err := resident.Moments(grid); err != nil || !slices.Equal(moments, wantMoments) {
		t.Errorf("the moments are %v, and not %v (%v)", moments, wantMoments, err)
	}
}

func plain(b lloyd.Block, space *lloyd.Space, centroids []float64) (clusters []int32, squares []float64, sums *lloyd.Sums) {
	dims := len(b.Columns)
	sums = lloyd.NewSums(len(centroids)/dims, dims)
	totals := make([]big.Int, len(centroids))
	var term, weight big.Int
	for row := range b.Len() {
		nearest, least := 0, math.Inf(1)
		for c := range sums.Weights {
			var square float64
			for d, column := range b.Columns {
				delta := (column[row] - centroids[c*dims+d]) * space.Factor[d]
				square += float64(delta * delta)
			}
			if square < least {
				nearest, least = c, square
			}
		}
		clusters, squares = append(clusters, int32(nearest)), append(squares, least)
		sums.Weights[nearest] += b.Weight(row)
		for d, column := range b.Columns {
			total := &totals[nearest*dims+d]
			total.Add(total, term.Mul(term.SetInt64(int64(column[row]*space.Grid[d])), weight.SetInt64(b.Weight(row))))
		}
	}
	word := new(big.Int).SetUint64(math.MaxUint64)
	for i := range totals {
		sums.Totals[i] = exact.Int{Lo: term.And(&totals[i], word).Uint64(), Hi: term.And(term.Rsh(&totals[i], 64), word).Uint64()}
	}
	return clusters, squares, sums
}

// Race returns the work that benchmarks time: 20 plain rounds from the first k of some float32 points in 300 clouds.
func Race(rows, dims, k int) (lloyd.Points, lloyd.Options) {
	const clouds, rowsAtOnce = 300, 1 << 16
	rng, b := rand.New(rand.NewPCG(1, 0)), lloyd.Block{}
	centres := make([][clouds]float64, dims)
	for feature := range centres {
		for cloud := range clouds {
			centres[feature][cloud] = rng.NormFloat64()
		}
		b.Columns = append(b.Columns, scratch.Make[float64](rows))
	}
	pieces := lloyd.Points{b}.Pieces(rowsAtOnce)
	_ = cores.Each(len(pieces), func(i int) error { // which cannot fail
		noise := rand.New(rand.NewPCG(2, uint64(i)))
		for feature, column := range pieces[i].Columns {
			cloud := rand.New(rand.NewPCG(3, uint64(i))) // It gives every feature of a row the same one.
			for row := range column {
				column[row] = float64(float32(centres[feature][cloud.IntN(clouds)] + noise.NormFloat64()))
			}
		}
		return nil
	})
	o := lloyd.Options{Features: make([]string, dims), Unscaled: true, K: k, MaxRounds: 20}
	for row := range k {
		o.Start = b.AppendRow(o.Start, row)
	}
	return lloyd.Points{b}, o
}
