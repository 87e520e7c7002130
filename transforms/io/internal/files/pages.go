package files

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

var errShortColumn = errors.New("a column has fewer values than its row group has rows")

// A column walks the pages of a flat column a batch of rows at a time, and notes the nulls.
//
// It opens plain and dictionary pages itself, since arrow-go's readers expand dictionaries and levels, which takes
// longer than the rest of reading. At the first page of another kind, one of those readers takes over.
type column struct {
	group   *file.RowGroupReader
	place   int
	present int16 // the definition level of a value that is not null
	row     int64 // the next to read

	pages           file.PageReader // nil if general is to take over
	left            int             // rows in the page
	levels, indices hybrid
	indexed         bool
	plain           []byte // the rest of a page that is not indexed

	general       file.ColumnChunkReader
	generalLevels []int16

	Nulls []int // rows of the batch, in order
}

// A sink takes the values of a batch that are not null, in order.
type sink interface {
	dictionary(page []byte, entries int) error
	// page takes so many values from the column's page.
	page(values int) error
	// rest reads so many rows with the column's general reader.
	rest(levels []int16) (rows int64, err error)
}

func (c *column) open(group *file.RowGroupReader, place int, byPage bool) (err error) {
	if c.group, c.place, c.present = group, place, group.MetaData().Schema.Column(place).MaxDefinitionLevel(); byPage {
		c.pages, err = group.GetColumnPageReader(place)
	}
	return err
}

// Close frees the column's buffers.
func (c *column) Close() {
	c.closePages()
	if c.general != nil {
		_ = c.general.Close() // which only frees buffers
	}
}

func (c *column) closePages() {
	if c.pages != nil {
		_ = c.pages.Close()
	}
	c.pages = nil
}

// IsNull reports whether a row of the batch is null.
func (c *column) IsNull(row int) bool {
	_, null := slices.BinarySearch(c.Nulls, row)
	return null
}

func (c *column) read(n int, into sink) (err error) {
	done := 0
	for c.Nulls = c.Nulls[:0]; done < n && c.pages != nil && err == nil; {
		if c.left == 0 {
			err = c.turn(into)
			continue
		}
		rows, nulls := min(n-done, c.left), len(c.Nulls)
		if c.present > 0 {
			if c.Nulls, err = c.levels.others(c.Nulls, done, rows, uint32(c.present)); err != nil {
				return err
			}
		}
		done, c.left, c.row = done+rows, c.left-rows, c.row+int64(rows)
		err = into.page(rows - (len(c.Nulls) - nulls))
	}
	if err != nil || done == n {
		return err
	}
	return c.readRest(done, n, into)
}

// turn goes to the next page.
func (c *column) turn(into sink) error {
	if !c.pages.Next() {
		return cmp.Or(c.pages.Err(), errShortColumn)
	}
	page := c.pages.Page()
	data, encoding := page.Data(), parquet.Encoding(page.Encoding())
	c.indexed = encoding == parquet.Encodings.RLEDict || encoding == parquet.Encodings.PlainDict
	known := c.indexed || encoding == parquet.Encodings.Plain
	var levels []byte
	switch page := page.(type) {
	case *file.DictionaryPage:
		if known {
			return into.dictionary(data, int(page.NumValues()))
		}
	case *file.DataPageV1:
		if known = known && (c.present == 0 || page.DefinitionLevelEncoding() == parquet.Encodings.RLE); known && c.present > 0 {
			if levels, data = cutSized(data); levels == nil {
				return errShortPage
			}
		}
	case *file.DataPageV2:
		data = data[page.RepetitionLevelByteLen():]
		levels, data = data[:page.DefinitionLevelByteLen()], data[page.DefinitionLevelByteLen():]
	}
	if !known {
		c.closePages()
		return nil
	}
	c.left, c.plain = int(page.NumValues()), data
	width := 0
	if c.indexed && len(data) > 0 { // a page of nulls may lack even that
		width, data = int(data[0]), data[1:]
	} else {
		data = nil
	}
	return cmp.Or(c.levels.reset(levels, bits.Len16(uint16(c.present))), c.indices.reset(data, width))
}

// cutSized splits off bytes that have their length before them. They are nil if data is too short.
func cutSized(data []byte) (sized, rest []byte) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, data
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:]
}

// readIndices sets out to the next indices of a page, counted from first. The dictionary has so many entries.
func (c *column) readIndices(out []uint32, first uint32, entries int) error {
	largest, err := c.indices.read(out, first)
	if err == nil && len(out) > 0 && int64(largest) >= int64(entries) {
		return errors.New("a page refers to an entry that its dictionary lacks")
	}
	return err
}

// readRest reads the rows of the batch from done up to n.
func (c *column) readRest(done, n int, into sink) (err error) {
	if c.general == nil {
		if c.general, err = c.group.Column(c.place); err == nil && c.row > 0 {
			// Not SeekToRow, which fails if the footer does not say where the dictionary is.
			_, err = c.general.(interface{ Skip(int64) (int64, error) }).Skip(c.row)
		}
		if err != nil {
			return err
		}
	}
	c.generalLevels = scratch.Resize(c.generalLevels, n-done)
	rows, err := into.rest(c.generalLevels)
	if err = cmp.Or(err, c.general.Err()); err != nil || int(rows) < n-done {
		return cmp.Or(err, errShortColumn)
	}
	for i := 0; c.present > 0 && i < n-done; i++ {
		if c.generalLevels[i] != c.present {
			c.Nulls = append(c.Nulls, done+i)
		}
	}
	return nil
}

type batchReader[T any] interface {
	ReadBatch(n int64, values []T, defined, repeated []int16) (rows int64, count int, err error)
}

// spread moves values that came packed up to their rows, and puts zeros at the nulls.
func spread[T any](values []T, nulls []int, n int) ([]T, error) {
	if len(values)+len(nulls) != n {
		return nil, errShortColumn
	}
	values, end := values[:n], n
	for before, null := range slices.Backward(nulls) {
		copy(values[null+1:end], values[null-before:])
		values[null], end = *new(T), null
	}
	return values, nil
}
