// Package progress lets DoFns tell a launcher in the same process how far they are.
// Beam's metrics cannot: the direct runner hands them over only when the job has ended.
package progress

import "context"

// A Stage is a part of the job that counts its own kind of work.
type Stage int

// The stages, in the order in which they start.
const (
	BytesRead Stage = iota
	RowsRead
	RowsOrdered
	Stages
)

// A Listener is told of n more units of work. It is called from many goroutines.
type Listener func(stage Stage, n int64)

type key struct{}

// With returns a context whose reports go to listen.
func With(ctx context.Context, listen Listener) context.Context {
	return context.WithValue(ctx, key{}, listen)
}

// Report tells the context's listener, if it has one.
func Report(ctx context.Context, stage Stage, n int64) {
	if listen, ok := ctx.Value(key{}).(Listener); ok {
		listen(stage, n)
	}
}
