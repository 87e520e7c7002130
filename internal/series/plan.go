package series

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/trackbeam/trackbeam/internal/spill"
)

// A Mark is a place in the order of all rows.
type Mark[V Value[V]] struct {
	Hash uint64
	Key  []byte
	// Inside says that the mark is at the row that follows, and not before all rows of its key.
	Inside bool
	Row    Row[V]
	Tag    string
	Serial uint64
}

func (m *Mark[V]) compareKey(o *Mark[V]) int { return compareKeys(m.Hash, m.Key, o.Hash, o.Key) }

func (m *Mark[V]) compare(o *Mark[V]) int {
	switch order := m.compareKey(o); {
	case order != 0:
		return order
	case m.Inside && o.Inside:
		return cmp.Or(compareRows(&m.Row, m.Tag, &o.Row, o.Tag), cmp.Compare(m.Serial, o.Serial))
	case m.Inside:
		return 1
	case o.Inside:
		return -1
	}
	return 0
}

func (b *Block[V]) runOf(row int) int {
	return sort.Search(len(b.runs), func(i int) bool { return int(b.runs[i].rowEnd) > row })
}

func (b *Block[V]) mark(run, row int) Mark[V] {
	r := b.rows.at(row)
	return Mark[V]{b.runs[run].hash, b.key(run), true, r, b.tags[r.Tag], b.serial + uint64(row)}
}

// find returns the first row that is not before m, and its run, which is known not to be before from.
func (b *Block[V]) find(m *Mark[V], from int) (run, row int) {
	reached := func(i int) bool {
		return b.runs[i].hash > m.Hash || b.runs[i].hash == m.Hash && bytes.Compare(b.key(i), m.Key) >= 0
	}
	near := 1 // most cells take few of a block's runs
	for from+near < len(b.runs) && !reached(from+near) {
		near *= 4
	}
	run = from + sort.Search(min(near, len(b.runs)-from), func(i int) bool { return reached(from + i) })
	row = int(b.before(run).rowEnd)
	if run == len(b.runs) || !m.Inside {
		return run, row
	}
	row += sort.Search(int(b.runs[run].rowEnd)-row, func(i int) bool {
		mark := b.mark(run, row+i)
		return mark.compare(m) >= 0
	})
	if row == int(b.runs[run].rowEnd) {
		run++
	}
	return run, row
}

// Sizes say how finely rows are sampled and cut, counted in samples.
type Sizes struct{ Stride, Cell, Group int }

// SizesFor returns sizes under which no group has more than maxRows rows.
//
// Up to 2,047 rows every row is sampled and the bound is exact. Above that a group is cut at about half the samples
// that maxRows would give, and the chance that it reaches the bound is below 1e-40.
func SizesFor(maxRows int) Sizes {
	stride := max(maxRows/1024, 1)
	samples := maxRows / stride
	return Sizes{Stride: stride, Cell: max(samples/64, 1), Group: max(samples/2, 1)}
}

// Sample returns one row in every stride, or more where keys are long, so that cells are bounded in bytes too.
func (b *Block[V]) Sample(stride int) []Mark[V] {
	const rowsWorth = 64 // bytes of key
	stride = max(stride/(1+len(b.keys)/max(len(b.runs), 1)/rowsWorth), 1)
	var marks []Mark[V]
	for row := rand.IntN(stride); row < b.Len(); row += stride {
		mark := b.mark(b.runOf(row), row)
		mark.Key = slices.Clone(mark.Key) // the block may be on disk
		marks = append(marks, mark)
	}
	b.release()
	return marks
}

// A Plan is the cells that cover the order of all rows.
type Plan[V Value[V]] struct {
	Starts []Mark[V]
	Cells  []Cell
}

// A Cell is a range of the order: whole keys, or a time slice of one key.
type Cell struct {
	Index  int
	Group  int // neighbouring cells travel together, so that a worker has one for each of its cores
	Sliced bool
}

// NewPlan cuts the order at some of the samples, which it sorts.
func NewPlan[V Value[V]](samples []Mark[V], sizes Sizes) *Plan[V] {
	sort.Slice(samples, func(i, j int) bool {
		a, b := &samples[i], &samples[j]
		return a.Hash < b.Hash || a.Hash == b.Hash && a.compare(b) < 0
	})
	p := &Plan[V]{Starts: make([]Mark[V], 1), Cells: make([]Cell, 1)}
	var inCell, inGroup int
	cut := func(at Mark[V], sliced bool) {
		group := p.Cells[len(p.Cells)-1].Group
		if inGroup += inCell; inGroup >= sizes.Group {
			group, inGroup = group+1, 0
		}
		p.Starts, p.Cells, inCell = append(p.Starts, at), append(p.Cells, Cell{len(p.Cells), group, sliced}), 0
	}
	for len(samples) > 0 {
		n := sort.Search(len(samples), func(i int) bool { return samples[i].compareKey(&samples[0]) > 0 })
		ofKey, start := samples[:n], Mark[V]{Hash: samples[0].Hash, Key: samples[0].Key}
		samples = samples[n:]
		if n <= 2*sizes.Cell {
			if inCell >= sizes.Cell {
				cut(start, false)
			}
			inCell += n
			continue
		}
		for slice := range slices.Chunk(ofKey, sizes.Cell) {
			if &slice[0] == &ofKey[0] {
				cut(start, true)
			} else {
				cut(slice[0], true)
			}
			inCell = len(slice)
		}
		cut(Mark[V]{Hash: start.Hash, Key: append(slices.Clip(start.Key), 0)}, false) // the next key that there could be
	}
	return p
}

// A Piece is a block's share of one group.
type Piece[V Value[V]] struct {
	block *Block[V]
	start int
	parts []part
}

// A part is a block's share of one cell. It starts where the one before it ends.
type part struct {
	Cell
	end, firstRun, lastRun int
}

// Group returns the number of the piece's group.
func (p *Piece[V]) Group() int { return p.parts[0].Group }

// Sliced reports whether any of the piece's rows belong to a time slice.
func (p *Piece[V]) Sliced() bool {
	return slices.ContainsFunc(p.parts, func(p part) bool { return p.Sliced })
}

// Cut divides a block among the groups. What describes the pieces goes on disk if the run has no memory left for it.
func (p *Plan[V]) Cut(b *Block[V], area *spill.Area) (pieces []*Piece[V], err error) {
	var parts []part
	for lo, run, next := 0, 0, 0; lo < b.Len(); {
		if next++; next < len(p.Starts) && p.Starts[next].Hash <= b.runs[run].hash { // or else it is simply the next cell
			first := b.mark(run, lo)
			next = sort.Search(len(p.Starts), func(i int) bool { return p.Starts[i].compare(&first) > 0 })
		}
		share := part{Cell: p.Cells[next-1], end: b.Len(), firstRun: run}
		if run = len(b.runs); next < len(p.Starts) {
			run, share.end = b.find(&p.Starts[next], share.firstRun)
		}
		if share.lastRun = run; int(b.before(run).rowEnd) == share.end {
			share.lastRun--
		}
		parts, lo = append(parts, share), share.end
	}
	b.release()
	if !area.Fits(spill.Size(parts)) {
		err = spill.Move(area, &parts)
	}
	for start := 0; len(parts) > 0; {
		n := sort.Search(len(parts), func(i int) bool { return parts[i].Group > parts[0].Group })
		pieces, start, parts = append(pieces, &Piece[V]{b, start, parts[:n:n]}), parts[n-1].end, parts[n:]
	}
	return pieces, err
}
