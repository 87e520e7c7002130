package scratch

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Nth returns the item that sorting would put at place n, in linear time. It reorders the items, none of which may be NaN.
func Nth[T cmp.Ordered](items []T, n int) T {
	for len(items) > 16 {
		pivot := items[rand.IntN(len(items))]
		below := partition(items, func(x T) bool { return x < pivot })
		if n < below {
			items = items[:below]
			continue
		}
		if below == 0 {
			if below = partition(items, func(x T) bool { return x == pivot }); n < below {
				return pivot
			}
		}
		items, n = items[below:], n-below
	}
	slices.Sort(items)
	return items[n]
}

// partition moves the wanted items to the front, and returns how many there are.
func partition[T any](items []T, wanted func(T) bool) (n int) {
	for i, x := range items {
		step := 0
		if wanted(x) {
			step = 1
		}
		items[i], items[n], n = items[n], x, n+step
	}
	return n
}
