package lag

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/series"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

type (
	// A Value is what a row of a Block holds. Compare orders the rows of one key and time, and returns 0 only if they are
	// alike.
	Value[V any] = series.Value[V]
	// A Row is a value at a time, in microseconds since 1970, with an optional tag from a dictionary.
	Row[V any] = series.Row[V]
	// A Track is the rows of one key in order of time, value and tag, or a time slice of them.
	Track[V any] = series.Track[V]
	// A Block is a batch of rows of many keys. A PCollection holds *Block.
	Block[V Value[V]] = series.Block[V]
	// A Builder makes blocks. Its zero value is ready to use.
	Builder[V Value[V]] = series.Builder[V]
)

// A Kernel is the work that Windows does on ordered rows. Its exported fields travel to the workers, and its methods are
// called concurrently. Edge, Around and Out are structs whose exported fields travel between workers.
//
// A large key comes to Apply in time slices. Beforehand, Edge condenses each slice and Stitch works out from all of a
// key's edges what each slice needs to know of the others.
type Kernel[V, Edge, Around, Out any] interface {
	// Edge returns what other slices may need to know of this one. It must not keep the slice's memory.
	Edge(slice Track[V]) Edge
	// Stitch returns what is around each of a key's slices, given their edges in order.
	Stitch(edges []Edge) []Around
	// Apply processes some whole keys, with a nil around, or one slice: size rows in all. The tracks share their Tags.
	// Apply may change their rows, whose memory is reused once it returns.
	Apply(tracks iter.Seq[Track[V]], size int, around *Around) (*Out, error)
}

// DefaultMaxGroupRows is the MaxGroupRows that holds if no option sets another.
const DefaultMaxGroupRows = 1 << 21

// An Option tunes the shuffle. None changes a result.
type Option func(*settings)

type settings struct{ maxGroupRows int }

// MaxGroupRows sets the most rows that one group of the shuffle holds, however few keys there are. Lower it if rows are
// large. A key with more than about 1/32 of it is cut into time slices.
func MaxGroupRows(n int) Option { return func(s *settings) { s.maxGroupRows = n } }

// RegisterKernel makes a kernel's type known to workers. Call it from an init function.
func RegisterKernel[V Value[V], Edge, Around, Out any, K Kernel[V, Edge, Around, Out]](K) {
	wire.Register[Block[V]]()
	wire.Register[samples[V]]()
	wire.Register[series.Plan[V]]()
	wire.Register[series.Piece[V]]()
	wire.Register[note[Edge]]()
	wire.Register[note[Around]]()
	wire.Register[Out]()
	for _, fn := range []any{
		&sampleFn[V]{}, &planFn[V]{}, &cutFn[V]{},
		&edgeFn[V, Edge, Around, Out, K]{}, &stitchFn[V, Edge, Around, Out, K]{}, &applyFn[V, Edge, Around, Out, K]{},
	} {
		beam.RegisterDoFn(fn)
	}
}

// Windows brings each key's rows together, puts them in order and runs kernel on them. It takes a bounded
// PCollection<*Block[V]> and returns a PCollection<*Out>. Rows in different Beam windows never meet.
//
// This is the machinery under the other transforms of this package and of package geo. Use it to write your own.
func Windows[V Value[V], Edge, Around, Out any, K Kernel[V, Edge, Around, Out]](s beam.Scope, blocks beam.PCollection, kernel K, options ...Option) beam.PCollection {
	const t = check.Transform("lag.Windows")
	t.Elements(blocks, reflect.TypeFor[*Block[V]]())
	t.NoSessions(blocks)
	t.Registered(reflect.TypeFor[applyFn[V, Edge, Around, Out, K]](), "lag.RegisterKernel("+reflect.TypeFor[K]().String()+"{})")
	tuned := settings{DefaultMaxGroupRows}
	for _, option := range options {
		option(&tuned)
	}
	t.Positive("MaxGroupRows", tuned.maxGroupRows)
	t.Encodable(reflect.TypeFor[V](), reflect.TypeFor[Edge](), reflect.TypeFor[Around](), reflect.TypeFor[Out]())
	s = s.Scope(string(t))

	plan := planGroups[V](s.Scope("PlanGroups"), blocks, series.SizesFor(tuned.maxGroupRows))
	pieces, sliced := beam.ParDo2(s.Scope("CutBlocks"), &cutFn[V]{}, blocks, beam.SideInput{Input: plan})

	hot := s.Scope("StitchHotKeys")
	edges := beam.ParDo(hot, &edgeFn[V, Edge, Around, Out, K]{Kernel: kernel}, beam.GroupByKey(hot, sliced))
	around := beam.ParDo(hot, &stitchFn[V, Edge, Around, Out, K]{Kernel: kernel}, beam.GroupByKey(hot, edges))

	s = s.Scope("OrderAndApply")
	return beam.ParDo(s, &applyFn[V, Edge, Around, Out, K]{Kernel: kernel}, beam.CoGroupByKey(s, pieces, around))
}

var (
	rowCount   = beam.NewCounter("trackbeam.lag", "rows")
	hotKeys    = beam.NewCounter("trackbeam.lag", "hot_keys")
	timeSlices = beam.NewCounter("trackbeam.lag", "time_slices")
	groupRows  = beam.NewDistribution("trackbeam.lag", "group_rows")
)

// planGroups makes one plan for all Beam windows, since the direct runner's side inputs ignore them.
func planGroups[V Value[V]](s beam.Scope, blocks beam.PCollection, sizes series.Sizes) beam.PCollection {
	sampled := beam.WindowInto(s, window.NewGlobalWindows(), beam.ParDo(s, &sampleFn[V]{Stride: sizes.Stride}, blocks))
	return beam.ParDo(s, &planFn[V]{Sizes: sizes}, beam.Impulse(s), beam.SideInput{Input: sampled})
}

