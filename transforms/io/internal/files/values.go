package files

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet/file"
	"golang.org/x/sys/cpu"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
)

// Values reads a flat column a batch at a time, with a place for each row whether or not it is null.
type Values[T any] struct {
	column
	entries []T
	numbers []uint32

	Batch []T
}

// Open starts on a column of a row group.
func (v *Values[T]) Open(group *file.RowGroupReader, place int) error {
	switch any(v.Batch).(type) {
	case []int32, []int64, []float32, []float64:
		return v.open(group, place, !cpu.IsBigEndian)
	}
	return v.open(group, place, false)
}

// Read reads the next n rows, into the memory of Batch if that has room.
func (v *Values[T]) Read(n int) (err error) {
	v.Batch = slices.Grow(v.Batch[:0], n)
	if err = v.read(n, v); err == nil {
		v.Batch, err = spread(v.Batch, v.Nulls, n)
	}
	return err
}

// copyPlain fills values with numbers as they are stored, and returns the rest of the page.
func copyPlain[T any](values []T, page []byte) ([]byte, error) {
	into := scratch.As[byte](values)
	if copy(into, page) < len(into) {
		return nil, errShortPage
	}
	return page[len(into):], nil
}

func (v *Values[T]) dictionary(page []byte, entries int) error {
	if entries > len(page)/int(unsafe.Sizeof(v.entries[0])) {
		return errShortPage
	}
	v.entries = scratch.Resize(v.entries, entries)
	_, err := copyPlain(v.entries, page)
	return err
}

func (v *Values[T]) page(values int) (err error) {
	old := len(v.Batch)
	if v.Batch = v.Batch[:old+values]; !v.indexed {
		v.plain, err = copyPlain(v.Batch[old:], v.plain)
		return err
	}
	v.numbers = scratch.Resize(v.numbers, values)
	if err := v.readIndices(v.numbers, 0, len(v.entries)); err != nil {
		return err
	}
	scratch.Gather(v.Batch[old:], v.entries, v.numbers)
	return nil
}

func (v *Values[T]) rest(levels []int16) (int64, error) {
	old := len(v.Batch)
	rows, count, err := v.general.(batchReader[T]).ReadBatch(int64(len(levels)), v.Batch[old:old+len(levels)], levels, nil)
	v.Batch = v.Batch[:old+count]
	return rows, err
}

// Spell returns the batch as text, with an empty cell for a null. It reuses the memory of old.
func (v *Values[T]) Spell(old text.Cells, spell func(dst []byte, value T) []byte) text.Cells {
	buf, spans, nulls := old.Buf[:0], old.Spans[:0], v.Nulls
	for i, value := range v.Batch {
		lo := len(buf)
		if len(nulls) > 0 && nulls[0] == i {
			nulls = nulls[1:]
		} else {
			buf = spell(buf, value)
		}
		spans = append(spans, text.Span{Lo: uint32(lo), Hi: uint32(len(buf))})
	}
	return text.Cells{Buf: slices.Grow(buf, text.Padding), Spans: spans}
}
