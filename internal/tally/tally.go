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