type samples[V Value[V]] struct{ Marks []series.Mark[V] }

type sampleFn[V Value[V]] struct{ Stride int }

func (fn *sampleFn[V]) ProcessElement(block *Block[V], emit func(*samples[V])) {
	if marks := block.Sample(fn.Stride); len(marks) > 0 {
		emit(&samples[V]{marks})
	}
}

type planFn[V Value[V]] struct{ Sizes series.Sizes }

func (fn *planFn[V]) ProcessElement(_ []byte, sampled func(**samples[V]) bool) *series.Plan[V] {
	var marks []series.Mark[V]
	for s := range wire.Values(sampled) {
		marks = append(marks, s.Marks...)
	}
	return series.NewPlan(marks, fn.Sizes)
}

type cutFn[V Value[V]] struct{}

func (*cutFn[V]) ProcessElement(ctx context.Context, block *Block[V], plan *series.Plan[V], all, sliced func(int64, *series.Piece[V])) error {
	pieces, err := plan.Cut(block, spill.From(ctx))
	if err != nil {
		return fault.Report(ctx, err)
	}
	for _, piece := range pieces {
		if all(int64(piece.Group()), piece); piece.Sliced() {
			sliced(int64(piece.Group()), piece)
		}
	}
	return nil
}

// A note is about one time slice.
type note[T any] struct {
	Cell series.Cell
	Says T
}

// eachCell merges cells on all cores, passes their tracks to work and emits what it returns.
func eachCell[V Value[V], T any](ctx context.Context, mergers *sync.Pool, cells []*series.Contents[V], work func(*series.Contents[V], iter.Seq[Track[V]]) (T, error), emit func(T)) error {
	err := cores.Stream(func() cores.Task[T] {
		if len(cells) == 0 || ctx.Err() != nil {
			return nil
		}
		cell := cells[0]
		cells = cells[1:]
		return func(yield func(T)) error {
			merger, ok := mergers.Get().(*series.Merger[V])
			if !ok {
				merger = new(series.Merger[V])
			}
			tracks, err := merger.Merge(cell)
			if err != nil {
				return fault.Report(ctx, err)
			}
			result, err := work(cell, tracks)
			if mergers.Put(merger); err == nil {
				yield(result)
			}
			return err
		}
	}, emit)
	return cmp.Or(err, ctx.Err())
}

type edgeFn[V Value[V], Edge, Around, Out any, K Kernel[V, Edge, Around, Out]] struct {
	Kernel  K
	mergers sync.Pool
}

func (fn *edgeFn[V, Edge, Around, Out, K]) ProcessElement(ctx context.Context, _ int64, pieces func(**series.Piece[V]) bool, emit func([]byte, *note[Edge])) error {
	type keyed struct {
		key  []byte
		edge *note[Edge]
	}
	cells := slices.DeleteFunc(series.Gather(slices.Collect(wire.Values(pieces))), func(c *series.Contents[V]) bool { return !c.Sliced })
	return eachCell(ctx, &fn.mergers, cells, func(cell *series.Contents[V], tracks iter.Seq[Track[V]]) (k keyed, _ error) {
		for slice := range tracks { // there is one
			k = keyed{slices.Clone(slice.Key), &note[Edge]{cell.Cell, fn.Kernel.Edge(slice)}}
		}
		return k, nil
	}, func(k keyed) { emit(k.key, k.edge) })
}

type stitchFn[V Value[V], Edge, Around, Out any, K Kernel[V, Edge, Around, Out]] struct{ Kernel K }

func (fn *stitchFn[V, Edge, Around, Out, K]) ProcessElement(ctx context.Context, _ []byte, group func(**note[Edge]) bool, emit func(int64, *note[Around])) {
	notes := slices.SortedFunc(wire.Values(group), func(a, b *note[Edge]) int { return a.Cell.Index - b.Cell.Index })
	edges := make([]Edge, len(notes))
	for i, n := range notes {
		edges[i] = n.Says
	}
	hotKeys.Inc(ctx, 1)
	timeSlices.Inc(ctx, int64(len(notes)))
	for i, around := range fn.Kernel.Stitch(edges) {
		emit(int64(notes[i].Cell.Group), &note[Around]{notes[i].Cell, around})
	}
}

type applyFn[V Value[V], Edge, Around, Out any, K Kernel[V, Edge, Around, Out]] struct {
	Kernel  K
	mergers sync.Pool
}

func (fn *applyFn[V, Edge, Around, Out, K]) ProcessElement(ctx context.Context, _ int64, pieces func(**series.Piece[V]) bool, notes func(**note[Around]) bool, emit func(*Out)) error {
	cells, rows := series.Gather(slices.Collect(wire.Values(pieces))), int64(0)
	for _, cell := range cells {
		rows += int64(cell.Rows)
	}
	around := map[int]*Around{}
	for n := range wire.Values(notes) {
		around[n.Cell.Index] = &n.Says
	}
	rowCount.Inc(ctx, rows)
	groupRows.Update(ctx, rows)
	defer progress.Report(ctx, progress.RowsOrdered, rows)
	return eachCell(ctx, &fn.mergers, cells, func(cell *series.Contents[V], tracks iter.Seq[Track[V]]) (*Out, error) {
		return fn.Kernel.Apply(tracks, cell.Rows, around[cell.Index])
	}, emit)
}
