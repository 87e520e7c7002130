package tableio

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A reader makes batches of one chunk.
type reader struct {
	schema    columnar.Schema
	numbered  bool // The schema ends in FileColumn and RowColumn, and a span of text is a whole file.
	location  *time.Location
	batchRows int
	yield     func(*columnar.Batch) error
	reject    func([]BadRow) // nil if a bad row is an error

	count findings
	zeros []uint32 // the codes of every batch's one file
}

func (r *reader) read(ctx context.Context, a *assignment, chunk files.Chunk) error {
	for _, sp := range chunk {
		in := &a.Files[sp.File]
		if err := r.readSpan(ctx, in, sp); err != nil {
			return fmt.Errorf("%s: %w", in.Path, err)
		}
	}
	return nil
}

func (r *reader) readSpan(ctx context.Context, in *input, sp files.Span) error {
	return in.Read(ctx, func(f store.Reader) error {
		if in.IsText() {
			return r.readText(ctx, in, f, sp)
		}
		return r.readParquet(ctx, in, f, sp)
	})
}

func (r *reader) parsersFor(in *input) (parsers []*parser) {
	for i := range in.Origins {
		parsers = append(parsers, newParser(&in.Origins[i], r.location))
	}
	return parsers
}

// A draft is a batch that still has its bad rows.
type draft struct {
	*columnar.Batch
	in       *input
	parsers  []*parser // by column
	numbered bool
	first    int64 // the number of its first row
	rows     int
	offsets  []int64   // of each row of text, where a span does not know the rows' numbers
	broken   []badCell // whole lines
	blank    []int     // lines without text, which are no rows
}

// newDraft returns a draft whose Float64 columns have room for n rows, in one allocation.
func (r *reader) newDraft(in *input, parsers []*parser, first int64, n int) *draft {
	b, floats := columnar.NewBatch(r.schema), 0
	for _, field := range r.schema {
		if field.Kind == columnar.Float64 {
			floats++
		}
	}
	room := scratch.Make[float64](floats * n)
	for i := range b.Columns {
		if c := &b.Columns[i]; c.Kind == columnar.Float64 {
			c.Floats, room = room[:0:n], room[n:]
		}
	}
	return &draft{Batch: b, in: in, parsers: parsers, numbered: r.numbered, first: first}
}

// finish yields a draft's good rows, and rejects the others.
func (r *reader) finish(d *draft) error {
	bad, err := d.badRows()
	if err != nil {
		return err
	}
	if r.numbered {
		r.number(d)
	}
	for _, row := range d.blank {
		delete(bad, row)
	}
	rows := d.rows - len(d.blank)
	r.count.Rows += int64(rows)
	var rejected []BadRow
	for _, row := range slices.Sorted(maps.Keys(bad)) {
		rejected = append(rejected, bad[row])
	}
	if r.reject != nil {
		r.count.note(d.in.Path, rows, rejected)
	}
	switch {
	case len(bad)+len(d.blank) == 0:
		return r.yield(d.Batch)
	case len(bad) == 0:
	case r.reject == nil:
		return rejected[0].describe()
	default:
		r.reject(rejected)
	}
	var good []int
	for row := range d.rows {
		_, isBad := bad[row]
		if _, isBlank := slices.BinarySearch(d.blank, row); !isBad && !isBlank {
			good = append(good, row)
		}
	}
	if len(good) == 0 {
		return nil
	}
	return r.yield(d.Take(good))
}

// badRows returns the first fault of each row that has one, or an error if one of them shows the file to be misread.
func (d *draft) badRows() (map[int]BadRow, error) {
	bad := map[int]BadRow{}
	add := func(column string, cells []badCell) error {
		for _, cell := range cells {
			row := BadRow{File: d.in.Path, Row: d.first + int64(cell.row), Byte: -1, Column: column, Text: strings.ToValidUTF8(cell.text, "\ufffd"), Cause: cell.why}
			if d.offsets != nil {
				row.Row, row.Byte = -1, d.offsets[cell.row]
			}
			if _, known := bad[cell.row]; known {
				continue
			}
			if cell.misread {
				return row.describe()
			}
			bad[cell.row] = row
		}
		return nil
	}
	err := add("", d.broken)
	for i := 0; i < len(d.parsers) && err == nil; i++ {
		p := d.parsers[i]
		p.fillNulls(&d.Columns[i])
		err = add(d.Columns[i].Name, p.bad)
		p.bad = p.bad[:0]
	}
	return bad, err
}

// number says where a draft's rows came from.
func (r *reader) number(d *draft) {
	n := d.rows
	file, row := &d.Columns[len(d.Columns)-2], &d.Columns[len(d.Columns)-1]
	if len(r.zeros) < n {
		r.zeros = make([]uint32, n)
	}
	file.Dictionary, file.Codes = true, r.zeros[:n:n]
	file.Text = columnar.TextOf(strings.ToValidUTF8(d.in.Path, "\ufffd"))
	row.Ints = scratch.Make[int64](n)
	for i := range row.Ints {
		row.Ints[i] = d.first + int64(i)
	}
}
