package kmeans_test

import (
	"reflect"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func TestMain(m *testing.M) { fakecuda.Main(m) }

func TestAFitOnTheGPUUploadsEachPointOnce(t *testing.T) {
	// Few distinct rows keep the sample, which is uploaded too, small beside the points.
	var points []point
	for i := range 30_000 {
		points = append(points, point{float64(i % 7), float64(i % 5)})
	}
	const float32Bytes = 30_000 * 2 * 4
	batchRows := 10_000
	for name, exactValues := range map[string]int64{"on one worker": 0, "in distributed passes": 10} {
		t.Run(name, func(t *testing.T) {
			params := kmeans.DefaultParams("x", "y")
			params.ExactValues, params.Restarts, params.Device = exactValues, 1, gpu.CPU
			want := fitWith(t, points, 10_000, params)
			params.Device = gpu.CUDA
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				before := fakecuda.Read(p)
				batchRows++ // The GPU may still have the blocks of the last run.
				beamtest.Check(p, kmeans.Fit(p.Scope, beam.CreateList(p.Scope, batches(points, batchRows)), params), func(got []*kmeans.Model) {
					if !reflect.DeepEqual(got, []*kmeans.Model{want}) {
						p.Errorf("got %+v, and %+v on the CPU", got[0], want)
					}
					if uploaded := fakecuda.Read(p).Uploaded - before.Uploaded; uploaded < float32Bytes || uploaded > float32Bytes*3/2 {
						p.Errorf("%d bytes are uploaded for %d", uploaded, float32Bytes)
					}
				})
			})
		})
	}
}
