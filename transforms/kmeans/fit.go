package kmeans

import (
	"context"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// fit sends a small input to one worker, and a large one through the distributed passes. The other way gets nothing.
func fit(s beam.Scope, batches beam.PCollection, p Params) (model, usage beam.PCollection) {
	small, distributed := batches, beam.Create(s, &progress{Fit: &lloyd.Fit{Options: p.options(), LastRound: p.distributedRounds()}})
	if len(p.Start) == 0 && (p.MostRows <= 0 || p.MostRows > p.exactRows()) {
		var large beam.PCollection
		small, large = route(s.Scope("BySize"), batches, p)
		distributed = distribute(s.Scope("Distributed"), large, distributed, p)
	}
	return beam.ParDo2(s, &fitFn{onDevice{Params: p}}, beam.Impulse(s), beam.SideInput{Input: small}, beam.SideInput{Input: distributed})
}

type fitFn struct{ onDevice }

func (fn *fitFn) ProcessElement(ctx context.Context, _ []byte, batches func(**columnar.Batch) bool, distributed *progress,
	emit func(*Model), report func(gpu.Usage),
) (err error) {
	f := distributed.Fit
	if f.Rows == 0 {
		f, err = fn.fit(ctx, slices.Collect(wire.Values(batches)))
	}
	if err != nil {
		return fault.Report(ctx, err)
	}
	usage := fn.device.Usage()
	usage.Add(distributed.Usage)
	report(usage)
	emit(modelOf(f))
	return nil
}

func (fn *fitFn) fit(ctx context.Context, batches []*columnar.Batch) (*lloyd.Fit, error) {
	points := make(lloyd.Points, len(batches))
	err := cores.Each(len(batches), func(i int) (err error) {
		points[i], _, err = blockOf(batches[i], fn.Params.Features, fn.Params.Skip)
		return err
	})
	if err != nil {
		return nil, err
	}
	return lloyd.InMemory(ctx, fn.device, points, fn.Params.options())
}

func modelOf(f *lloyd.Fit) *Model {
	o, dims := &f.Options, len(f.Options.Features)
	m := &Model{
		FormatVersion: FormatVersion, Features: o.Features, Scaling: Scaling{make([]float64, dims), make([]float64, dims)},
		Inertia: f.Result.Inertia, Rounds: f.Result.Rounds, Silhouettes: f.Silhouettes,
	}
	if o.Unscaled {
		m.Scaling.Deviation = slices.Repeat([]float64{1}, dims)
	} else {
		copy(m.Scaling.Mean, f.Mean)
		copy(m.Scaling.Deviation, f.Deviation)
	}
	if f.Rows == 0 {
		return m
	}
	var order []int
	for c, size := range f.Result.Sums.Weights {
		if size > 0 {
			order = append(order, c)
		}
	}
	means := f.Space.Means(f.Result.Sums, f.Result.Centroids)
	of := func(points []float64, c int) []float64 { return points[c*dims:][:dims:dims] }
	if len(o.Start) == 0 {
		slices.SortStableFunc(order, func(a, b int) int { return lloyd.Compare(of(means, a), of(means, b), o.OrderBy) })
	}
	for _, c := range order {
		m.Centroids, m.Means, m.Sizes = append(m.Centroids, of(f.Result.Centroids, c)), append(m.Means, of(means, c)), append(m.Sizes, f.Result.Sums.Weights[c])
	}
	return m
}
