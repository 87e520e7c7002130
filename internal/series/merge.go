package series

import (
	"bytes"
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// Contents are all the rows of one cell.
type Contents[V Value[V]] struct {
	Cell
	Rows  int
	views []View[V]
}

// Gather sorts the pieces of one group into its cells.
func Gather[V Value[V]](pieces []*Piece[V]) []*Contents[V] {
	slices.SortFunc(pieces, func(a, b *Piece[V]) int { return cmp.Compare(a.block.around, b.block.around) })
	var cells []*Contents[V]
	byIndex := map[int]*Contents[V]{}
	for _, piece := range pieces {
		lo := piece.start
		for _, part := range piece.parts {
			c := byIndex[part.Index]
			if c == nil {
				c = &Contents[V]{Cell: part.Cell}
				byIndex[part.Index], cells = c, append(cells, c)
			}
			c.views, c.Rows, lo = append(c.views, View[V]{piece.block, lo, part.end, part.firstRun, part.lastRun}), c.Rows+part.end-lo, part.end
		}
	}
	slices.SortFunc(cells, func(a, b *Contents[V]) int { return b.Rows - a.Rows }) // so that cores finish together
	return cells
}

// A Merger joins the rows of a cell into tracks, in memory that it reuses. The zero value is ready to use.
type Merger[V Value[V]] struct {
	rows    []Row[V]
	moves   []simd.Move
	keys    []mergedKey
	shares  []simd.Move // for each run, its key and its number of rows
	slots   []uint32    // open addressing: 1 + an index into keys
	known   []uint32
	touched uint32
	sorter  sorter[V]
	loader  loader[V]
}

type mergedKey struct {
	hash uint64
	text []byte
	next int // the count of its rows, then the place of the next one
}

// Merge returns the cell's tracks. They share their Tags, and hold until the next call.
func (m *Merger[V]) Merge(c *Contents[V]) (iter.Seq[Track[V]], error) {
	views, err := m.loader.load(c)
	if err != nil {
		return nil, err
	}
	m.countKeys(views)
	start := 0
	for i := range m.keys {
		m.keys[i].next, start = start, start+m.keys[i].next
	}
	m.rows = scratch.Resize(m.rows, c.Rows)
	tags, shares := newTagger(), m.shares
	for _, view := range views {
		m.moves = scratch.Resize(m.moves, view.Last-view.First+1)
		moves, keys := m.moves, m.keys
		for i := range moves {
			key := &keys[shares[i].To]
			moves[i] = simd.Move{To: uint32(key.next), N: shares[i].N}
			key.next += int(shares[i].N)
		}
		shares, m.known = shares[len(moves):], view.renumber(&tags, m.known)
		view.Block.rows.move(m.rows, view.Lo, moves, m.known)
	}
	m.sorter.compare = rowOrder[V](tags.tags)
	return func(yield func(Track[V]) bool) {
		start := 0
		for _, key := range m.keys {
			rows := m.rows[start:key.next:key.next]
			m.sorter.sort(rows)
			if start = key.next; !yield(Track[V]{key.text, rows, tags.tags}) {
				return
			}
		}
	}, nil
}

func (m *Merger[V]) countKeys(views []View[V]) {
	runs := 0
	for _, view := range views {
		runs += view.Last - view.First + 1
		m.touched += view.Block.runs[view.First].keyEnd + view.Block.rows.tag(view.Lo) // so that the waits for memory overlap
	}
	m.slots, m.keys, m.shares = scratch.Zeros(m.slots, 2<<bits.Len(uint(runs))), m.keys[:0], m.shares[:0]
	mask := uint64(len(m.slots) - 1)
	for _, view := range views {
		for run, rows := range view.runs {
			hash, text := view.Block.runs[run].hash, view.Block.key(run)
			slot := hash & mask
			for ; m.slots[slot] != 0; slot = (slot + 1) & mask {
				if key := &m.keys[m.slots[slot]-1]; key.hash == hash && bytes.Equal(key.text, text) {
					break
				}
			}
			if m.slots[slot] == 0 {
				m.keys = append(m.keys, mergedKey{hash: hash, text: text})
				m.slots[slot] = uint32(len(m.keys))
			}
			owner := m.slots[slot] - 1
			m.keys[owner].next += rows
			m.shares = append(m.shares, simd.Move{To: owner, N: uint32(rows)})
		}
	}
}
