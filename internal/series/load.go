package series

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/spill"
)

// A loader brings the views of blocks on disk into memory that it reuses.
type loader[V Value[V]] struct {
	views  []View[V]
	blocks []Block[V]
}

// load returns a cell's views, all in memory. They hold until the next call.
func (l *loader[V]) load(c *Contents[V]) ([]View[V], error) {
	if !slices.ContainsFunc(c.views, func(v View[V]) bool { return v.Block.disk != nil }) {
		return c.views, nil
	}
	l.views, l.blocks = append(l.views[:0], c.views...), scratch.Resize(l.blocks, len(c.views))
	for i, v := range l.views {
		if v.Block.disk != nil {
			if err := l.blocks[i].read(v); err != nil {
				return nil, fmt.Errorf("reading rows back from disk: %w", err)
			}
			l.views[i] = View[V]{&l.blocks[i], 0, v.Hi - v.Lo, 1, v.Last - v.First + 1}
		}
	}
	return l.views, nil
}

// read makes b a copy of a view, after an empty first run.
func (b *Block[V]) read(v View[V]) error {
	from := v.Block
	b.runs, b.tags = scratch.Zeros(b.runs, v.Last-v.First+2), from.tags
	if err := spill.Read(from.disk, b.runs[max(1-v.First, 0):], from.runs[max(v.First-1, 0):]); err != nil {
		return err
	}
	firstKey := b.runs[0].keyEnd
	for i, r := range b.runs {
		b.runs[i] = run{r.hash, r.keyEnd - firstKey, max(r.rowEnd, uint32(v.Lo)) - uint32(v.Lo)}
	}
	b.keys = scratch.Resize(b.keys, int(b.runs[len(b.runs)-1].keyEnd))
	return cmp.Or(spill.Read(from.disk, b.keys, from.keys[firstKey:]), b.rows.load(from.disk, &from.rows, v.Lo, v.Hi))
}
