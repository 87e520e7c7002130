package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/internal/text"
)

func eachKernel(t *testing.T, test func(t *testing.T, k kernels, rng *rand.Rand)) {
	t.Helper()
	for _, k := range available {
		t.Run(k.name, func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

func randomText(rng *rand.Rand, alphabet string, n int) []byte {
	b := make([]byte, n+text.Padding) // the padding is filled too: it must not be mistaken for content
	for i := range b {
		b[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return b[:n]
}

func TestIndex(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		for n := range 900 {
			buf := randomText(rng, []string{"abcdefg;\n\"\xff", ";", "\n"}[n%3], n/3)
			var wantSeparators, wantStops []uint32
			for i, b := range buf {
				if b == ';' || b == '\n' {
					wantSeparators = append(wantSeparators, uint32(i))
				}
				if b == '"' || b == '\n' {
					wantStops = append(wantStops, uint32(i))
				}
			}
			separators, stops := make([]uint32, cap(buf)), make([]uint32, cap(buf))
			a, b := k.index(buf, ';', '\n', separators, stops)
			if !slices.Equal(separators[:a], wantSeparators) || !slices.Equal(stops[:b], wantStops) {
				t.Fatalf("index(%q) = %v, %v", buf, separators[:a], stops[:b])
			}
		}
	})
}

func TestDecimals(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		cells := text.Cells{Buf: randomText(rng, "01234567890123456789012345678901234567890123456789..,--/:x", 1<<16)}
		for range 100_000 {
			lo := rng.Uint32N(1<<16 - 20)
			cells.Spans = append(cells.Spans, text.Span{Lo: lo, Hi: lo + rng.Uint32N(20)})
		}
		got := make([]float64, len(cells.Spans))
		k.decimals(cells, got)
		for i := range got {
			cell := strings.ReplaceAll(string(cells.At(i)), ",", ".")
			want, err := strconv.ParseFloat(cell, 64)
			if err != nil || len(strings.NewReplacer("-", "", ".", "").Replace(cell)) > maxDigits {
				want = math.NaN()
			}
			if math.Float64bits(got[i]) != math.Float64bits(want) && (!math.IsNaN(want) || !math.IsNaN(got[i])) {
				t.Fatalf("decimals(%q) = %v, want %v", cells.At(i), got[i], want)
			}
		}
	})
}

func TestArcsGiveTheSameBitsAsArc(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		for n := 1; n < 400; n++ {
			lat, lon := []float64{rng.Float64()*180 - 90}, []float64{rng.Float64()*360 - 180}
			for i := range n {
				size := math.Pow10(-rng.IntN(8)) * float64(rng.IntN(3))
				lat = append(lat, max(-90, min(90, lat[i]+rng.NormFloat64()*size)))
				lon = append(lon, lon[i]+rng.NormFloat64()*size)
			}
			got := make([]int64, n)
			k.arcs(lat, lon, got)
			for i := range got {
				if want := Arc(lat[i], lon[i], lat[i+1], lon[i+1]); got[i] != want {
					t.Fatalf("step %d of %d is %d, want %d", i, n, got[i], want)
				}
			}
		}
	})
}

func TestNearest(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		for range 300 {
			dims, n, lo := 1+rng.IntN(6), rng.IntN(40), rng.IntN(5)
			random := func(n int) []float64 { // few values, so that there are ties
				v := make([]float64, n)
				for i := range v {
					v[i] = float64(rng.IntN(4)) / 7
				}
				return v
			}
			columns := make([][]float64, dims)
			for d := range columns {
				columns[d] = random(lo + n)
			}
			centroids := random(dims * (1 + rng.IntN(9)))
			clusters, squares := make([]int32, n), make([]float64, n)
			k.nearest(columns, lo, centroids, clusters, squares)
			for i := range n {
				all := make([]float64, len(centroids)/dims)
				for j, c := range centroids {
					all[j/dims] += float64((columns[j%dims][lo+i] - c) * (columns[j%dims][lo+i] - c))
				}
				if want := slices.Min(all); squares[i] != want || int(clusters[i]) != slices.Index(all, want) {
					t.Fatalf("got cluster %d at %v among %v", clusters[i], squares[i], all)
				}
			}
		}
	})
}
