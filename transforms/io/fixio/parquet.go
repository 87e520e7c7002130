package fixio

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// parquetRows is how many rows are decoded at a time, to stay in a core's own cache.
const parquetRows = 2048

func (f *File) canPlay(r role, place int) bool {
	return f.Format != Parquet || f.Layout.decoderFor(r, f.Column(place)) != nil
}

func (f *File) checkTypes() error {
	for r, place := range f.Layout.Places {
		if place >= 0 && !f.canPlay(role(r), place) {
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
	roles    []role
	first    int64 // the batch's first row in the file
}

func (g *rowGroup) describe(row int) (int64, string, bool) {
	cells := make([]string, len(g.decoders))
	for i, d := range g.decoders {
		cells[i] = d.text(row)
	}
	return g.first + int64(row), strings.Join(cells, ","), false
}

func (g *rowGroup) cell(r role, row int) string {
	if i := slices.Index(g.roles, r); i >= 0 {
		return g.decoders[i].text(row)
	}
	return ""
}

func (r *reader) readRowGroup(group *file.RowGroupReader, first int64, take func(origin) error) error {
	used, places := r.file.Layout.used()
	from := &rowGroup{first: first, roles: used}
	for i, place := range places {
		d := r.file.Layout.decoderFor(used[i], group.MetaData().Schema.Column(place))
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
			if err := d.decode(&r.decoded, n); err != nil {
				return files.Damaged(err)
			}
		}
		if err := take(from); err != nil {
			return err
		}
	}
	return nil
}
