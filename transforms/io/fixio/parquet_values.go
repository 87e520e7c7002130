package fixio

import (
	"cmp"
	"errors"

	"github.com/apache/arrow-go/v18/parquet/file"
)

var errShortColumn = errors.New("a column has fewer values than its row group has rows")

type batchReader[T any] interface {
	ReadBatch(n int64, values []T, defined, repeated []int16) (int64, int, error)
	file.ColumnChunkReader
}

// values reads a flat column a batch at a time, with a place for each row whether or not it is null.
type values[T any] struct {
	reader  batchReader[T]
	present int16 // the definition level of a value that is not null
	levels  []int16

	batch []T
	nulls []int // rows of the batch, in falling order
}

func (v *values[T]) open(group *file.RowGroupReader, place int) error {
	reader, err := group.Column(place)
	if err == nil {
		v.reader, v.present = reader.(batchReader[T]), reader.Descriptor().MaxDefinitionLevel()
	}
	return err
}

func (v *values[T]) close() {
	if v.reader != nil {
		_ = v.reader.Close() // only frees buffers
	}
}

func (v *values[T]) read(n int) error {
	v.batch, v.levels, v.nulls = resize(v.batch, n), resize(v.levels, n), v.nulls[:0]
	rows, count, err := v.reader.ReadBatch(int64(n), v.batch, v.levels, nil)
	if err = cmp.Or(err, v.reader.Err()); err != nil || int(rows) < n {
		return cmp.Or(err, errShortColumn)
	}
	// The values came packed. Move each run of them up to its rows, from the last.
	for end := int(rows); end > count; {
		null := end - 1
		for null >= 0 && v.levels[null] == v.present {
			null--
		}
		run := end - 1 - null
		if null < 0 || run > count || v.present == 0 {
			return errShortColumn
		}
		count -= run
		copy(v.batch[null+1:end], v.batch[count:])
		v.batch[null], v.nulls, end = *new(T), append(v.nulls, null), null
	}
	return nil
}

func (v *values[T]) isNull(row int) bool { return len(v.nulls) > 0 && v.levels[row] != v.present }
