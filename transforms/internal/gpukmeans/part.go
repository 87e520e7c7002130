package gpukmeans

import (
	"errors"
	"unsafe"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// pointsHeader is the Points of common.cuh.
type pointsHeader struct {
	count, dims int32

	values, weights, clusters, tiles, slacks, verdicts, candidates uint64
}

// A part is the GPU's memory for all points, or for a batch of them. Its buffer starts with the header.
type part struct {
	memory gpu.Buffer
	room   shape
	count  int  // of the points that are there
	wide   bool // some value has needed float64

	// These are places in the buffer.
	values, weights, clusters, tiles, slacks, verdicts, scrap, end int
}

// Every kernel's blocks divide so many points among them.
const roomRows = 256

func newPart(s shape, weighted bool) part {
	var l layout
	p := part{room: shape{roundUp(s.rows, roomRows), s.dims}}
	rows := p.room.rows
	l.add(int(unsafe.Sizeof(pointsHeader{})))
	p.values = l.add(8 * s.dims * rows)
	if weighted {
		p.weights = l.add(8 * rows)
	}
	p.clusters = l.add(2 * rows)
	p.tiles = l.add(4 * s.dims * rows) // Float16 with its padding takes no more.
	// The scrap holds the candidates during a round, and the squares after one.
	if s.dims < leastHalfDims {
		p.scrap = l.add(8 * rows)
	} else {
		p.slacks = l.add(4 * rows)
		p.verdicts = l.add(2 * rows)
		p.scrap = l.add(16 * rows)
	}
	p.end = int(l)
	return p
}

func (p *part) padded() int { return roundUp(p.count, roomRows) }

func (p *part) from(place int) gpu.Buffer { return p.memory.Slice(place, p.end) }

// upload queues the copying of points to the GPU. They go as float32 for as long as that loses nothing.
func (p *part) upload(q *gpu.Queue, points lloyd.Points) error {
	const unpackedByBlock = 8 * threads
	p.count = points.Len()
	p.sendHeader(q)
	landing := p.memory.Slice(p.tiles, p.tiles+4*p.room.dims*p.room.rows) // The tiles are made later.
	for first := 0; first < p.count; {
		var rows, valueBytes int
		err := q.Write(landing, func(staging []byte) int {
			rows, valueBytes = p.stage(staging, points, first)
			return rows * p.room.dims * valueBytes
		})
		if err != nil {
			return err
		}
		q.Launch(pointKernels.Kernel("unpack"), blocks(ceil(rows*p.room.dims, unpackedByBlock)), p.memory, landing, valueBytes, first, rows)
		first += rows
	}
	place := p.weights
	for _, block := range points {
		q.Copy(p.from(place), block.Weights)
		place += 8 * len(block.Weights)
	}
	return nil
}

func (p *part) sendHeader(q *gpu.Queue) {
	at := func(place int) uint64 {
		if place == 0 {
			return 0
		}
		return p.memory.Address() + uint64(place)
	}
	header := pointsHeader{
		count: int32(p.count), dims: int32(p.room.dims),
		values: at(p.values), weights: at(p.weights), clusters: at(p.clusters), tiles: at(p.tiles),
		slacks: at(p.slacks), verdicts: at(p.verdicts), candidates: at(p.scrap),
	}
	q.Copy(p.memory, scratch.As[byte]([]pointsHeader{header}))
}

// stage puts as many rows as fit into the staging memory, column by column, and says in which form.
func (p *part) stage(staging []byte, points lloyd.Points, first int) (rows, valueBytes int) {
	if !p.wide {
		rows, p.wide = stageAs(staging, points, first, simd.Narrow)
	}
	if !p.wide {
		return rows, 4
	}
	rows, _ = stageAs(staging, points, first, func(out, x []float64) bool {
		copy(out, x)
		return true
	})
	return rows, 8
}

var errLossy = errors.New("a value does not fit")

func stageAs[T float32 | float64](staging []byte, points lloyd.Points, first int, convert func(out []T, x []float64) bool) (rows int, lossy bool) {
	const valuesAtOnce = 64 << 10
	values, dims := scratch.As[T](staging), len(points[0].Columns)
	points = points.Slice(first, first+len(values)/dims)
	rows = points.Len()

	// A task takes long runs of few columns, which memory serves faster than short runs of many.
	pieces := points.Pieces(valuesAtOnce)
	features := min(max(valuesAtOnce*len(pieces)/rows, 1), dims)
	tasks := ceil(dims, features)
	err := cores.Each(len(pieces)*tasks, func(i int) error {
		piece, from := pieces[i/tasks], i%tasks*features
		for feature := from; feature < min(from+features, dims); feature++ {
			if !convert(values[feature*rows+piece.First:], piece.Columns[feature]) {
				return errLossy
			}
		}
		return nil
	})
	return rows, err != nil
}
