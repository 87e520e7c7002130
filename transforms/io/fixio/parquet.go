package fixio

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/internal/progress"
)

// parquetRows is how many rows are decoded at a time, to stay in a core's own cache.
const parquetRows = 2048

// withParquet opens a file, and reports arrow-go's panics on a damaged one as errors.
func withParquet(f *os.File, size int64, use func(*file.Reader) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = damagedParquet(fmt.Errorf("%v", r))
		}
	}()
	properties := parquet.NewReaderProperties(nil)
	properties.BufferedStreamEnabled = true
	in, err := file.NewParquetReader(io.NewSectionReader(f, 0, size), file.WithReadProps(properties))
	if err != nil {
		return damagedParquet(err)
	}
	return use(in)
}

func damagedParquet(err error) error {
	return fmt.Errorf("the Parquet file is cut short or damaged: %w", withoutPath(err))
}

func (f *File) inspectParquet(in *os.File, given Columns) error {
	f.Format = Parquet
	return withParquet(in, f.Size, func(in *file.Reader) error {
		columns := in.MetaData().Schema
		header := make([]string, columns.NumColumns())
		for i := range header {
			header[i] = columns.Column(i).Path()
		}
		if err := f.choose(header, given); err != nil {
			return err
		}
		for r, place := range f.Layout.Places {
			if place >= 0 && decoderFor(role(r), columns.Column(place)) == nil {
				column := columns.Column(place)
				return fmt.Errorf("column %q, of type %v (%v), cannot be the %v; name another with %s",
					column.Path(), column.PhysicalType(), column.LogicalType(), role(r), role(r).flag())
			}
		}
		var rows int64
		for i := range in.NumRowGroups() {
			group := in.MetaData().RowGroup(i)
			var size int64
			for column := range group.NumColumns() {
				chunk, err := group.ColumnChunk(column)
				if err != nil {
					return damagedParquet(err)
				}
				if size += chunk.TotalCompressedSize(); chunk.TotalCompressedSize() < 0 || size > f.Size {
					return damagedParquet(errors.New("a column is larger than the file"))
				}
			}
			f.rowGroups, rows = append(f.rowGroups, size), rows+group.NumRows()
		}
		if rows != in.NumRows() {
			return damagedParquet(fmt.Errorf("its row groups hold %d rows and its footer says %d", rows, in.NumRows()))
		}
		return nil
	})
}

// A rowGroup is the origin of rows that come from Parquet.
type rowGroup struct {
	decoders []decoder
	first    int64 // the batch's first row in the file
}

func (g *rowGroup) describe(row int) (int64, string, bool) {
	cells := make([]string, len(g.decoders))
	for i, d := range g.decoders {
		cells[i] = d.text(row)
	}
	return g.first + int64(row), strings.Join(cells, ","), false
}

func (r *reader) readParquet(f *os.File, sp span) error {
	defer progress.Report(r.ctx, progress.BytesRead, sp.Bytes)
	return withParquet(f, r.file.Size, func(in *file.Reader) error {
		var first int64
		for i := range int(sp.Hi) {
			if i >= int(sp.Lo) {
				if err := r.readRowGroup(in, i, first); err != nil {
					return err
				}
			}
			first += in.MetaData().RowGroups[i].NumRows
		}
		return nil
	})
}

func (r *reader) readRowGroup(in *file.Reader, index int, first int64) error {
	group, from := in.RowGroup(index), &rowGroup{first: first}
	for i, place := range r.file.Layout.Places {
		if place < 0 {
			continue
		}
		d := decoderFor(role(i), in.MetaData().Schema.Column(place))
		if err := d.open(group, place); err != nil {
			return damagedParquet(err)
		}
		defer d.close()
		from.decoders = append(from.decoders, d)
	}
	r.expect(group.NumRows())
	for end := first + group.NumRows(); from.first < end; from.first += parquetRows {
		n := int(min(parquetRows, end-from.first))
		r.begin(n)
		for _, d := range from.decoders {
			if err := d.decode(&r.collector, n); err != nil {
				return damagedParquet(err)
			}
		}
		if err := r.collect(from); err != nil {
			return err
		}
	}
	return nil
}
