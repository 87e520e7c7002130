package fixio

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A textReader is the origin of rows that come from CSV.
type textReader struct{ csvscan.Scanner }

func (t *textReader) describe(row int) (int64, string, bool) {
	line, offset := t.Line(row)
	_, broken := slices.BinarySearch(t.Unreadable(), row)
	return offset, string(line), broken
}

func (r *reader) readText(f store.Reader, sp files.Span) error {
	used, places := r.file.Layout.used()
	const shortLine = 32
	r.expect(sp.Bytes / shortLine)
	return r.file.Scan(r.ctx, f, sp, &r.text.Scanner, places, func() error {
		r.begin(r.text.Len())
		for i, role := range used {
			r.parseCells(role, r.text.Column(i))
		}
		for _, row := range r.text.Unreadable() {
			r.unreadable[row] = true
		}
		for _, row := range r.text.Suspect() {
			_, offset := r.text.Line(row)
			r.census.file(r.file.Path).Suspect.add(Finding{Rows: 1, Position: offset})
		}
		return r.collect(&r.text)
	})
}
