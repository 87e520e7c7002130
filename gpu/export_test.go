//go:build cuda

package gpu

import "testing"

// StartAfter makes Auto turn to the GPU after so much work, for the rest of a test.
func StartAfter(t *testing.T, work int64) {
	trip, start := worthTheTrip, worthTheStart
	t.Cleanup(func() { worthTheTrip, worthTheStart = trip, start })
	worthTheTrip, worthTheStart = 1, spentOnCPU.Load()+work
}
