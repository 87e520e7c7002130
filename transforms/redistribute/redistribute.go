// Package redistribute moves elements between workers without changing them, their timestamps or their windows.
//
// Runners fuse neighbouring ParDos into one stage, whose parallelism is that of its first. A redistribution ends the
// stage: use one after a step that fans out, or before one that needs other hardware or less concurrency.
package redistribute

import (
	"context"
	"math/rand/v2"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

func init() {
	wire.Register[parcel]()
	wire.DoFn3x2(&wrapValueFn{})
	wire.DoFn2x2(&dealFn{})
	wire.DoFn3x2(&dealPairFn{})
	wire.DoFn4x1(&unwrapValueFn{})
	wire.DoFn4x1(&unwrapFn{})
	wire.DoFn4x1(&unwrapPairFn{})
	register.Iter1[*parcel]()
	register.Emitter2[beam.EventTime, beam.Y]()
	register.Emitter3[beam.EventTime, beam.X, beam.Y]()
}

// Arbitrarily spreads elements over as many workers as the runner likes. It takes any windows.
func Arbitrarily(s beam.Scope, col beam.PCollection) beam.PCollection {
	const t = check.Transform("redistribute.Arbitrarily")
	t.Input(col)
	return beam.Reshuffle(s.Scope(string(t)), col)
}

// ByKey sends the pairs of one key and window to one worker, one after another. They leave when the window fires.
func ByKey(s beam.Scope, col beam.PCollection) beam.PCollection {
	const t = check.Transform("redistribute.ByKey")
	t.Keyed(col)
	t.NoSessions(col)
	s = s.Scope(string(t))
	c, types := codersOf(col)
	return beam.ParDo(s, &unwrapValueFn{c}, beam.GroupByKey(s, beam.ParDo(s, &wrapValueFn{c}, col)), types[1])
}

// Into deals the elements of each window evenly into at most n groups, so that at most n workers run the next stage on
// it. They leave when the window fires.
func Into(s beam.Scope, col beam.PCollection, n int) beam.PCollection {
	const t = check.Transform("redistribute.Into")
	t.Input(col)
	t.NoSessions(col)
	t.Positive("n", n)
	s = s.Scope(string(t))
	c, types := codersOf(col)
	var deal, unwrap any = &dealFn{c, dealer{Groups: n}}, &unwrapFn{c}
	if typex.IsKV(col.Type()) {
		deal, unwrap = &dealPairFn{c, dealer{Groups: n}}, &unwrapPairFn{c}
	}
	return beam.ParDo(s, unwrap, beam.GroupByKey(s, beam.ParDo(s, deal, col)), types...)
}

type dealer struct {
	Groups int
	next   int64
}

// deal goes round the groups from a random one, so that short bundles do not all favour the first.
func (d *dealer) deal() int64 {
	if d.next == 0 {
		d.next = rand.Int64N(1 << 40)
	}
	d.next++
	return d.next % int64(d.Groups)
}

type wrapValueFn struct{ Coders coders }

func (fn *wrapValueFn) ProcessElement(at beam.EventTime, key beam.X, value beam.Y) (beam.X, *parcel) {
	return key, fn.Coders.wrap(at, nil, value)
}

type dealFn struct {
	Coders coders
	Dealer dealer
}

func (fn *dealFn) ProcessElement(at beam.EventTime, value beam.Y) (int64, *parcel) {
	return fn.Dealer.deal(), fn.Coders.wrap(at, nil, value)
}

type dealPairFn dealFn

func (fn *dealPairFn) ProcessElement(at beam.EventTime, key beam.X, value beam.Y) (int64, *parcel) {
	return fn.Dealer.deal(), fn.Coders.wrap(at, key, value)
}

type unwrapValueFn struct{ Coders coders }

func (fn *unwrapValueFn) ProcessElement(ctx context.Context, key beam.X, parcels func(**parcel) bool, emit func(beam.EventTime, beam.X, beam.Y)) error {
	return fn.Coders.unwrap(ctx, parcels, func(p *parcel) { emit(p.at, key, p.value) })
}

type unwrapFn unwrapValueFn

func (fn *unwrapFn) ProcessElement(ctx context.Context, _ int64, parcels func(**parcel) bool, emit func(beam.EventTime, beam.Y)) error {
	return fn.Coders.unwrap(ctx, parcels, func(p *parcel) { emit(p.at, p.value) })
}

type unwrapPairFn unwrapValueFn

func (fn *unwrapPairFn) ProcessElement(ctx context.Context, _ int64, parcels func(**parcel) bool, emit func(beam.EventTime, beam.X, beam.Y)) error {
	return fn.Coders.unwrap(ctx, parcels, func(p *parcel) { emit(p.at, p.key, p.value) })
}
