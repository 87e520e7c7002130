package geo

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

// Timing says how Follow treats time. Start from DefaultTiming.
type Timing struct {
	Window   time.Duration // whole seconds
	Lateness time.Duration // a window closes when the watermark is this far past its end
	Idle     time.Duration // an id is forgotten after a silence this long, and its next fix has no step
}

// DefaultTiming has windows of five minutes, which stay open for one more.
func DefaultTiming() Timing {
	return Timing{Window: 5 * time.Minute, Lateness: time.Minute, Idle: 24 * time.Hour}
}

// Validate reports a duration that makes no sense.
func (t Timing) Validate() error {
	if t.Window < time.Second || t.Window%time.Second != 0 || t.Lateness < 0 || t.Idle <= 0 {
		return fmt.Errorf("the timing is %+v; Window must be whole seconds, Idle above 0, and Lateness 0 or more", t)
	}
	return nil
}

// endOf returns the end of the window that holds a time, both in milliseconds.
func (t Timing) endOf(at int64) int64 {
	size := t.Window.Milliseconds()
	return at - (at%size+size)%size + size
}

// A Filled is a blank fix's row, and the position that it was given.
type Filled[T any] struct {
	Row T
	At  Point
}

// FollowOutputs are what Follow makes of a stream. Each row counts in Totals, or is in Filled or Rejected.
type FollowOutputs struct {
	Steps  beam.PCollection // Step[T], in fixed windows
	Filled beam.PCollection // Filled[T], in fixed windows
	Totals beam.PCollection // *columnar.Batch of TotalsSchema, in fixed windows
	// Rejected is of Rejected[T], with the further reasons late and future. It is in the global window, and its timestamps
	// may be behind the watermark: a runner would drop such rows at a grouping by event time.
	Rejected beam.PCollection
}

// Follow applies rules 1 to 8 to a stream in the global window, whose watermark follows the fixes' times. It needs a
// runner with state and timers. docs/stream.md says where the result can differ from a batch's.
func Follow[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, timing Timing) FollowOutputs {
	const t = check.Transform("geo.Follow")
	fn := checked(t, rows, fixOf)
	t.Global(rows)
	t.Valid(cmp.Or(p.Validate(), timing.Validate()))
	s = s.Scope(string(t))
	t.Valid(keepPrismFromSplitting())

	parcels, invalid := beam.ParDo2(s, &parcelFn[T]{FixOf: fn, Timing: timing}, rows)
	parcels = beam.Flatten(s, parcels, beam.ParDo(s, &wakeGatesFn[T]{}, beam.Impulse(s)))
	admitted, late := beam.ParDo2(s, newGate[T](fn, timing), parcels)
	steps, filled, sums, dropped := beam.ParDo4(s, newFollower[T](fn, p.rules(), timing), admitted)

	windowed := func(name string, col beam.PCollection) beam.PCollection {
		return beam.WindowInto(s.Scope(name), window.NewFixedWindows(timing.Window), col)
	}
	return FollowOutputs{
		Steps: windowed("Steps", steps), Filled: windowed("Filled", filled), Rejected: beam.Flatten(s, invalid, late, dropped),
		Totals: beam.ParDo(s, totalWindow, beam.GroupByKey(s, beam.AddFixedKey(s, windowed("Totals", sums)))),
	}
}

// keepPrismFromSplitting adds to Beam's --experiments. Prism splits a bundle that seems slow, and if it is of timers it
// fires them again while the first still runs, so that rows count twice: https://github.com/apache/beam/issues/35771.
func keepPrismFromSplitting() error {
	const experiment = "prism_disable_sdf_split"
	f := flag.Lookup("experiments") // defined if a runner that takes them is linked
	if f == nil || strings.Contains(f.Value.String(), experiment) {
		return nil
	}
	return f.Value.Set(strings.TrimPrefix(f.Value.String()+","+experiment, ","))
}

func init() {
	wire.Register[windowSums]()
	beam.RegisterDoFn(totalWindow)
}

func registerFollow[T any]() {
	wire.Register[Filled[T]]()
	wire.Register[parcel[T]]()
	wire.Register[memory[T]]()
	var none wire.Func[FixOf[T]]
	for _, fn := range []any{&parcelFn[T]{}, &wakeGatesFn[T]{}, newGate[T](none, Timing{}), newFollower[T](none, track.Rules{}, Timing{})} {
		beam.RegisterDoFn(fn)
	}
}
