package tableio

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

func (r *reader) readText(ctx context.Context, in *input, f store.Reader, sp files.Span) error {
	var b *columnar.Batch
	var first int64
	flush := func() error {
		full := b
		b, first = nil, first+int64(full.Len())
		return r.finish(full, in, first-int64(full.Len()))
	}
	err := in.Scan(ctx, f, sp, new(files.Scanner), in.Places, func(s files.Records) error {
		if b == nil {
			b = r.newBatch(max(min(r.batchRows, int(in.Size)/len(in.Places)/2), s.Len()))
		}
		before := first + int64(b.Len())
		for _, row := range s.Unreadable() {
			if line, _ := s.Line(row); len(bytes.TrimSpace(line)) > 0 && in.Format != files.CSV {
				return fmt.Errorf("row %d, %q, is not a JSON object", before+int64(row), text.Shorten(string(line), 80))
			} else if len(bytes.TrimSpace(line)) > 0 {
				return fmt.Errorf("row %d, %q, has a stray quote, or not the header's %d cells", before+int64(row), text.Shorten(string(line), 80), in.Dialect.Columns)
			}
		}
		r.count.Suspect += int64(len(s.Suspect()))
		err := cores.Each(len(in.Places), func(i int) error { return appendCells(&b.Columns[i], s.Column(i), in.Marks[i], before) })
		if err == nil && (b.Len()+s.Len()*9/8 > r.batchRows || b.Size() > maxBatchBytes) {
			return flush()
		}
		return err
	})
	if err == nil && b != nil {
		return flush()
	}
	return err
}

// maxBatchBytes ends a batch of long texts early.
const maxBatchBytes = 16 << 20

// appendCells adds cells, of which the first is the given row of its file, to a String or Float64 column.
func appendCells(c *columnar.Column, cells text.Cells, foreignMark byte, first int64) error {
	refuse := func(row int, why string) error {
		return fmt.Errorf("row %d has %q in column %q, which %s", first+int64(row), text.Shorten(string(cells.At(row)), 40), c.Name, why)
	}
	if c.Kind == columnar.String {
		for row := range cells.Spans {
			if cell := cells.At(row); len(cell) == 0 {
				c.AppendNull()
			} else if c.Text.Append(cell); !utf8.Valid(cell) {
				return refuse(row, "is not UTF-8; name its --encoding")
			}
		}
		return nil
	}
	old := len(c.Floats)
	c.Floats = slices.Grow(c.Floats, len(cells.Spans))[:old+len(cells.Spans)]
	simd.Decimals(cells, c.Floats[old:])
	for row, x := range c.Floats[old:] {
		cell, ok := cells.At(row), true
		if foreignMark != 0 && bytes.IndexByte(cell, foreignMark) >= 0 && bytes.ContainsAny(cell, "0123456789") {
			return refuse(row, fmt.Sprintf("is not a plain number: %q could mark thousands or a fraction; save numbers without thousands separators", foreignMark))
		}
		if math.IsNaN(x) {
			x, ok = parse.Number(cell)
		}
		if !ok {
			return refuse(row, "is not a number; make it empty if it is missing, or choose other --columns")
		}
		if c.Floats[old+row] = x; math.IsNaN(x) {
			c.SetNull(old + row)
		}
	}
	return nil
}
