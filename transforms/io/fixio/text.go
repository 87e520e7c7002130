package fixio

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// textRows are the origin of rows that come from CSV, JSON Lines or GPX.
type textRows struct {
	files.Records
	roles []role
}

func (t *textRows) describe(row int) (int64, string, bool) {
	line, offset := t.Line(row)
	_, broken := slices.BinarySearch(t.Unreadable(), row)
	return offset, string(line), broken
}

func (t *textRows) cell(r role, row int) string {
	return string(t.Column(slices.Index(t.roles, r)).At(row))
}

func (r *reader) readText(f store.Reader, sp files.Span, take func(origin) error) error {
	used, places := r.file.Layout.used()
	const shortLine = 32
	r.expect(sp.Bytes / shortLine)
	from := &textRows{roles: used}
	return r.file.Scan(r.ctx, f, sp, &r.scanner, places, func(rows files.Records) error {
		r.begin(rows.Len())
		for i, role := range used {
			r.parseCells(role, rows.Column(i))
		}
		for _, row := range rows.Unreadable() {
			r.unreadable[row] = true
		}
		for _, row := range rows.Suspect() {
			_, offset := rows.Line(row)
			r.census.file(r.file.Path).Suspect.add(Finding{Rows: 1, Position: offset})
		}
		from.Records = rows
		return take(from)
	})
}
