// Package devicetest is the conformance suite that every K-Means device passes. It compares a device, bit for bit, with
// plain loops.
package devicetest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A Case is points, and a number of clusters to divide them into.
type Case struct {
	Name          string
	Rows, Dims, K int
	Value         func(rng *rand.Rand, row, feature int) float64
	Weighted      bool
}

// Blobs are 20 clouds that overlap.
func Blobs(rng *rand.Rand, row, feature int) float64 {
	return 3*math.Sin(float64(row%20*(7+feature*feature))) + rng.NormFloat64()
}

func cases() []Case {
	times := func(factor float64) func(*rand.Rand, int, int) float64 {
		return func(rng *rand.Rand, row, feature int) float64 { return factor * Blobs(rng, row, feature) }
	}
	all := []Case{
		{"weights", 1500, 3, 9, Blobs, true},
		{"ties", 2000, 2, 12, func(rng *rand.Rand, _, _ int) float64 { return float64(rng.IntN(5)) }, false},
		{"one value", 200, 3, 9, func(*rand.Rand, int, int) float64 { return -0.1 }, false},
		{"an offset", 1500, 3, 10, func(rng *rand.Rand, _, _ int) float64 { return 1e9 + rng.NormFloat64() }, false},
		{"two offsets", 1500, 2, 10, func(rng *rand.Rand, row, _ int) float64 { return float64(row%2)*1e9 + rng.NormFloat64() }, true},
		{"ties but for float32's last bit", 2000, 3, 16, func(rng *rand.Rand, _, _ int) float64 { return float64(rng.IntN(3)) + 1e-7*rng.NormFloat64() }, false},
		{"tiny", 500, 3, 9, times(1e-21), false},
		{"vanishing", 500, 3, 9, times(1e-170), false},
		{"huge", 500, 3, 9, times(1e30), false},
		{"outliers", 1500, 3, 9, func(rng *rand.Rand, row, feature int) float64 {
			if row%300 == 299 {
				return math.Pow(1e9, float64(1+row/300)) * rng.NormFloat64()
			}
			return Blobs(rng, row, feature)
		}, false},
	}
	for _, shape := range [][3]int{
		{1, 1, 1}, {63, 1, 2}, {65, 2, 3}, {129, 4, 4}, {5000, 3, 3}, {9000, 2, 64}, {3000, 16, 33}, {700, 37, 17}, {600, 130, 20},
		{170, 1024, 9}, {14000, 1, 800}, {300, 2, 4096},
	} {
		all = append(all, Case{fmt.Sprintf("%dx%d k=%d", shape[0], shape[1], shape[2]), shape[0], shape[1], shape[2], Blobs, false})
	}
	return all
}

// Run checks a device on every case, and then from several goroutines at once.
func Run(t *testing.T, device lloyd.Device) {
	for _, c := range cases() {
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
	resident, err := device.Load(points, space)
	if err != nil {
		t.Error(err)
		return
	}
	defer resident.Close()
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
		centroids = space.Means(wantSums, centroids)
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

// Race returns the work that benchmarks time: 20 plain rounds from the first k of some points in 300 clouds.
func Race(rows, dims, k int) (lloyd.Points, lloyd.Options) {
	rng, b := rand.New(rand.NewPCG(1, 0)), lloyd.Block{}
	clouds := make([]uint16, rows)
	for row := range clouds {
		clouds[row] = uint16(rng.IntN(300))
	}
	for range dims {
		centres, column := make([]float64, 300), scratch.Make[float64](rows)
		for i := range centres {
			centres[i] = rng.NormFloat64()
		}
		for row, cloud := range clouds {
			column[row] = float64(float32(centres[cloud] + rng.NormFloat64()))
		}
		b.Columns = append(b.Columns, column)
	}
	o := lloyd.Options{Features: make([]string, dims), Unscaled: true, K: k, MaxRounds: 20}
	for row := range k {
		o.Start = b.AppendRow(o.Start, row)
	}
	return lloyd.Points{b}, o
}
