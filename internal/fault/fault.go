// Package fault carries a message meant for users through a Beam runner.
//
// Runners flatten errors to text and wrap them in bundle ids and stack traces, so the message is set off by marks
// that survive the trip.
package fault

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
)

const opening, closing = "trackbeam «", "» "

// Mark flags err as one that explains itself. A DoFn calls it on the error that it returns.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

type firstKey struct{}

// Watch returns a context in which Report also keeps the first error, and a function that returns it.
// Prism can run on for a moment after a bundle fails, and then name a consequence of the failure as its cause.
func Watch(ctx context.Context) (_ context.Context, first func() error) {
	kept := new(atomic.Pointer[error])
	return context.WithValue(ctx, firstKey{}, kept), func() error { return *cmp.Or(kept.Load(), new(error)) }
}

// Report is Mark that also tells a launcher in the same process. It is for causes: an error that may only follow from
// another takes Mark.
func Report(ctx context.Context, err error) error {
	if kept, ok := ctx.Value(firstKey{}).(*atomic.Pointer[error]); ok && err != nil {
		kept.CompareAndSwap(nil, &err)
	}
	return Mark(err)
}

type marked struct{ error }

func (m marked) Error() string {
	return opening + strings.ReplaceAll(m.error.Error(), closing, "»\u00a0") + closing
}

func (m marked) Unwrap() error { return m.error }

// Find returns the marked error within a runner's error, or err itself if it holds none.
func Find(err error) error {
	if err == nil {
		return nil
	}
	if m, ok := errors.AsType[marked](err); ok {
		return m.error
	}
	if _, rest, ok := strings.Cut(err.Error(), opening); ok {
		message, _, _ := strings.Cut(rest, closing)
		return errors.New(message)
	}
	return err
}

// The mistakes that both jobs can meet.
var (
	ErrNoInput = errors.New("no input: name a file, a folder or a glob with --input")
	ErrNoRows  = errors.New("the input has no rows; check --input")
)
