package files

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/store"
)

// Recover reports arrow-go's panics on a damaged file as errors. It must be deferred.
func Recover(err *error) {
	if r := recover(); r != nil {
		*err = Damaged(fmt.Errorf("%v", r))
	}
}

// maxPageBytes leaves room for writers that make one page of each column in a row group.
const maxPageBytes = 512 << 20

func withParquet(f store.Reader, size int64, use func(*file.Reader) error) (err error) {
	defer Recover(&err)
	const usualFooter = 256 << 10
	f.Expect(store.Range{Lo: size - usualFooter, Hi: size})
	properties := parquet.NewReaderProperties(&pageBuffers)
	properties.BufferedStreamEnabled, properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = true, maxPageBytes, maxPageBytes
	in, err := file.NewParquetReader(io.NewSectionReader(f, 0, size), file.WithReadProps(properties))
	if err != nil {
		return Damaged(err)
	}
	return use(in)
}

// Damaged explains an error from decoding Parquet.
func Damaged(err error) error {
	if strings.Contains(err.Error(), "exceeds configured limit") {
		return errors.New("the Parquet file is damaged, or has a page of more than 512 MiB; write it with smaller pages")
	}
	return fmt.Errorf("the Parquet file is cut short or damaged: %w", err)
}

func (f *File) inspectParquet(in store.Reader) error {
	f.Format = Parquet
	return withParquet(in, f.Size, func(in *file.Reader) error {
		f.columns = in.MetaData().Schema
		if geo := in.MetaData().KeyValueMetadata().FindValue("geo"); geo != nil {
			f.geo = *geo
		}
		for i := range f.columns.NumColumns() {
			f.header = append(f.header, f.columns.Column(i).Path())
		}
		for i := range in.NumRowGroups() {
			group := in.MetaData().RowGroup(i)
			var size int64
			for column := range group.NumColumns() {
				chunk, err := group.ColumnChunk(column)
				if err != nil {
					return Damaged(err)
				}
				if size += chunk.TotalCompressedSize(); chunk.TotalCompressedSize() < 0 || size > f.Size {
					return Damaged(errors.New("a column is larger than the file"))
				}
			}
			f.rowGroups, f.rows = append(f.rowGroups, size), f.rows+group.NumRows()
		}
		if f.rows != in.NumRows() {
			return Damaged(fmt.Errorf("its row groups hold %d rows and its footer says %d", f.rows, in.NumRows()))
		}
		return nil
	})
}

// EachRowGroup calls do for the row groups of a span, with the number of each one's first row. Only the columns at the
// given places are fetched ahead.
func (f *File) EachRowGroup(ctx context.Context, in store.Reader, sp Span, places []int, do func(group *file.RowGroupReader, first int64) error) error {
	defer progress.Report(ctx, progress.BytesRead, sp.Bytes)
	source := in
	return withParquet(in, f.Size, func(in *file.Reader) error {
		var ranges []store.Range
		for _, group := range in.MetaData().RowGroups[sp.Lo:sp.Hi] {
			for _, place := range places {
				chunk := group.Columns[place].MetaData
				start := chunk.DataPageOffset
				if dictionary := chunk.GetDictionaryPageOffset(); dictionary > 0 {
					start = min(start, dictionary)
				}
				ranges = append(ranges, store.Range{Lo: start, Hi: start + chunk.TotalCompressedSize})
			}
		}
		source.Expect(ranges...)
		for i := 0; i < len(ranges) && sp.Bytes > 0; i++ {
			if err := verifyPages(ctx, source, ranges[i]); err != nil {
				return Damaged(err)
			}
		}
		var first int64
		for i := range int(sp.Hi) {
			if i >= int(sp.Lo) {
				if err := do(in.RowGroup(i), first); err != nil {
					return err
				}
			}
			first += in.MetaData().RowGroups[i].NumRows
		}
		return nil
	})
}

// AppendDecimal spells a decimal that is stored as an integer.
func AppendDecimal(dst []byte, v int64, scale int) []byte {
	return placePoint(strconv.AppendInt(dst, v, 10), len(dst), scale)
}

// AppendLongDecimal spells a decimal that is stored as bytes.
func AppendLongDecimal(dst, v []byte, scale int) []byte {
	n := new(big.Int).SetBytes(v)
	if len(v) > 0 && v[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))))
	}
	return placePoint(n.Append(dst, 10), len(dst), scale)
}

// AppendDate spells a DATE.
func AppendDate(dst []byte, days int32) []byte {
	return time.Unix(86400*int64(days), 0).UTC().AppendFormat(dst, time.DateOnly)
}

// AppendUUID spells a UUID.
func AppendUUID(dst []byte, v parquet.FixedLenByteArray) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", []byte(v[:4]), []byte(v[4:6]), []byte(v[6:8]), []byte(v[8:10]), []byte(v[10:]))
}

// Micros converts a timestamp. One that is out of range stays so.
func Micros(t int64, unit schema.TimeUnitType) int64 {
	switch unit {
	case schema.TimeUnitMillis:
		return max(min(t, 1e15), -1e15) * 1000
	case schema.TimeUnitNanos:
		return parse.FromNanos(t)
	}
	return t
}

// placePoint divides the whole number at buf[start:] by 10^scale.
func placePoint(buf []byte, start, scale int) []byte {
	if scale <= 0 {
		return buf
	}
	if buf[start] == '-' {
		start++
	}
	for len(buf)-start <= scale {
		buf = slices.Insert(buf, start, '0')
	}
	return slices.Insert(buf, len(buf)-scale, '.')
}

// Int96Micros converts the timestamp of older writers.
func Int96Micros(v parquet.Int96) (int64, bool) {
	const julianEpoch, day = 2440588, 86400_000_000
	days := int64(binary.LittleEndian.Uint32(v[8:])) - julianEpoch
	if micros := days*day + parse.FromNanos(int64(binary.LittleEndian.Uint64(v[:8]))); days < 1e7 && parse.InRange(micros) {
		return micros, true
	}
	return parse.NoTime, false
}
