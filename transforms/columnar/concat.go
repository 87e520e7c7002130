package columnar

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A stretch is the rows [lo, hi) of a batch.
type stretch struct {
	*Batch
	lo, hi int
}

// concat copies stretches of batches with one schema into a new batch.
func concat(stretches []stretch) (*Batch, error) {
	rows := 0
	for _, s := range stretches {
		rows += s.hi - s.lo
	}
	if first := stretches[0]; rows == first.Len() && len(stretches) == 1 {
		return first.Batch, nil
	}
	out := NewBatch(stretches[0].Schema())
	return out, cores.Each(len(out.Columns), func(i int) error {
		out.Columns[i].concat(stretches, i, rows)
		return nil
	})
}

func (c *Column) concat(stretches []stretch, i, rows int) {
	var dictionary text.Dictionary
	switch {
	case c.Kind == String && stretches[0].Columns[i].Dictionary:
		c.Dictionary, c.Codes = true, make([]uint32, 0, rows)
		dictionary.Reset()
	case c.Kind == String:
		first := &stretches[0].Columns[i].Text
		c.Text = Text{Data: make([]byte, 0, len(first.Data)/max(first.Len(), 1)*rows), Offsets: make([]int32, 1, rows+1)}
	case c.Kind == Float64:
		c.Floats = make([]float64, 0, rows)
	case c.Kind == Bool:
		c.Bools = make([]bool, 0, rows)
	default:
		c.Ints = make([]int64, 0, rows)
	}
	for _, s := range stretches {
		from := &s.Columns[i]
		if nulls := from.Nulls[min(s.lo, len(from.Nulls)):min(s.hi, len(from.Nulls))]; slices.Contains(nulls, true) {
			c.Nulls = append(append(c.Nulls, make([]bool, c.Len()-len(c.Nulls))...), nulls...)
		}
		switch {
		case c.Dictionary:
			c.appendCodes(from, s.lo, s.hi, &dictionary)
		case c.Kind == String && !from.Dictionary && len(from.Nulls) == 0:
			c.Text.AppendRange(&from.Text, s.lo, s.hi)
		case c.Kind == String:
			for row := s.lo; row < s.hi; row++ {
				c.Text.Append(from.bytesOrNil(row))
			}
		case c.Kind == Float64:
			c.Floats = append(c.Floats, from.Floats[s.lo:s.hi]...)
		case c.Kind == Bool:
			c.Bools = append(c.Bools, from.Bools[s.lo:s.hi]...)
		default:
			c.Ints = append(c.Ints, from.Ints[s.lo:s.hi]...)
		}
	}
	if c.Dictionary {
		c.Text = dictionary.List
	}
}

func (c *Column) bytesOrNil(row int) []byte {
	if c.IsNull(row) {
		return nil
	}
	return c.Bytes(row)
}

func (c *Column) appendCodes(from *Column, lo, hi int, dictionary *text.Dictionary) {
	if !from.Dictionary || from.Text.Len() > hi-lo {
		for row := lo; row < hi; row++ {
			c.Codes = append(c.Codes, dictionary.Code(from.bytesOrNil(row)))
		}
		return
	}
	known := make([]uint32, from.Text.Len())
	for row := lo; row < hi; row++ {
		var code uint32
		if old := from.Codes[row]; !from.IsNull(row) {
			if known[old] == 0 {
				known[old] = dictionary.Code(from.Text.At(int(old)))
			}
			code = known[old]
		}
		c.Codes = append(c.Codes, code)
	}
}

// Take returns a new batch of the given rows, in that order, with no dictionaries.
func (b *Batch) Take(rows []int) *Batch {
	out := NewBatch(b.Schema())
	for i := range out.Columns {
		from, c := &b.Columns[i], &out.Columns[i]
		c.Ints, c.Floats, c.Bools = gather(from.Ints, rows), gather(from.Floats, rows), gather(from.Bools, rows)
		for to := 0; to < len(rows) && (c.Kind == String || len(from.Nulls) > 0); to++ {
			if c.Kind == String {
				c.Text.Append(from.bytesOrNil(rows[to]))
			}
			if from.IsNull(rows[to]) {
				c.SetNull(to)
			}
		}
	}
	return out
}

// Slice is Take for the rows from lo up to hi.
func (b *Batch) Slice(lo, hi int) *Batch {
	rows := make([]int, hi-lo)
	for i := range rows {
		rows[i] = lo + i
	}
	return b.Take(rows)
}

func gather[T any](values []T, rows []int) []T {
	if len(values) == 0 {
		return nil
	}
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}
