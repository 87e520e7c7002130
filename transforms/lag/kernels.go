package lag

import (
	"iter"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/pack"
)

// Every kernel here looks one way only. One that looks ahead is one that looks back, run on reversed rows.

// nearby is the rows at the end of a slice, or those that come before one.
type nearby[T any] struct{ Rows []Row[boxed[T]] }

// oriented reverses s in place if the kernel runs backward.
func oriented[T any](s []T, backward bool) []T {
	if backward {
		slices.Reverse(s)
	}
	return s
}

// carry gives each slice what join makes of the edges before it.
func carry[T any](edges []nearby[T], backward bool, join func(before, edge nearby[T]) nearby[T]) []nearby[T] {
	edges, around := oriented(edges, backward), make([]nearby[T], len(edges))
	for i := 1; i < len(edges); i++ {
		around[i] = join(around[i-1], edges[i-1])
	}
	return oriented(around, backward)
}

// extended yields each track's rows after those that come before it, with the index of the first of its own.
func extended[T any](tracks iter.Seq[Track[boxed[T]]], around *nearby[T], backward bool) iter.Seq2[[]Row[boxed[T]], int] {
	return func(yield func([]Row[boxed[T]], int) bool) {
		for track := range tracks {
			rows, own := oriented(track.Rows, backward), 0
			if around != nil {
				rows, own = slices.Concat(around.Rows, rows), len(around.Rows)
			}
			if !yield(rows, own) {
				return
			}
		}
	}
}

// A reach is how far back a kernel looks: so many rows, or else so long.
type reach[T any] struct {
	Rows     int
	Span     time.Duration
	Backward bool
}

// start returns the first row within reach of row i, which is at or after from.
func (r reach[T]) start(rows []Row[boxed[T]], from, i int) int {
	if r.Rows > 0 {
		return max(i+1-r.Rows, 0)
	}
	for ; ; from++ {
		micros, nanos := rows[i].Time-rows[from].Time, rows[i].Value.Nanos-rows[from].Value.Nanos
		if micros <= r.Span.Microseconds()+1 && micros*1000-int64(r.Span) < -int64(nanos) {
			return from
		}
	}
}

func (r reach[T]) tail(rows []Row[boxed[T]]) nearby[T] {
	return nearby[T]{slices.Clone(rows[r.start(rows, 0, len(rows)-1):])}
}

func (r reach[T]) Edge(slice Track[boxed[T]]) nearby[T] {
	return r.tail(oriented(slice.Rows, r.Backward))
}

func (r reach[T]) Stitch(edges []nearby[T]) []nearby[T] {
	return carry(edges, r.Backward, func(before, edge nearby[T]) nearby[T] { return r.tail(slices.Concat(before.Rows, edge.Rows)) })
}

type pairKernel[T any] struct{ reach[T] }

func (k pairKernel[T]) Apply(tracks iter.Seq[Track[boxed[T]]], size int, around *nearby[T]) (*pack.List[Pair[T]], error) {
	pairs := make([]Pair[T], 0, size)
	for rows, own := range extended(tracks, around, k.Backward) {
		for i := own; i < len(rows); i++ {
			pair := Pair[T]{Row: rows[i].Value.Row, Found: i >= k.Rows}
			if pair.Found {
				pair.Other = rows[i-k.Rows].Value.Row
			}
			pairs = append(pairs, pair)
		}
	}
	return &pack.List[Pair[T]]{Items: pairs}, nil
}

type windowKernel[T any] struct{ reach[T] }

func (k windowKernel[T]) Apply(tracks iter.Seq[Track[boxed[T]]], size int, around *nearby[T]) (*pack.List[Window[T]], error) {
	windows := make([]Window[T], 0, size)
	for rows, own := range extended(tracks, around, false) {
		plain := make([]T, len(rows))
		for i := range rows {
			plain[i] = rows[i].Value.Row
		}
		for i, from := own, 0; i < len(rows); i++ {
			from = k.start(rows, from, i)
			windows = append(windows, Window[T]{plain[from : i+1 : i+1]})
		}
	}
	return &pack.List[Window[T]]{Items: windows}, nil
}

// fillKernel's edge is a slice's last row, filled from within the slice.
type fillKernel[T any] struct {
	Fill     wire.Func[Fill[T]]
	Backward bool
}

func fillAll[T any](rows []Row[boxed[T]], fill Fill[T]) []Row[boxed[T]] {
	for i := 1; i < len(rows); i++ {
		rows[i].Value.Row = fill(rows[i].Value.Row, rows[i-1].Value.Row)
	}
	return rows
}

func (k fillKernel[T]) last(rows []Row[boxed[T]]) nearby[T] {
	return nearby[T]{slices.Clone(fillAll(rows, k.Fill.Get())[len(rows)-1:])}
}

func (k fillKernel[T]) Edge(slice Track[boxed[T]]) nearby[T] {
	return k.last(oriented(slice.Rows, k.Backward))
}

func (k fillKernel[T]) Stitch(edges []nearby[T]) []nearby[T] {
	return carry(edges, k.Backward, func(before, edge nearby[T]) nearby[T] { return k.last(slices.Concat(before.Rows, edge.Rows)) })
}

func (k fillKernel[T]) Apply(tracks iter.Seq[Track[boxed[T]]], size int, around *nearby[T]) (*pack.List[T], error) {
	filled, fill := make([]T, 0, size), k.Fill.Get()
	for rows, own := range extended(tracks, around, k.Backward) {
		for _, row := range fillAll(rows, fill)[own:] {
			filled = append(filled, row.Value.Row)
		}
	}
	return &pack.List[T]{Items: filled}, nil
}
