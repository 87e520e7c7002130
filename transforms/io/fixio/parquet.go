package fixio

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// parquetRows is how many rows are decoded at a time, to stay in a core's own cache.
const parquetRows = 2048

func (f *File) checkTypes() error {
	for r, place := range f.Layout.Places {
		if place >= 0 && decoderFor(role(r), f.Column(place)) == nil {
			column := f.Column(place)
			return fmt.Errorf("column %q, of type %v (%v), cannot be the %v; name another with %s",
				column.Path(), column.PhysicalType(), column.LogicalType(), role(r), role(r).flag())
		}
	}
	return nil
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

func (r *reader) readRowGroup(group *file.RowGroupReader, first int64) error {
	from := &rowGroup{first: first}
	for i, place := range r.file.Layout.Places {
		if place < 0 {
			continue
		}
		d := decoderFor(role(i), group.MetaData().Schema.Column(place))
		if err := d.Open(group, place); err != nil {
			return files.Damaged(err)
		}
		defer d.Close()
		from.decoders = append(from.decoders, d)
	}
	r.expect(group.NumRows())
	for end := first + group.NumRows(); from.first < end; from.first += parquetRows {
		n := int(min(parquetRows, end-from.first))
		r.begin(n)
		for _, d := range from.decoders {
			if err := d.decode(&r.collector, n); err != nil {
				return files.Damaged(err)
			}
		}
		if err := r.collect(from); err != nil {
			return err
		}
	}
	return nil
}
