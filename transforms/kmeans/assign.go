package kmeans

import (
	"context"
	"math"
	"reflect"
	"slices"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/gpukmeans"
)

// onDevice is the part of a DoFn that holds the device.
type onDevice struct {
	Params Params
	device *gpukmeans.Device
}

func (fn *onDevice) Setup(ctx context.Context) (err error) {
	fn.device, err = gpukmeans.Open(fn.Params.Device)
	return fault.Report(ctx, err)
}

func (fn *onDevice) Teardown() { fn.device.Close() }

type assignFn struct {
	onDevice

	model     *Model // that the next two are of
	centroids []float64
	space     *lloyd.Space
	clusters  []int32
	reported  gpu.Usage
}

func (fn *assignFn) StartBundle(*Model, func(*columnar.Batch), func(gpu.Usage)) {
	fn.reported = gpu.Usage{}
}

func (fn *assignFn) ProcessElement(ctx context.Context, b *columnar.Batch, m *Model, emit func(*columnar.Batch), report func(gpu.Usage)) error {
	out, err := fn.assign(b, m)
	if err != nil {
		return fault.Report(ctx, err)
	}
	if usage := fn.device.Usage(); !reflect.DeepEqual(usage, fn.reported) {
		fn.reported = usage
		report(usage)
	}
	emit(out)
	return nil
}

func (fn *assignFn) assign(b *columnar.Batch, m *Model) (*columnar.Batch, error) {
	block, left, err := blockOf(b, m.Features, fn.Params.Skip)
	if err != nil {
		return nil, err
	}
	clusters := columnar.Column{Name: ClusterColumn, Kind: columnar.Int64, Nullable: true, Ints: scratch.Make[int64](b.Len()), Nulls: left}
	distances := columnar.Column{Name: DistanceColumn, Kind: columnar.Float64, Nullable: true, Floats: scratch.Make[float64](b.Len())}
	if len(m.Centroids) == 0 {
		clusters.Nulls = slices.Repeat([]bool{true}, b.Len())
	} else if n := block.Len(); n > 0 {
		if err := fn.nearest(block, m, distances.Floats[:n]); err != nil {
			return nil, err
		}
		found, ints, floats := fn.clusters, clusters.Ints, distances.Floats
		for row := len(ints) - 1; row >= 0; row-- { // from the last, since the squares move up in place
			if left == nil || !left[row] {
				n--
				ints[row], floats[row] = int64(found[n]), math.Sqrt(floats[n])
			}
		}
	}
	distances.Nulls = clusters.Nulls
	if fn.Params.Distance {
		return b.With(clusters, distances), nil
	}
	return b.With(clusters), nil
}

func (fn *assignFn) nearest(block lloyd.Block, m *Model, squares []float64) error {
	if fn.model != m {
		fn.model, fn.centroids = m, slices.Concat(m.Centroids...)
		fn.space = lloyd.SpaceOfModel(fn.centroids, m.Scaling.Deviation)
	}
	points := fn.device.Load(lloyd.Points{block})
	defer points.Close()
	points.SetSpace(fn.space)
	fn.clusters = scratch.Resize(fn.clusters, len(squares))
	return points.Nearest(fn.centroids, fn.clusters, squares)
}
