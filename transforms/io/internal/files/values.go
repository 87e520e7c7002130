package files

import (
	"cmp"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/internal/text"
)

// ErrShortColumn is a sign of a damaged Parquet file.
var ErrShortColumn = errors.New("a column has fewer values than its row group has rows")

type batchReader[T any] interface {
	ReadBatch(n int64, values []T, defined, repeated []int16) (int64, int, error)
	file.ColumnChunkReader
}

// Values reads a flat column a batch at a time, with a place for each row whether or not it is null.
type Values[T any] struct {
	Reader  batchReader[T]
	present int16 // the definition level of a value that is not null
	levels  []int16

	Batch []T
	Nulls []int // rows of the batch, in falling order
}

// Open starts on a column of a row group.
func (v *Values[T]) Open(group *file.RowGroupReader, place int) error {
	reader, err := group.Column(place)
	if err == nil {
		v.Reader, v.present = reader.(batchReader[T]), reader.Descriptor().MaxDefinitionLevel()
	}
	return err
}

// Close frees the reader's buffers.
func (v *Values[T]) Close() {
	if v.Reader != nil {
		_ = v.Reader.Close() // only frees buffers
	}
}

// Read reads the next n rows, into the memory of Batch if that has room.
func (v *Values[T]) Read(n int) error {
	v.Batch, v.levels, v.Nulls = slices.Grow(v.Batch[:0], n)[:n], slices.Grow(v.levels[:0], n)[:n], v.Nulls[:0]
	rows, count, err := v.Reader.ReadBatch(int64(n), v.Batch, v.levels, nil)
	if err = cmp.Or(err, v.Reader.Err()); err != nil || int(rows) < n {
		return cmp.Or(err, ErrShortColumn)
	}
	// The values came packed. Move each run of them up to its rows, from the last.
	for end := int(rows); end > count; {
		null := end - 1
		for null >= 0 && v.levels[null] == v.present {
			null--
		}
		run := end - 1 - null
		if null < 0 || run > count || v.present == 0 {
			return ErrShortColumn
		}
		count -= run
		copy(v.Batch[null+1:end], v.Batch[count:])
		v.Batch[null], v.Nulls, end = *new(T), append(v.Nulls, null), null
	}
	return nil
}

// IsNull reports whether a row of the batch is null.
func (v *Values[T]) IsNull(row int) bool { return len(v.Nulls) > 0 && v.levels[row] != v.present }

// Spell returns the batch as text, with an empty cell for a null. It reuses the memory of old.
func (v *Values[T]) Spell(old text.Cells, spell func(dst []byte, value T) []byte) text.Cells {
	buf, spans := old.Buf[:0], old.Spans[:0]
	for i, value := range v.Batch {
		lo := len(buf)
		if !v.IsNull(i) {
			buf = spell(buf, value)
		}
		spans = append(spans, text.Span{Lo: uint32(lo), Hi: uint32(len(buf))})
	}
	return text.Cells{Buf: slices.Grow(buf, text.Padding), Spans: spans}
}
