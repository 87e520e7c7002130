package kmeans

import (
	"slices"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

type assignFn struct {
	Params Params
	device gpu.Device
}

func (fn *assignFn) Setup() (err error) {
	fn.device, err = gpu.Open(fn.Params.Device)
	return fault.Mark(err)
}

func (fn *assignFn) ProcessElement(b *columnar.Batch, m *Model) (*columnar.Batch, error) {
	columns, left, err := gather([]*columnar.Batch{b}, m.Features, fn.Params.Skip)
	if err != nil {
		return nil, fault.Mark(err)
	}
	out := columnar.Column{Field: columnar.Field{Name: "cluster", Kind: columnar.Int64, Nullable: true}, Ints: make([]int64, b.Len()), Nulls: left[0]}
	if len(m.Centroids) == 0 || len(columns[0]) == 0 {
		out.Nulls = slices.Repeat([]bool{true}, b.Len())
		return b.With(out), nil
	}
	clusters, err := fn.nearest(columns, m)
	if err != nil {
		return nil, fault.Mark(err)
	}
	for row, null := range out.Nulls {
		if !null {
			out.Ints[row], clusters = int64(clusters[0]), clusters[1:]
		}
	}
	return b.With(out), nil
}

func (fn *assignFn) nearest(columns [][]float64, m *Model) ([]int32, error) {
	for d, values := range columns {
		m.Scaling.apply(d, values)
	}
	points, err := fn.device.Load(gpu.Points{Columns: columns})
	if err != nil {
		return nil, err
	}
	defer points.Close()
	clusters := make([]int32, len(columns[0]))
	return clusters, points.Nearest(m.scaledCentroids(), clusters, make([]float64, len(clusters)))
}
