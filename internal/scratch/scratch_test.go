package scratch

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNthIsWhatSortingGives(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for size := 1; size < 600; size++ {
		items := make([]int, size)
		for i := range items {
			items[i] = rng.IntN([]int{1, 3, 1e9}[size%3])
		}
		n := rng.IntN(size)
		if want, got := slices.Sorted(slices.Values(items))[n], Nth(items, n); got != want {
			t.Fatalf("item %d of %d is %d, want %d", n, size, got, want)
		}
	}
}

func TestFill(t *testing.T) {
	for n := range 200 {
		items := make([]int, n+1)
		if Fill(items[:n], 7); slices.Index(items, 0) != n {
			t.Fatalf("filling %d gives %v", n, items)
		}
	}
}
