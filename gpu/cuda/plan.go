//go:build cuda

package cuda

import (
	"math"

	"gorgonia.org/cu"

	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// These are as in kmeans.cu.
const (
	warp    = 32
	group   = 4 * warp
	warps   = 8
	threads = warps * warp
	panel   = 16
)

// A plan is the Plan of kmeans.cu. Its arrays follow it in one buffer.
type plan struct {
	dims, width, k, copies int32
	gain, margin, floor    float32
	teams                  int32

	origin, lens, factor, grid, centroids, weights, table, totals cu.DevicePtr
}

func ceil(a, b int) int { return (a + b - 1) / b }

// newPlan returns a plan whose pointers count from the start of a buffer, and the size of that.
func newPlan(dims, width, k int) (p plan, size int) {
	const totals, mostCopies = 8192, 256
	p = plan{dims: int32(dims), width: int32(width), k: int32(k), copies: int32(min(max(totals/(k*(dims+1)), 1), mostCopies)), teams: 1}
	for p.teams < warps && dims > 4 && int(p.teams)*2*panel <= k { // a narrow group is cheap to read again
		p.teams *= 2
	}
	var l layout
	l.add(len(scratch.As[byte]([]plan{p})))
	p.origin, p.lens, p.factor, p.grid = l.add(8*dims), l.add(8*dims), l.add(8*dims), l.add(8*dims)
	p.centroids, p.weights, p.table = l.add(8*k*dims), l.add(4*dims), l.add(4*ceil(k, panel)*panel*(dims+1))
	p.totals = l.add(16 * p.totalCount())
	return p, int(l)
}

func (p plan) totalCount() int { return int(p.copies) * int(p.k) * int(p.dims+1) }

// image returns what to put at the given start of the plan's buffer. The totals, which follow, are left out.
func (p plan) image(start cu.DevicePtr, space *lloyd.Space, centroids []float64) []byte {
	image, table, dims := make([]byte, p.totals), space.Table(centroids), int(p.dims)
	for pointer, values := range map[cu.DevicePtr][]float64{p.origin: space.Origin, p.factor: space.Factor, p.grid: space.Grid, p.centroids: centroids} {
		copy(image[pointer:], scratch.As[byte](values))
	}
	copy(image[p.weights:], scratch.As[byte](table.Weights))
	lens, panels := scratch.As[float64](image[p.lens:]), scratch.As[float32](image[p.table:])
	for d := range dims {
		lens[d] = space.Lens(d)
	}
	for c := range ceil(int(p.k), panel) * panel {
		column := panels[c/panel*panel*(dims+1)+c%panel:]
		column[0] = float32(math.Inf(1)) // for the padding
		for d := 0; d <= dims && c < int(p.k); d++ {
			column[d*panel] = table.Rows[c*(dims+1)+d]
		}
	}
	p.gain, p.margin, p.floor = table.Gain, table.Margin, table.Floor
	for _, pointer := range []*cu.DevicePtr{&p.origin, &p.lens, &p.factor, &p.grid, &p.centroids, &p.weights, &p.table, &p.totals} {
		*pointer += start
	}
	copy(image, scratch.As[byte]([]plan{p}))
	return image
}

// addTotals adds every copy of the totals to sums.
func (p plan) addTotals(sums *lloyd.Sums, totals []exact.Int) {
	for dims := int(p.dims); len(totals) > 0; {
		for c := range sums.Weights {
			for d, total := range totals[:dims] {
				sums.Totals[c*dims+d] = sums.Totals[c*dims+d].Plus(total)
			}
			sums.Weights[c] += int64(totals[dims].Lo)
			totals = totals[dims+1:]
		}
	}
}
