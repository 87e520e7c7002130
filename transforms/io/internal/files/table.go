package files

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/text"
)

// A table gathers Records cell by cell, for the formats that are not read a column at a time.
type table struct {
	buf        []byte
	columns    [][]text.Span
	lines      []text.Span
	offsets    []int64
	unreadable []int
	do         func(Records) error
	skipLine   bool // the text starts within a line that another span has
}

func (t *table) reset(columns int, do func(Records) error) {
	t.columns, t.do, t.skipLine = slices.Grow(t.columns[:0], columns)[:columns], do, false
	t.clear()
}

func (t *table) clear() {
	t.buf, t.lines, t.offsets, t.unreadable = t.buf[:0], t.lines[:0], t.offsets[:0], t.unreadable[:0]
	for i := range t.columns {
		t.columns[i] = t.columns[i][:0]
	}
}

func (t *table) store(s []byte) text.Span {
	t.buf = append(t.buf, s...)
	return text.Span{Lo: uint32(len(t.buf) - len(s)), Hi: uint32(len(t.buf))}
}

func (t *table) addCell(column int, cell []byte) {
	t.columns[column] = append(t.columns[column], t.store(cell))
}

// endRow follows a cell for each column.
func (t *table) endRow(line []byte, offset int64, readable bool) error {
	if !readable {
		t.unreadable = append(t.unreadable, len(t.lines))
	}
	const batchBytes = 256 << 10
	if t.lines, t.offsets = append(t.lines, t.store(line)), append(t.offsets, offset); len(t.buf) < batchBytes {
		return nil
	}
	return t.flush()
}

func (t *table) flush() error {
	if len(t.lines) == 0 {
		return nil
	}
	defer t.clear()
	t.buf = slices.Grow(t.buf, text.Padding)
	return t.do(t)
}

func (t *table) Len() int                { return len(t.lines) }
func (t *table) Column(i int) text.Cells { return text.Cells{Buf: t.buf, Spans: t.columns[i]} }
func (t *table) Unreadable() []int       { return t.unreadable }
func (t *table) Suspect() []int          { return nil }

func (t *table) Line(i int) ([]byte, int64) { return t.buf[t.lines[i].Lo:t.lines[i].Hi], t.offsets[i] }
