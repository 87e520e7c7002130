// Package pack moves a user's rows into blocks and out of lists, so that they share the main job's machinery.
package pack

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/internal/codec"
	"github.com/trackbeam/trackbeam/internal/series"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

// A Packer says how a T goes into a block. Its exported fields travel to the workers.
type Packer[T, V any] interface {
	// Start returns the function that one DoFn calls for each element.
	Start() func(T) (key, tag string, micros int64, value V)
}

// Register makes a packer known to workers.
func Register[T any, V series.Value[V], P Packer[T, V]](P) {
	wire.Register[series.Block[V]]()
	register.DoFn3x0[beam.EventTime, T, func(beam.EventTime, *series.Block[V])](&packFn[T, V, P]{})
	register.Emitter2[beam.EventTime, *series.Block[V]]()
}

// Blocks turns a PCollection<T> into a PCollection<*series.Block[V]> in the same windows.
func Blocks[T any, V series.Value[V], P Packer[T, V]](s beam.Scope, rows beam.PCollection, packer P) beam.PCollection {
	s = s.Scope("PackRows")
	rows, detached, restore := windowing.Detach(s, rows)
	return restore(beam.ParDo(s, &packFn[T, V, P]{Packer: packer, Detached: detached}, rows))
}

// What a bundle holds back, over all its windows.
const (
	maxRows    = 1 << 17
	maxBytes   = 16 << 20
	maxWindows = 1 << 12
	// One row in so many is encoded to learn how large rows are.
	weighEvery = 64
)

type packFn[T any, V series.Value[V], P Packer[T, V]] struct {
	Packer   P
	Detached windowing.Detached

	pack        func(T) (string, string, int64, V)
	windows     map[beam.EventTime]*draft[V]
	last        *draft[V]
	rows, bytes int
	scratch     []byte
}

type draft[V series.Value[V]] struct {
	series.Builder[V]
	end  beam.EventTime
	keys map[string]uint32
}

func (fn *packFn[T, V, P]) Setup() { fn.pack = fn.Packer.Start() }

func (fn *packFn[T, V, P]) StartBundle(func(beam.EventTime, *series.Block[V])) {
	fn.windows, fn.last, fn.rows, fn.bytes = map[beam.EventTime]*draft[V]{}, nil, 0, 0
}

func (fn *packFn[T, V, P]) ProcessElement(at beam.EventTime, row T, emit func(beam.EventTime, *series.Block[V])) {
	key, tag, micros, value := fn.pack(row)
	d := fn.draft(fn.Detached.End(at))
	code, known := d.keys[key]
	if !known {
		code = d.Key([]byte(key))
		d.keys[key] = code
	}
	packed := series.Row[V]{Time: micros, Value: value}
	if tag != "" {
		packed.Tag = d.Tag(tag)
	}
	d.Grow(1)
	d.Add(code, packed)
	if fn.rows++; fn.rows%weighEvery == 1 {
		fn.scratch, _ = codec.Append(fn.scratch[:0], new(value)) // a row that cannot be encoded fails when it is sent
		fn.bytes += weighEvery * len(fn.scratch)
	}
	if fn.rows >= maxRows || fn.bytes >= maxBytes || len(fn.windows) >= maxWindows {
		fn.FinishBundle(emit)
	}
}

func (fn *packFn[T, V, P]) draft(end beam.EventTime) *draft[V] {
	if fn.last == nil || fn.last.end != end {
		if fn.last = fn.windows[end]; fn.last == nil {
			fn.last = &draft[V]{end: end, keys: map[string]uint32{}}
			fn.windows[end] = fn.last
		}
	}
	return fn.last
}

func (fn *packFn[T, V, P]) FinishBundle(emit func(beam.EventTime, *series.Block[V])) {
	for end, d := range fn.windows {
		if d.Len() > 0 {
			emit(end, d.Build())
		}
	}
	last := fn.last
	if fn.StartBundle(emit); last != nil { // its memory serves the next block
		clear(last.keys)
		fn.windows[last.end] = last
	}
}

// A List is many outputs in one element.
type List[T any] struct{ Items []T }

// RegisterList makes Items work for a type.
func RegisterList[T any]() {
	wire.Register[List[T]]()
	register.DoFn2x0[*List[T], func(T)](&itemsFn[T]{})
	register.Emitter1[T]()
}

// Items turns a PCollection<*List[T]> into a PCollection<T>.
func Items[T any](s beam.Scope, lists beam.PCollection) beam.PCollection {
	return beam.ParDo(s.Scope("UnpackRows"), &itemsFn[T]{}, lists)
}

type itemsFn[T any] struct{}

func (*itemsFn[T]) ProcessElement(list *List[T], emit func(T)) {
	for _, item := range list.Items {
		emit(item)
	}
}
