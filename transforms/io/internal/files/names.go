package files

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
)

// Names reads a flat column of byte arrays a batch at a time, without expanding its dictionary.
type Names struct {
	column
	values []parquet.ByteArray

	// Entries are the empty one, which is what a null reads as, then the dictionary's, then any that came in this batch.
	Entries text.List
	Lasting int      // how many of the entries are the same for every batch
	Batch   []uint32 // indexes into Entries
}

// Open starts on a column of a row group.
func (v *Names) Open(group *file.RowGroupReader, place int) error {
	v.Entries, v.Lasting = text.ListOf(""), 1
	return v.open(group, place, true)
}

// Read reads the next n rows.
func (v *Names) Read(n int) (err error) {
	v.Entries.Truncate(v.Lasting)
	v.Batch = slices.Grow(v.Batch[:0], n)
	if err = v.read(n, v); err == nil {
		v.Batch, err = spread(v.Batch, v.Nulls, n)
	}
	v.Entries.Data = slices.Grow(v.Entries.Data, text.Padding)
	return err
}

func (v *Names) add(name []byte) error {
	if len(name) > math.MaxInt32-len(v.Entries.Data) {
		return errors.New("a few rows hold more than 2 GiB of text")
	}
	v.Entries.Append(name)
	return nil
}

// addPlain adds so many entries as they are stored, and returns the rest of the page.
func (v *Names) addPlain(page []byte, entries int) (_ []byte, err error) {
	for i := 0; i < entries && err == nil; i++ {
		var name []byte
		if name, page = cutSized(page); name == nil {
			return nil, errShortPage
		}
		err = v.add(name)
	}
	return page, err
}

// number gives the next rows the entries from first on.
func (v *Names) number(first int) {
	for entry := first; entry < v.Entries.Len(); entry++ {
		v.Batch = append(v.Batch, uint32(entry))
	}
}

func (v *Names) dictionary(page []byte, entries int) error {
	if v.row > 0 || v.Lasting > 1 {
		return errors.New("a column has a second dictionary")
	}
	v.Entries.Grow(min(entries, len(page)/4), len(page)+text.Padding)
	_, err := v.addPlain(page, entries)
	v.Lasting = v.Entries.Len()
	return err
}

func (v *Names) page(values int) (err error) {
	if first := v.Entries.Len(); !v.indexed {
		v.plain, err = v.addPlain(v.plain, values)
		v.number(first)
		return err
	}
	v.Batch = v.Batch[:len(v.Batch)+values]
	return v.readIndices(v.Batch[len(v.Batch)-values:], 1, v.Lasting-1)
}

func (v *Names) rest(levels []int16) (int64, error) {
	v.values = scratch.Resize(v.values, len(levels))
	rows, count, err := v.general.(batchReader[parquet.ByteArray]).ReadBatch(int64(len(levels)), v.values, levels, nil)
	first := v.Entries.Len()
	for i := 0; i < count && err == nil; i++ {
		err = v.add(v.values[i])
	}
	v.number(first)
	return rows, err
}
