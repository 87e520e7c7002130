package exact

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestIntsAgreeWithBigOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var sum Int
		want, n := new(big.Int), int64(0)
		for range 1 + rng.IntN(20) {
			x, weight := int64(rng.Uint64())>>(1+rng.IntN(63)), 1+rng.Int64N(1<<rng.IntN(50))
			sum, n = sum.Plus(Product(x, weight)).Plus(Of(x)).Minus(Product(x, 1)), n+weight
			want.Add(want, new(big.Int).Mul(big.NewInt(x), big.NewInt(weight)))
		}
		if mean, _ := new(big.Rat).SetFrac(want, big.NewInt(n)).Float64(); sum.big().Cmp(want) != 0 || math.Abs(sum.Mean(n)-mean) > 3e-16*math.Abs(mean) {
			t.Fatalf("got %v with a mean of %v, want %v and %v", sum.big(), sum.Mean(n), want, mean)
		}
	}
}

func TestDeviationSurvivesAnOffset(t *testing.T) {
	for _, offset := range []float64{0, 1e15, -1e15} {
		m := MomentsOf([]float64{offset + 2, offset + 4, offset + 4, offset + 4}, 1024)
		m.Add(MomentsOf([]float64{offset + 5, offset + 5, offset + 7, offset + 9}, 1024))
		if mean, deviation := m.Sum.Mean(8)/1024, m.Deviation(8)/1024; mean != offset+5 || deviation != 2 {
			t.Errorf("got %v ± %v", mean, deviation)
		}
	}
}

func TestSumDoesNotRoundOnTheWay(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		var parts [2]Sum
		want, top := new(big.Float).SetPrec(4000), rng.IntN(2080)-1074
		for i := range 500 {
			x := math.Ldexp(rng.Float64(), top-rng.IntN(70))
			parts[i%2].AddAll([]float64{x, 0})
			want.Add(want, big.NewFloat(x))
		}
		parts[0].Add(&parts[1])
		if sum, _ := want.Float64(); math.Abs(parts[0].Float()-sum) > 1e-15*sum {
			t.Fatalf("got %v, want %v", parts[0].Float(), sum)
		}
	}
}
