// Package tally makes a Beam CombineFn of any type that can add another of its kind to itself.
package tally

// Fn adds up values of type *T without changing any of them.
type Fn[T any, P interface {
	*T
	Add(*T)
}] struct{}

// CreateAccumulator returns the sum of nothing.
func (*Fn[T, P]) CreateAccumulator() *T { return new(T) }

// AddInput adds part to sum.
func (*Fn[T, P]) AddInput(sum, part *T) *T {
	P(sum).Add(part)
	return sum
}

// MergeAccumulators adds b to a.
func (fn *Fn[T, P]) MergeAccumulators(a, b *T) *T { return fn.AddInput(a, b) }

// AddEach adds counts to those of sum, which grows to hold them.
func AddEach(sum, counts []int64) []int64 {
	sum = append(sum, make([]int64, max(len(counts)-len(sum), 0))...)
	for i, n := range counts {
		sum[i] += n
	}
	return sum
}
