package inference

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/transforms/internal/calls"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

// timed keeps an input's timestamp while that of its element stands for its window.
type timed[In any] struct {
	At    int64 // Beam refuses a field of type EventTime
	Input In
}

type outcome[In, Out any] struct {
	At     int64
	Result Result[In, Out]
	Failed bool
	Cause  string
}

type stampFn[In any] struct{}

func (*stampFn[In]) ProcessElement(at beam.EventTime, key beam.X, in In) (beam.X, *timed[In]) {
	return key, &timed[In]{int64(at), in}
}

type routeFn[In, Out any] struct{}

var failureCount = beam.NewCounter("trackbeam.inference", "failures")

func (*routeFn[In, Out]) ProcessElement(ctx context.Context, key beam.X, o *outcome[In, Out],
	results func(beam.EventTime, beam.X, Result[In, Out]), failures func(beam.EventTime, beam.X, Failure[In]),
) {
	if o.Failed {
		failureCount.Inc(ctx, 1)
		failures(beam.EventTime(o.At), key, Failure[In]{o.Result.Input, o.Cause})
	} else {
		results(beam.EventTime(o.At), key, o.Result)
	}
}

// A model is a loaded handler.
type model[In, Out any] struct {
	Handler[In, Out]
	caller *calls.Caller
	sound  atomic.Pointer[In] // an input that has succeeded
}

var models calls.Shared[any]

func load[In, Out any](ctx context.Context, h Handler[In, Out], p Params) (*model[In, Out], error) {
	if err := h.Load(ctx); err != nil {
		return nil, fmt.Errorf("loading the model: %w", err)
	}
	m := &model[In, Out]{Handler: h, caller: calls.NewCaller(p.Retries, p.InFlight, 0)}
	m.caller.Healthy = m.healthy
	if err := m.caller.Insist(ctx, m.healthy); err != nil {
		_ = h.Close() // the first error is the one to report
		return nil, fmt.Errorf("the model is not ready: %w", err)
	}
	return m, nil
}

// healthy also tries an input that has succeeded, since a server can say that it is ready and fail every call.
func (m *model[In, Out]) healthy(ctx context.Context) error {
	if h, ok := m.Handler.(interface{ Ready(context.Context) error }); ok {
		if err := h.Ready(ctx); err != nil {
			return err
		}
	}
	if in := m.sound.Load(); in != nil {
		return m.Predict(ctx, []In{*in}, make([]Out, 1))
	}
	return nil
}

// A note is what goes with an input.
type note struct {
	key any
	at  int64
	end beam.EventTime
}

func (m *model[In, Out]) process(ctx context.Context, b *calls.Batch[In, Out, note]) error {
	return m.caller.Settle(ctx, 0, len(b.Inputs), b.Causes, func(ctx context.Context, lo, hi int) error {
		clear(b.Outputs[lo:hi])
		err := m.Predict(ctx, b.Inputs[lo:hi:hi], b.Outputs[lo:hi:hi])
		if err == nil {
			m.sound.Store(new(b.Inputs[lo]))
		}
		return err
	})
}

type predictFn[In, Out any, H Handler[In, Out]] struct {
	Name     string // of the transform, by which its DoFns find their one model
	Handler  H
	Params   Params
	Detached windowing.Detached

	model *model[In, Out]
	queue *calls.Queue[In, Out, note]
}

func (fn *predictFn[In, Out, H]) Setup(ctx context.Context) error {
	loaded, err := models.Acquire(fn.Name, func() (any, error) { return load[In, Out](ctx, fn.Handler, fn.Params) })
	if err != nil {
		models.Release(fn.Name)
		return fault.Report(ctx, err)
	}
	fn.model = loaded.(*model[In, Out])
	return nil
}

func (fn *predictFn[In, Out, H]) StartBundle(ctx context.Context, _ func(beam.EventTime, beam.X, *outcome[In, Out])) {
	fn.queue.Close()
	fn.queue = calls.NewQueue(ctx, fn.Params.Batching, fn.Params.InFlight, fn.model.process)
}

func (fn *predictFn[In, Out, H]) ProcessElement(ctx context.Context, at beam.EventTime, key beam.X, in *timed[In], emit func(beam.EventTime, beam.X, *outcome[In, Out])) error {
	return fault.Report(ctx, fn.queue.Add(in.Input, note{key, in.At, fn.Detached.End(at)}, emitter(ctx, emit)))
}

func (fn *predictFn[In, Out, H]) FinishBundle(ctx context.Context, emit func(beam.EventTime, beam.X, *outcome[In, Out])) error {
	return fault.Report(ctx, fn.queue.Drain(emitter(ctx, emit)))
}

var batchSize = beam.NewDistribution("trackbeam.inference", "batch_size")

func emitter[In, Out any](ctx context.Context, emit func(beam.EventTime, beam.X, *outcome[In, Out])) func(*calls.Batch[In, Out, note]) {
	return func(b *calls.Batch[In, Out, note]) {
		batchSize.Update(ctx, int64(len(b.Inputs)))
		for i, n := range b.Notes {
			o := &outcome[In, Out]{At: n.at, Result: Result[In, Out]{b.Inputs[i], b.Outputs[i]}, Failed: b.Causes[i] != nil}
			if o.Failed {
				o.Cause = b.Causes[i].Error()
			}
			emit(n.end, n.key, o)
		}
	}
}

func (fn *predictFn[In, Out, H]) Teardown() error {
	fn.queue.Close()
	loaded := fn.model
	if fn.model = nil; loaded != nil && models.Release(fn.Name) {
		return loaded.Close()
	}
	return nil
}
