package gpukmeans

import (
	"time"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// These estimates steer gpu.Auto. BenchmarkCosts gives the times to set them by.

// timeOfTrip is what any call to the GPU takes.
var timeOfTrip = 100 * time.Microsecond

type shape struct{ rows, dims int }

// timeToScan is for the CPU to look at each value once.
func (s shape) timeToScan() time.Duration { return onAllCores(s.rows*s.dims, 1) }

// timeToAssign is for a round on the CPU, whose bounds pass over most pairs of points and centroids.
func (s shape) timeToAssign(centroids []float64) time.Duration {
	k, dims := float64(len(centroids)/s.dims), float64(s.dims)
	return onAllCores(s.rows, 3+dims/4+k/16+k*dims/200)
}

// timeToUpload is for the CPU to stage the values, and for the bus to carry them.
func (s shape) timeToUpload() time.Duration {
	const busNanoseconds = 0.15
	values := s.rows * s.dims
	return max(onAllCores(values, 0.7), time.Duration(float64(values)*busNanoseconds))
}

func onAllCores(items int, nanosecondsEach float64) time.Duration {
	return time.Duration(float64(items) * nanosecondsEach / float64(cores.Count()))
}
