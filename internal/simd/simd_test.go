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
		for n := range 9000 {
			newline := "\n\r"[n%2]
			buf := randomText(rng, []string{"abcdefg;\n\"\xff", ";", "\n", "a;\r\n\"", strings.Repeat("a;", 40) + "\"\n", "a;\n"}[n/2%6], n/30)
			wantSeparators, wantStops := make([]uint32, cap(buf)), make([]uint32, cap(buf))
			wantA, wantB := indexQuoted(buf, ';', newline, wantSeparators, wantStops)
			separators, stops := make([]uint32, cap(buf)), make([]uint32, cap(buf))
			a, b, quoted := k.index(buf, ';', newline, separators, stops)
			if !slices.Equal(separators[:a], wantSeparators[:wantA]) || !slices.Equal(stops[:b], wantStops[:wantB]) || quoted != slices.Contains(buf, '"') {
				t.Fatalf("index(%q) = %v, %v", buf, separators[:a], stops[:b])
			}
		}
		buf, separators, stops := append(make([]byte, 0, 100), "a;\"b;c\"\r\n\"d\"e;\"f\n"...), make([]uint32, 100), make([]uint32, 100)
		if a, b, _ := k.index(buf, ';', '\n', separators, stops); !slices.Equal(separators[:a], []uint32{1, 8, 13, 16}) || !slices.Equal(stops[:b], []uint32{8, 12, 15, 16}) {
			t.Errorf("index(%q) = %v, %v", buf, separators[:a], stops[:b])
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
