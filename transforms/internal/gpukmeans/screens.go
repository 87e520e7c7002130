package gpukmeans

import (
	"math"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
)

// A screen is a way of finding the nearest centroids. All give the same ones.
type screen interface {
	// prepare puts what the screen needs into a plan whose k is set.
	prepare(p *plan, space *lloyd.Space, centroids []float64)
	// begin queues what the GPU must do with a new plan.
	begin(q *gpu.Queue, p *plan)
	// scale queues the making of the points' tiles.
	scale(q *gpu.Queue, points *part, p *plan)
	// assign queues a round.
	assign(q *gpu.Queue, points *part, p *plan)
}

// Tensor cores repay their second kernel from so many features on.
const leastHalfDims = 8

func screenFor(dims int, blurred bool) screen {
	switch {
	case dims == 3:
		return single{kernel: "assignThree", perProcessor: 4}
	case dims < leastHalfDims || blurred:
		return single{kernel: "assignAny", perProcessor: 2}
	case dims <= 16:
		return half{kernel: "screen16", rows: 4, steps: 1}
	case dims > 64 && dims <= 128:
		return half{kernel: "screen128", rows: 4, steps: 8}
	}
	return half{kernel: "screenAny", rows: 4, steps: 2}
}

// single screens in float32, with a kernel of single.cu.
type single struct {
	kernel       string
	perProcessor int
}

func (single) prepare(p *plan, space *lloyd.Space, centroids []float64) {
	const panel = 16
	dims, k, slots := space.Dims(), int(p.k), roundUp(int(p.k), panel)
	table := space.Table(centroids)
	p.slots, p.gain, p.margin, p.floor = int32(slots), table.Gain, table.Margin, table.Floor

	columns := make([]float32, slots*(dims+1))
	for c := range k {
		for i, x := range table.Rows[c*(dims+1):][:dims+1] {
			columns[i*slots+c] = x
		}
	}
	for padding := k; padding < slots; padding++ {
		columns[padding] = float32(math.Inf(1))
	}
	lens := make([]float64, dims)
	for feature := range lens {
		lens[feature] = space.Lens(feature)
	}
	p.attach(&p.origin, space.Origin)
	p.attach(&p.lens, lens)
	p.attach(&p.weights, table.Weights)
	p.attach(&p.table, columns)
}

func (single) begin(*gpu.Queue, *plan) {}

func (single) scale(q *gpu.Queue, points *part, p *plan) {
	q.Launch(singleKernels.Kernel("scale"), blocks(points.padded()/threads), points.memory, p.memory)
}

func (s single) assign(q *gpu.Queue, points *part, p *plan) {
	q.Launch(singleKernels.Kernel(s.kernel), looping(q, points.count, s.perProcessor), points.memory, p.memory)
}

// half screens in float16, with a kernel of half.cu whose warps hold so many tiles of rows, and so many steps.
type half struct {
	kernel      string
	rows, steps int
}

// halving returns the grid that gives four lanes to each of so many rows.
func halving(rows int) gpu.Grid { return blocks(4 * rows / threads) }

func (h half) prepare(p *plan, space *lloyd.Space, _ []float64) {
	const widestPanel = 64
	steps, slots := roundUp(ceil(space.Dims(), stepFeatures), h.steps), roundUp(int(p.k), widestPanel)
	p.slots, p.steps = int32(slots), int32(steps)
	lens := make([]float64, space.Dims())
	for feature, factor := range space.Factor {
		lens[feature] = factor * space.Zoom
	}
	p.attach(&p.origin, space.Middle)
	p.attach(&p.lens, lens)
	p.makeRoom(&p.table, 2*slots*steps*stepFeatures)
	p.makeRoom(&p.biases, 4*slots)
	p.makeRoom(&p.slacks, 4*slots)
}

func (half) begin(q *gpu.Queue, p *plan) {
	q.Launch(halfKernels.Kernel("halveCentroids"), halving(int(p.slots)), p.memory, p.dims)
}

func (half) scale(q *gpu.Queue, points *part, p *plan) {
	q.Launch(halfKernels.Kernel("halvePoints"), halving(points.padded()), points.memory, p.memory)
}

func (h half) assign(q *gpu.Queue, points *part, p *plan) {
	const warps = threads / 32
	q.Launch(halfKernels.Kernel(h.kernel), blocks(points.padded()/(warps*h.rows*tileRows)), points.memory, p.memory)
	q.Launch(halfKernels.Kernel("place"), looping(q, points.count, 4), points.memory, p.memory)
}

// tooBlurred reports whether measuring so many pairs in float64 costs more than screening in float32 would have.
// It counts a warp's instructions.
func tooBlurred(measured uint64, s shape, k int) bool {
	const perPair, perPoint, warp = 100, 30, 32
	return float64(measured)*float64(perPair+s.dims/2) > float64(s.rows)*float64(perPoint+k*(s.dims+2)/warp)
}
