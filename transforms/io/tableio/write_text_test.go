package tableio

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestFloatsHaveTheFewestDigitsThatReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		x := float64(rng.Int64N(2e15)-1e15) / math.Pow10(rng.IntN(10))
		if rng.IntN(2) == 0 {
			x = float64(rng.Int64N(2000)-1000) / math.Pow10(rng.IntN(10))
		}
		want := strconv.FormatFloat(x, 'f', -1, 64)
		if !strings.Contains(want, ".") {
			want += ".0"
		}
		if got := string(appendFloat(nil, x)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
