// Package calls batches a DoFn's elements into calls on a service, and retries those. Inference and the throttled sink
// share it.
package calls

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/trackbeam/trackbeam/internal/codec"
)

// Batching bounds a batch. A field that is 0 takes its default.
type Batching struct {
	MaxCount int           // 64
	MaxBytes int           // 1 MiB, as encoded; a larger element goes alone
	MaxWait  time.Duration // 50 ms from its first element
}

// Validate reports a negative bound.
func (b Batching) Validate() error {
	if b.MaxCount < 0 || b.MaxBytes < 0 || b.MaxWait < 0 {
		return fmt.Errorf("the batching is %+v; no bound may be negative", b)
	}
	return nil
}

// A Batch is elements on their way through a call. The Queue reuses its memory.
type Batch[In, Out, Note any] struct {
	Inputs  []In
	Outputs []Out
	Causes  []error // of the inputs that failed by themselves
	Notes   []Note  // what the DoFn keeps with each input

	bytes int
	err   error
}

// A Queue gathers elements into batches and has several processed at once. Its methods are for the DoFn's goroutine, on
// which it also hands over each finished batch.
type Queue[In, Out, Note any] struct {
	limits  Batching
	process func(context.Context, *Batch[In, Out, Note]) error
	ctx     context.Context //nolint:containedctx // lives for one bundle
	cancel  context.CancelFunc
	encoded []byte

	idle, done chan *Batch[In, Out, Note]
	running    sync.WaitGroup
	mu         sync.Mutex
	open       *Batch[In, Out, Note]
	timer      *time.Timer
}

// NewQueue returns a queue with room for one more batch than are in flight, so that the next is always ready.
func NewQueue[In, Out, Note any](ctx context.Context, b Batching, inFlight int, process func(context.Context, *Batch[In, Out, Note]) error) *Queue[In, Out, Note] {
	q := &Queue[In, Out, Note]{
		limits:  Batching{cmp.Or(b.MaxCount, 64), cmp.Or(b.MaxBytes, 1<<20), cmp.Or(b.MaxWait, 50*time.Millisecond)},
		process: process, idle: make(chan *Batch[In, Out, Note], inFlight+1), done: make(chan *Batch[In, Out, Note], inFlight+1),
	}
	q.ctx, q.cancel = context.WithCancel(ctx)
	for range cap(q.idle) {
		q.idle <- new(Batch[In, Out, Note])
	}
	return q
}

// Add adds an element. It waits while all batches are in use.
func (q *Queue[In, Out, Note]) Add(in In, note Note, finished func(*Batch[In, Out, Note])) (err error) {
	if q.encoded, err = codec.Append(q.encoded[:0], &in); err != nil {
		return err
	}
	for len(q.done) > 0 && err == nil {
		err = q.collect(finished)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open != nil && q.open.bytes+len(q.encoded) > q.limits.MaxBytes {
		q.send()
	}
	if q.open == nil && len(q.idle) == 0 && err == nil {
		err = q.collect(finished)
	}
	if err != nil {
		return err
	}
	if q.open == nil {
		b := <-q.idle
		q.open, q.timer = b, time.AfterFunc(q.limits.MaxWait, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.open == b {
				q.send()
			}
		})
	}
	b := q.open
	if b.Inputs, b.Notes, b.bytes = append(b.Inputs, in), append(b.Notes, note), b.bytes+len(q.encoded); len(b.Inputs) == q.limits.MaxCount {
		q.send()
	}
	return nil
}

func (q *Queue[In, Out, Note]) send() {
	b := q.open
	if q.open = nil; b == nil {
		return
	}
	q.timer.Stop()
	b.Outputs, b.Causes = append(b.Outputs[:0], make([]Out, len(b.Inputs))...), append(b.Causes[:0], make([]error, len(b.Inputs))...)
	q.running.Go(func() {
		b.err = q.process(q.ctx, b)
		q.done <- b
	})
}

func (q *Queue[In, Out, Note]) collect(finished func(*Batch[In, Out, Note])) error {
	b := <-q.done
	if b.err != nil {
		q.cancel()
		return b.err
	}
	finished(b)
	b.Inputs, b.Notes, b.bytes = b.Inputs[:0], b.Notes[:0], 0
	q.idle <- b
	return nil
}

// Drain sends what is left, and waits for all batches.
func (q *Queue[In, Out, Note]) Drain(finished func(*Batch[In, Out, Note])) (err error) {
	q.mu.Lock()
	q.send()
	q.mu.Unlock()
	for len(q.idle) < cap(q.idle) && err == nil {
		err = q.collect(finished)
	}
	return err
}

// Close gives up any calls that are in flight. It may be called on nil.
func (q *Queue[In, Out, Note]) Close() {
	if q == nil {
		return
	}
	q.cancel()
	q.mu.Lock()
	q.open = nil
	q.mu.Unlock()
	q.running.Wait()
}
