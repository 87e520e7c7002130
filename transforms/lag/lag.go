// Package lag gives each row its neighbours in time: the row n before or after it, the rows of a sliding window, or the
// values that it lacks.
//
// The transforms take a bounded PCollection of your own row type and a function that gives a row's key and time:
//
//	func bySensor(r Reading) (string, time.Time) { return r.Sensor, r.At }
//
//	func init() { lag.Register(bySensor) }
//
//	pairs := lag.Lag(s, readings, bySensor, 1)
//
// Rows of one key and time are ordered by their exported fields, in order of declaration. Rows in different Beam windows
// never meet, and results carry the timestamp of their window's end, as after a GroupByKey. A key may be of any size:
// a large one is cut into time slices, which changes no result.
package lag

import (
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/codec"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/pack"
)

// An Order gives a row's key and time. It must be a top-level function.
type Order[T any] = func(T) (key string, at time.Time)

// Register makes an Order and its row type known to workers. Call it from an init function.
func Register[T any](order Order[T]) {
	beam.RegisterFunction(order)
	if !wire.Register[Pair[T]]() { // another Order has the same row type
		return
	}
	wire.Register[Window[T]]()
	pack.Register(packer[T]{})
	pack.RegisterList[Pair[T]]()
	pack.RegisterList[Window[T]]()
	pack.RegisterList[T]()
	RegisterKernel(pairKernel[T]{})
	RegisterKernel(windowKernel[T]{})
	RegisterKernel(fillKernel[T]{})
}

// A Pair is a row and one of its neighbours.
type Pair[T any] struct {
	Row   T
	Other T    // the zero value unless Found
	Found bool // false near the start or end of the key's rows
}

// Lag returns a PCollection<Pair[T]> of each row and the one n before it.
func Lag[T any](s beam.Scope, rows beam.PCollection, order Order[T], n int, options ...Option) beam.PCollection {
	const t = check.Transform("lag.Lag")
	t.Positive("n", n)
	return run[T, Pair[T]](t, s, rows, order, pairKernel[T]{reach[T]{Rows: n}}, options)
}

// Lead returns a PCollection<Pair[T]> of each row and the one n after it.
func Lead[T any](s beam.Scope, rows beam.PCollection, order Order[T], n int, options ...Option) beam.PCollection {
	const t = check.Transform("lag.Lead")
	t.Positive("n", n)
	return run[T, Pair[T]](t, s, rows, order, pairKernel[T]{reach[T]{Rows: n, Backward: true}}, options)
}

// A Window is a row and those just before it. Windows share memory, so do not change their Rows.
type Window[T any] struct {
	Rows []T // in order; never empty
}

// Last returns the row that the window was made for.
func (w Window[T]) Last() T { return w.Rows[len(w.Rows)-1] }

// SlidingRows returns a PCollection<Window[T]> of each row and up to n-1 before it.
func SlidingRows[T any](s beam.Scope, rows beam.PCollection, order Order[T], n int, options ...Option) beam.PCollection {
	const t = check.Transform("lag.SlidingRows")
	t.Positive("n", n)
	return run[T, Window[T]](t, s, rows, order, windowKernel[T]{reach[T]{Rows: n}}, options)
}

// SlidingTime returns a PCollection<Window[T]> of each row and those that come before it by less than span.
func SlidingTime[T any](s beam.Scope, rows beam.PCollection, order Order[T], span time.Duration, options ...Option) beam.PCollection {
	const t = check.Transform("lag.SlidingTime")
	if span <= 0 {
		t.Failf("span is %v; it must be above 0", span)
	}
	return run[T, Window[T]](t, s, rows, order, windowKernel[T]{reach[T]{Span: span}}, options)
}

// A Fill returns row with whatever it lacks taken from its neighbour, which has been filled already. It must be a
// top-level function, registered with beam.RegisterFunction. As everywhere in Beam, it must not change anything that
// its arguments point to.
//
// It must not matter which neighbours are filled first: fill(fill(c, b), a) equals fill(c, fill(b, a)). Copying the
// missing fields meets that rule, and so does a running sum.
type Fill[T any] = func(row, neighbour T) T

// FillForward returns a PCollection<T> in which each row is filled from the one before it.
func FillForward[T any](s beam.Scope, rows beam.PCollection, order Order[T], fill Fill[T], options ...Option) beam.PCollection {
	const t = check.Transform("lag.FillForward")
	return run[T, T](t, s, rows, order, fillKernel[T]{Fill: check.Func(t, fill)}, options)
}

// FillBackward returns a PCollection<T> in which each row is filled from the one after it.
func FillBackward[T any](s beam.Scope, rows beam.PCollection, order Order[T], fill Fill[T], options ...Option) beam.PCollection {
	const t = check.Transform("lag.FillBackward")
	return run[T, T](t, s, rows, order, fillKernel[T]{Fill: check.Func(t, fill), Backward: true}, options)
}

func run[T, Out any, K Kernel[boxed[T], nearby[T], nearby[T], pack.List[Out]]](
	t check.Transform, s beam.Scope, rows beam.PCollection, order Order[T], kernel K, options []Option,
) beam.PCollection {
	t.Elements(rows, reflect.TypeFor[T]())
	t.NoSessions(rows)
	t.Registered(reflect.TypeFor[pack.List[Window[T]]](), "lag.Register("+check.ShortName(order)+")")
	t.Encodable(reflect.TypeFor[T]())
	s = s.Scope(string(t))
	blocks, _ := pack.Blocks(s, rows, packer[T]{check.Func(t, order)})
	return pack.Items[Out](s, Windows(s, blocks, kernel, options...))
}

// boxed is a user's row as a Value.
type boxed[T any] struct {
	Nanos int16 // of its time, beyond the microseconds
	Row   T
}

func (b boxed[T]) Compare(o boxed[T]) int { return codec.Compare(b, o) }

type packer[T any] struct{ Order wire.Func[Order[T]] }

func (p packer[T]) Start() pack.Func[T, boxed[T]] {
	order := p.Order.Get()
	return func(row T, into *Row[boxed[T]]) (string, string, bool) {
		key, at := order(row)
		into.Time, into.Value.Nanos, into.Value.Row = at.UnixMicro(), int16(at.Nanosecond()%1000), row
		return key, "", true
	}
}
