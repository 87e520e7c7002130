package geo

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"
	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
)

// A DoFn cannot read the watermark, and an id's own state cannot know that its first fix is late. So rows pass one of a
// few gates. Every gate hears of every window, learns by a timer when it closes, and holds the watermark at the last
// closed one. What a gate admits is thus never late further on.
const gates = 16

// mostAhead is how far a fix may be ahead of the worker's clock. It would otherwise wait in state for years.
const mostAhead = 24 * time.Hour

// A parcel is rows of one window.
type parcel[T any] struct {
	End  int64 // in milliseconds
	Rows []T
}

// parcelFn applies rule 1, and packs rows so that the cost of state is not paid for each.
type parcelFn[T any] struct {
	FixOf  wire.Func[FixOf[T]]
	Timing Timing

	fixOf FixOf[T]
	held  map[int64]*heldWindow[T]
	rows  int
}

type heldWindow[T any] struct {
	earliest beam.EventTime
	byGate   [gates][]T
}

func (fn *parcelFn[T]) StartBundle(func(beam.EventTime, int, *parcel[T]), func(Rejected[T])) {
	fn.fixOf, fn.held, fn.rows = fn.FixOf.Get(), map[int64]*heldWindow[T]{}, 0
}

func (fn *parcelFn[T]) ProcessElement(ctx context.Context, at beam.EventTime, row T, emit func(beam.EventTime, int, *parcel[T]), rejected func(Rejected[T])) {
	fix := fn.fixOf(row)
	if reason := fix.fault(); reason != track.None {
		rejected(turnAway(ctx, row, reason))
		return
	} else if time.Until(fix.Time) > mostAhead {
		rejected(turnAway(ctx, row, track.Future))
		return
	}
	end, gate := fn.Timing.endOf(fix.Time.UnixMilli()), xxh3.HashString(strings.TrimSpace(fix.ID))%gates
	w := fn.held[end]
	if w == nil {
		w = &heldWindow[T]{earliest: at}
		fn.held[end] = w
	}
	w.earliest, w.byGate[gate] = min(w.earliest, at), append(w.byGate[gate], row)
	const mostRows = 1 << 15
	if fn.rows++; fn.rows == mostRows {
		fn.FinishBundle(emit, rejected)
	}
}

func (fn *parcelFn[T]) FinishBundle(emit func(beam.EventTime, int, *parcel[T]), _ func(Rejected[T])) {
	for end, w := range fn.held {
		for gate, rows := range w.byGate {
			emit(w.earliest, gate, &parcel[T]{end, rows})
		}
	}
	clear(fn.held)
	fn.rows = 0
}

// wakeGatesFn has each gate hold the watermark from the start.
type wakeGatesFn[T any] struct{}

func (*wakeGatesFn[T]) ProcessElement(_ []byte, emit func(int, *parcel[T])) {
	for gate := range gates {
		emit(gate, &parcel[T]{End: int64(mtime.MinTimestamp)})
	}
}

// holdTag marks the timer that holds the watermark. Any other has the end of its window as its tag.
const holdTag = "hold"

type gateFn[T any] struct {
	FixOf  wire.Func[FixOf[T]]
	Timing Timing

	Closed state.Value[int64] // the end of the last closed window
	Timer  timers.EventTime   // one family, since a bundle with two can hang on Prism

	original bool // only the direct runner uses a DoFn that has not been through JSON
}

func newGate[T any](fixOf wire.Func[FixOf[T]], t Timing) *gateFn[T] {
	return &gateFn[T]{fixOf, t, state.MakeValueState[int64]("closed"), timers.InEventTime("timer"), true}
}

func (fn *gateFn[T]) Setup() error {
	if fn.original {
		return errors.New("a stream needs state and timers, which the direct runner lacks; use Prism or Dataflow")
	}
	return nil
}

func (fn *gateFn[T]) ProcessElement(ctx context.Context, sp state.Provider, tp timers.Provider, _ int, p *parcel[T],
	admit func(beam.EventTime, string, *parcel[T]), rejected func(Rejected[T]),
) error {
	closed, awake, err := fn.Closed.Read(sp)
	if err == nil && !awake {
		closed = int64(mtime.MinTimestamp)
		err = fn.closeUpTo(sp, tp, closed)
	}
	if err != nil {
		return err
	}
	if p.End <= closed {
		for _, row := range p.Rows {
			rejected(turnAway(ctx, row, track.Late))
		}
		return nil
	}
	fn.Timer.Set(tp, time.UnixMilli(p.End-1).Add(fn.Timing.Lateness), timers.WithTag(strconv.FormatInt(p.End, 10)), timers.WithNoOutputTimestamp())
	fixOf, byID := fn.FixOf.Get(), map[string][]T{}
	for _, row := range p.Rows {
		id := strings.TrimSpace(fixOf(row).ID)
		byID[id] = append(byID[id], row)
	}
	for id, rows := range byID {
		admit(beam.EventTime(p.End-fn.Timing.Window.Milliseconds()), id, &parcel[T]{p.End, rows})
	}
	return nil
}

func (fn *gateFn[T]) OnTimer(_ context.Context, sp state.Provider, tp timers.Provider, _ int, timer timers.Context,
	_ func(beam.EventTime, string, *parcel[T]), _ func(Rejected[T]),
) error {
	if timer.Tag == holdTag { // the stream has ended
		return nil
	}
	end, err := strconv.ParseInt(timer.Tag, 10, 64)
	if err != nil {
		return err
	}
	if closed, _, err := fn.Closed.Read(sp); err != nil || end <= closed {
		return err
	}
	return fn.closeUpTo(sp, tp, end)
}

func (fn *gateFn[T]) closeUpTo(sp state.Provider, tp timers.Provider, end int64) error {
	fn.Timer.Set(tp, mtime.EndOfGlobalWindowTime.ToTime(), timers.WithTag(holdTag), timers.WithOutputTimestamp(time.UnixMilli(end)))
	return fn.Closed.Write(sp, end)
}
