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
	Start() Func[T, V]
}

// A Func sets the time and value of into from a row, or refuses the row.
type Func[T, V any] func(row T, into *series.Row[V]) (key, tag string, ok bool)

// Register makes a packer known to workers.
func Register[T any, V series.Value[V], P Packer[T, V]](P) {
	wire.Register[series.Block[V]]()
	wire.DoFn4x0(&packFn[T, V, P]{})
	register.Emitter1[T]()
	register.Emitter2[beam.EventTime, *series.Block[V]]()
}

// Blocks turns a PCollection<T> into a PCollection<*series.Block[V]> in the same windows, and the rows that the
// packer refused.
func Blocks[T any, V series.Value[V], P Packer[T, V]](s beam.Scope, rows beam.PCollection, packer P) (blocks, refused beam.PCollection) {
	s = s.Scope("PackRows")
	rows, detached, restore := windowing.Detach(s, rows)
	blocks, refused = beam.ParDo2(s, &packFn[T, V, P]{Packer: packer, Detached: detached}, rows)
	return restore(blocks), restore(refused)
}

// What a bundle holds back, over all its windows.
const (
	maxRows    = 1 << 15
	maxBytes   = 16 << 20
	maxWindows = 1 << 12
	// One row in so many is encoded to learn how large rows are.
	weighEvery = 64
)

type packFn[T any, V series.Value[V], P Packer[T, V]] struct {
	Packer   P
	Detached windowing.Detached

	pack        Func[T, V]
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

func (fn *packFn[T, V, P]) StartBundle(func(beam.EventTime, *series.Block[V]), func(T)) {
	fn.windows, fn.last, fn.rows, fn.bytes = map[beam.EventTime]*draft[V]{}, nil, 0, 0
}

func (fn *packFn[T, V, P]) ProcessElement(at beam.EventTime, row T, emit func(beam.EventTime, *series.Block[V]), refuse func(T)) {
	d := fn.draft(fn.Detached.End(at))
	rows, keys := d.Spare(1)
	key, tag, ok := fn.pack(row, &rows[0])
	if !ok {
		refuse(row)
		return
	}
	code, known := d.keys[key]
	if !known {
		code = d.Key([]byte(key))
		d.keys[key] = code
	}
	if keys[0], rows[0].Tag = code, 0; tag != "" {
		rows[0].Tag = d.Tag(tag)
	}
	d.Keep(1)
	if fn.rows++; fn.rows%weighEvery == 1 {
		fn.scratch, _ = codec.Append(fn.scratch[:0], &rows[0]) // a row that cannot be encoded fails when it is sent
		fn.bytes += weighEvery * len(fn.scratch)
	}
	if fn.rows >= maxRows || fn.bytes >= maxBytes || len(fn.windows) >= maxWindows {
		fn.FinishBundle(emit, refuse)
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

func (fn *packFn[T, V, P]) FinishBundle(emit func(beam.EventTime, *series.Block[V]), refuse func(T)) {
	for end, d := range fn.windows {
		if d.Len() > 0 {
			emit(end, d.Build())
		}
	}
	last := fn.last
	if fn.StartBundle(emit, refuse); last != nil { // its memory serves the next block
		clear(last.keys)
		fn.windows[last.end] = last
	}
}

// A List is many outputs in one element.
type List[T any] struct{ Items []T }

// RegisterList makes Items work for a type.
func RegisterList[T any]() {
	if !wire.Register[List[T]]() {
		return
	}
	wire.DoFn2x0(&itemsFn[T]{})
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
