package gpukmeans

import (
	_ "embed"

	"github.com/trackbeam/trackbeam/gpu"
)

//go:generate sh ../../../gpu/cuda/ptx kernels/points.cu kernels/single.cu kernels/half.cu

// A GPU compiles only the modules that it needs.
var (
	//go:embed kernels/points.ptx
	pointsPTX string
	//go:embed kernels/single.ptx
	singlePTX string
	//go:embed kernels/half.ptx
	halfPTX string

	pointKernels  = gpu.NewModule(pointsPTX)
	singleKernels = gpu.NewModule(singlePTX)
	halfKernels   = gpu.NewModule(halfPTX)
)

// These are as in the kernels.
const (
	threads      = 256
	blockPoints  = 4 * threads // that a block looks at in one go, in a kernel whose threads loop
	tileRows     = 8
	stepFeatures = 16
)

func ceil(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceil(a, b) * b }

func blocks(n int) gpu.Grid { return gpu.Grid{Blocks: n, Threads: threads} }

// looping returns the grid of a kernel whose threads loop over so many items. A processor holds perProcessor of its
// blocks at once, and any more would only wait.
func looping(q *gpu.Queue, items, perProcessor int) gpu.Grid {
	return blocks(min(ceil(items, blockPoints), perProcessor*q.Processors()))
}
