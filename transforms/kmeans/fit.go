package kmeans

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

type fitFn struct{ Params Params }

func (fn *fitFn) ProcessElement(ctx context.Context, _ []byte, batches func(**columnar.Batch) bool) (*Model, error) {
	model, err := fn.fit(ctx, slices.Collect(wire.Values(batches)))
	return model, fault.Report(ctx, err)
}

func (fn *fitFn) fit(ctx context.Context, batches []*columnar.Batch) (*Model, error) {
	p, dims := fn.Params, len(fn.Params.Features)
	m := &Model{FormatVersion: FormatVersion, Features: p.Features, Scaling: Scaling{make([]float64, dims), make([]float64, dims)}}
	columns, _, err := gather(batches, p.Features, p.Skip)
	if err != nil || len(columns[0]) == 0 {
		return m, err
	}
	if columns, err = lloyd.Canonical(columns); err != nil {
		return nil, err
	}
	if err = cores.Each(dims, func(d int) error { return m.standardise(d, columns[d]) }); err != nil {
		return nil, err
	}
	device, err := gpu.Open(p.Device)
	if err != nil {
		return nil, err
	}
	result, err := lloyd.Fit(ctx, device, columns, lloyd.Options{K: p.K, Seed: p.Seed, Restarts: p.Restarts, MaxRounds: p.MaxRounds, Tolerance: p.Tolerance})
	if err != nil {
		return nil, err
	}
	m.describe(result, max(slices.Index(p.Features, p.OrderBy), 0))
	return m, nil
}

// standardise sets a feature's scaling from its values, and scales them.
func (m *Model) standardise(feature int, values []float64) error {
	mean, deviation := lloyd.Moments(values)
	if !finite(mean) || !finite(deviation) {
		return fmt.Errorf("the values of %q are too large to standardise", m.Features[feature])
	}
	m.Scaling.Mean[feature], m.Scaling.Deviation[feature] = mean, deviation
	m.Scaling.apply(feature, values)
	return nil
}

// describe fills in the clusters, in rising order of one feature's mean.
func (m *Model) describe(result lloyd.Result, orderBy int) {
	type cluster struct {
		centroid, mean []float64
		size           int64
	}
	var clusters []cluster
	dims := len(m.Features)
	for c, size := range result.Weights {
		mean := result.Totals[c*dims:][:dims]
		for d := range mean {
			mean[d] /= size
		}
		clusters = append(clusters, cluster{m.Scaling.unscale(result.Centroids[c*dims:][:dims]), m.Scaling.unscale(mean), int64(size)})
	}
	slices.SortFunc(clusters, func(a, b cluster) int {
		return cmp.Or(cmp.Compare(a.mean[orderBy], b.mean[orderBy]), slices.Compare(a.mean, b.mean))
	})
	for _, c := range clusters {
		m.Centroids, m.Means, m.Sizes = append(m.Centroids, c.centroid), append(m.Means, c.mean), append(m.Sizes, c.size)
	}
	m.Inertia, m.Rounds = result.Inertia, result.Rounds
}
