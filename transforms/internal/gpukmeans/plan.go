package gpukmeans

import (
	"unsafe"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A layout places arrays one after another in a buffer.
type layout int

func (l *layout) add(size int) (offset int) {
	const alignment = 256
	offset = int(*l)
	*l += layout(roundUp(size, alignment))
	return offset
}

// planHeader is the Plan of common.cuh.
type planHeader struct {
	k, slots            int32
	anew, tallying      int32
	gain, margin, floor float32
	steps               int32

	factor, grid, origin, lens, centroids, weights, table, biases, slacks, measured, totals uint64
}

// A plan is what a round needs apart from the points. Its buffer holds the header, the arrays that the host sends with
// it, those that the GPU fills, and last the results. For one screen and k, each has the same place in every round.
type plan struct {
	planHeader
	dims   int
	memory gpu.Buffer

	image  []byte    // the header and the arrays that are sent
	size   layout    // of the buffer
	arrays []*uint64 // the header's pointers, which count from the start of the buffer until the plan is sent
}

// attach adds an array that the host sends. All those come before the first call of makeRoom.
func (p *plan) attach[T gpu.Value](pointer *uint64, values []T) {
	data := scratch.As[byte](values)
	p.makeRoom(pointer, len(data))
	p.image = scratch.Grow(p.image, int(p.size)-len(p.image))[:*pointer]
	p.image = append(p.image, data...)
}

// makeRoom adds an array of so many bytes.
func (p *plan) makeRoom(pointer *uint64, size int) {
	*pointer = uint64(p.size.add(size))
	p.arrays = append(p.arrays, pointer)
}

// lay plans a round, in the memory of the last.
func (p *plan) lay(s screen, space *lloyd.Space, centroids []float64) {
	*p = plan{dims: space.Dims(), memory: p.memory, image: p.image[:0], arrays: p.arrays[:0]}
	p.k = int32(len(centroids) / p.dims)
	p.size.add(int(unsafe.Sizeof(p.planHeader)))
	p.attach(&p.factor, space.Factor)
	p.attach(&p.grid, space.Grid)
	p.attach(&p.centroids, centroids)
	s.prepare(p, space, centroids)
	p.makeRoom(&p.measured, intBytes*(1+p.cells()))
}

const intBytes = int(unsafe.Sizeof(exact.Int{}))

func (p *plan) cells() int { return int(p.k) * (p.dims + 1) }

// send queues the upload of the plan. Anew, the points come from no cluster.
func (p *plan) send(q *gpu.Queue, anew, tallying bool) {
	for _, pointer := range p.arrays {
		*pointer += p.memory.Address()
	}
	p.totals = p.measured + uint64(intBytes)
	if anew {
		p.anew = 1
	}
	if tallying {
		p.tallying = 1
	}
	copy(p.image, scratch.As[byte]([]planHeader{p.planHeader}))
	q.Copy(p.memory, p.image)
	if anew && tallying {
		q.Clear(p.results())
	}
}

// results is the part of the buffer that holds a count of measured pairs in the room of one total, and then the totals.
func (p *plan) results() gpu.Buffer {
	return p.memory.Slice(int(p.measured-p.memory.Address()), int(p.size))
}

// fetch waits for the round. It returns the count of pairs, and the sums if they are wanted.
func (p *plan) fetch(q *gpu.Queue, wantSums bool) (measured uint64, sums *lloyd.Sums, err error) {
	cells := 0
	if wantSums {
		cells = p.cells()
	}
	results := make([]exact.Int, 1+cells)
	if err := q.Download(scratch.As[uint64](results), p.results()); err != nil || !wantSums {
		return results[0].Lo, nil, err
	}
	totals := results[1:][:int(p.k)*p.dims]
	sums = &lloyd.Sums{Weights: make([]int64, p.k), Totals: totals[:len(totals):len(totals)]}
	for c, weight := range results[1+len(totals):] {
		sums.Weights[c] = int64(weight.Lo)
	}
	return results[0].Lo, sums, nil
}
