// Package windowing lets a DoFn hold elements until its bundle ends without losing their windows.
//
// What FinishBundle emits lands in the global window. So the DoFn runs in the global window, with each element's
// timestamp set to the end of its real one. It keeps elements of different timestamps apart and emits under those
// timestamps, from which the windows are then restored.
package windowing

import (
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
)

func init() {
	register.Function3x0(stamp)
	register.Function4x0(stampPair)
	register.Function4x0(keepOwn)
	register.Function5x0(keepOwnPair)
	register.Emitter1[beam.X]()
	register.Emitter2[beam.X, beam.Y]()
	register.Emitter2[beam.EventTime, beam.X]()
	register.Emitter3[beam.EventTime, beam.X, beam.Y]()
}

// Detached is a field for the DoFn that says whether its input has real windows behind it.
type Detached bool

// End returns the timestamp under which to hold and emit an element that arrived with the given one.
func (d Detached) End(timestamp beam.EventTime) beam.EventTime {
	if d {
		return timestamp
	}
	return mtime.EndOfGlobalWindowTime
}

// Detach moves a collection from fixed or sliding windows to the global one, and returns the function that moves the
// DoFn's outputs back. It leaves other windows alone.
func Detach(s beam.Scope, col beam.PCollection) (beam.PCollection, Detached, func(beam.PCollection) beam.PCollection) {
	strategy := col.WindowingStrategy()
	if kind := strategy.Fn.Kind; kind != window.FixedWindows && kind != window.SlidingWindows {
		return col, false, func(out beam.PCollection) beam.PCollection { return out }
	}
	options := []beam.WindowIntoOption{
		beam.Trigger(strategy.Trigger), beam.PanesDiscard(), beam.AllowedLateness(time.Duration(strategy.AllowedLateness) * time.Millisecond),
	}
	if strategy.AccumulationMode == window.Accumulating {
		options = append(options, beam.PanesAccumulate())
	}
	restore := func(out beam.PCollection) beam.PCollection {
		s := s.Scope("RestoreWindows")
		return parDo(s, keepOwn, keepOwnPair, beam.WindowInto(s, strategy.Fn, out, options...))
	}
	detach := s.Scope("DetachWindows")
	return beam.WindowInto(detach, window.NewGlobalWindows(), parDo(detach, stamp, stampPair, col)), true, restore
}

func parDo(s beam.Scope, single, pair any, col beam.PCollection) beam.PCollection {
	if typex.IsKV(col.Type()) {
		return beam.ParDo(s, pair, col)
	}
	return beam.ParDo(s, single, col)
}

func stamp(w beam.Window, x beam.X, emit func(beam.EventTime, beam.X)) { emit(w.MaxTimestamp(), x) }

func stampPair(w beam.Window, x beam.X, y beam.Y, emit func(beam.EventTime, beam.X, beam.Y)) {
	emit(w.MaxTimestamp(), x, y)
}

// keepOwn drops the copies that sliding windows make.
func keepOwn(w beam.Window, end beam.EventTime, x beam.X, emit func(beam.X)) {
	if w.MaxTimestamp() == end {
		emit(x)
	}
}

func keepOwnPair(w beam.Window, end beam.EventTime, x beam.X, y beam.Y, emit func(beam.X, beam.Y)) {
	if w.MaxTimestamp() == end {
		emit(x, y)
	}
}
