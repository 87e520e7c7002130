package kmeans

import (
	"context"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
)

type addFindingsFn = tally.Fn[findings, *findings]

func init() {
	wire.Register[progress]()
	wire.Register[findings]()
	for _, fn := range []any{countRows, addRows, &routeFn{}, &passFn{}, &addFindingsFn{}, &advanceFn{}} {
		beam.RegisterDoFn(fn)
	}
}

func route(s beam.Scope, batches beam.PCollection, p Params) (small, large beam.PCollection) {
	rows := combine.Globally(s, addRows, beam.ParDo(s, countRows, batches), combine.Auto())
	return beam.ParDo2(s, &routeFn{p.exactRows()}, batches, beam.SideInput{Input: rows})
}

func countRows(b *columnar.Batch) int64 { return int64(b.Len()) }

func addRows(a, b int64) int64 { return a + b }

type routeFn struct{ MostRows int64 }

func (fn *routeFn) ProcessElement(b *columnar.Batch, total func(*int64) bool, small, large func(*columnar.Batch)) {
	if rows := int64(0); total(&rows) && rows > fn.MostRows {
		large(b)
	} else {
		small(b)
	}
}

// progress is a fit between two passes.
type progress struct {
	Fit   *lloyd.Fit
	Usage gpu.Usage
}

// findings are a pass's, in some of the batches.
type findings struct {
	Pass  lloyd.Pass
	Usage gpu.Usage
}

func (f *findings) Add(o *findings) {
	f.Pass.Add(&o.Pass)
	f.Usage.Add(o.Usage)
}

// distribute unrolls the passes, since Beam has no loops. Those after the fit has converged do nothing.
func distribute(s beam.Scope, batches, state beam.PCollection, p Params) beam.PCollection {
	names := []string{"Survey", "Scale", "Sample"}
	for round := range p.distributedRounds() + 1 { // the last only measures
		names = append(names, fmt.Sprint("Round", round))
	}
	for _, name := range names {
		s := s.Scope(name)
		found := beam.ParDo(s, &passFn{Params: p}, batches, beam.SideInput{Input: state})
		if !p.hasFewBundles() {
			found = combine.Globally(s, &addFindingsFn{}, found, combine.Auto())
		}
		state = beam.ParDo(s, &advanceFn{onDevice{Params: p}}, beam.Impulse(s), beam.SideInput{Input: state}, beam.SideInput{Input: found})
	}
	return state
}

// hasFewBundles reports whether the input is sure to be so small that one worker can add up what each bundle finds.
// That spares each pass two shuffles.
func (p Params) hasFewBundles() bool {
	const timesOneWorkers = 16
	return p.MostRows > 0 && p.MostRows/timesOneWorkers <= p.exactRows()
}

// passFn reads a bundle's batches in the background, and emits what it found in all.
type passFn struct {
	onDevice
	found   *findings
	readers *cores.Group
}

func (fn *passFn) ProcessElement(ctx context.Context, b *columnar.Batch, state *progress, _ func(*findings)) {
	if state.Fit.Stage == lloyd.Done {
		return
	}
	if fn.found == nil {
		fn.found, fn.readers = new(findings), new(cores.Group)
	}
	pass := &fn.found.Pass
	fn.readers.Go(func() error {
		block, _, err := blockOf(b, fn.Params.Features, fn.Params.Skip)
		if err != nil {
			return err
		}
		return state.Fit.Read(ctx, fn.device.Recurring(), block, pass)
	})
}

func (fn *passFn) FinishBundle(ctx context.Context, _ *progress, emit func(*findings)) error {
	found := fn.found
	if fn.found = nil; found == nil {
		return nil
	}
	if err := fn.readers.Wait(); err != nil {
		return fault.Report(ctx, err)
	}
	found.Usage = fn.device.Usage()
	emit(found)
	return nil
}

func (fn *passFn) Teardown() {
	if fn.readers != nil {
		_ = fn.readers.Wait() // the bundle has failed already, or has reported this
	}
	fn.onDevice.Teardown()
}

type advanceFn struct{ onDevice }

func (fn *advanceFn) ProcessElement(ctx context.Context, _ []byte, state *progress, all func(**findings) bool) (*progress, error) {
	found := new(findings)
	for part := range wire.Values(all) { // There are none if the pass was idle.
		found.Add(part)
	}
	next, err := state.Fit.Advance(ctx, fn.device, &found.Pass)
	usage := fn.device.Usage()
	usage.Add(state.Usage)
	usage.Add(found.Usage)
	return &progress{next, usage}, fault.Report(ctx, err)
}
