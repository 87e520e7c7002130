package tableio

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/times"
)

// A parser turns the text of one column of one file into values.
type parser struct {
	*origin
	zone *parse.Zone // of times without an offset

	// bad lists the cells of the batch that have got a null in place of a value.
	bad []badCell

	timeReader parse.TimeReader
	local      []bool
	failed     []bool
}

type badCell struct {
	row       int // in the batch
	text, why string
	// misread says that the cell shows others to have been read wrongly, so rejecting its row is not enough.
	misread bool
}

func newParser(o *origin, location *time.Location) *parser {
	return &parser{origin: o, zone: parse.NewZone(location)}
}

func (p *parser) refuse(c *columnar.Column, row int, cell []byte, why string) {
	c.SetNull(row)
	p.bad = append(p.bad, badCell{row: row, text: text.Shorten(string(cell), 40), why: why})
}

// append adds a row to the column for each cell.
func (p *parser) append(c *columnar.Column, cells text.Cells) {
	switch c.Kind {
	case columnar.String:
		p.appendStrings(c, cells)
	case columnar.Float64:
		p.appendFloats(c, cells)
	case columnar.Timestamp:
		p.appendTimes(c, cells)
	case columnar.Int64:
		c.Ints = p.appendEach(c, c.Ints, cells, p.whole)
	case columnar.Bool:
		c.Bools = p.appendEach(c, c.Bools, cells, truth)
	}
}

// appendStrings takes an empty cell for a null.
func (p *parser) appendStrings(c *columnar.Column, cells text.Cells) {
	old := c.Len()
	if p.Spaced {
		cells.Spans = slices.Clone(cells.Spans)
	}
	for i, span := range cells.Spans {
		if p.Spaced && span.Lo < span.Hi && cells.Buf[span.Lo] == ' ' {
			cells.Spans[i].Lo++
		}
		if cells.Spans[i].Lo == span.Hi {
			c.SetNull(old + i)
		}
	}
	p.appendText(c, cells, "is not UTF-8; name its encoding")
}

// appendText checks all cells in one go, and only if that fails looks for those that are at fault.
func (p *parser) appendText(c *columnar.Column, cells text.Cells, whyInvalid string) {
	old, start := c.Len(), len(c.Text.Data)
	c.Text.AppendCells(cells)
	valid := utf8.Valid(c.Text.Data[start:])
	for _, span := range cells.Spans {
		valid = valid && (span.Lo == span.Hi || utf8.RuneStart(cells.Buf[span.Lo]))
	}
	for i := 0; !valid && i < len(cells.Spans); i++ {
		if !utf8.Valid(cells.At(i)) {
			p.refuse(c, old+i, cells.At(i), whyInvalid)
		}
	}
}

func (p *parser) hasForeignMark(cell []byte) bool {
	return p.Mark != 0 && bytes.IndexByte(cell, p.Mark) >= 0 && bytes.ContainsAny(cell, "0123456789")
}

func unclearMark(mark byte) string {
	return fmt.Sprintf("is not a plain number: %q could mark thousands or a fraction; save numbers without thousands separators", mark)
}

func (p *parser) appendFloats(c *columnar.Column, cells text.Cells) {
	old := len(c.Floats)
	c.Floats = slices.Grow(c.Floats, len(cells.Spans))[:old+len(cells.Spans)]
	simd.Decimals(cells, c.Floats[old:])
	for i, x := range c.Floats[old:] {
		cell, row := cells.At(i), old+i
		if p.hasForeignMark(cell) {
			p.refuse(c, row, cell, unclearMark(p.Mark))
			continue
		}
		if !math.IsNaN(x) {
			continue
		}
		x, ok := parse.Number(cell)
		c.Floats[row] = x
		if !ok {
			p.refuse(c, row, cell, "is not a number; make it empty if it is missing, or leave the column out")
		} else if math.IsNaN(x) {
			c.SetNull(row)
		}
	}
}

// appendEach appends what read makes of each cell that is not missing. If it gives a reason, the cell is bad.
func (p *parser) appendEach[T any](c *columnar.Column, values []T, cells text.Cells, read func(cell []byte) (T, string)) []T {
	for i := range cells.Spans {
		cell := bytes.TrimSpace(cells.At(i))
		value, why := read(cell)
		if why != "" && parse.IsNull(cell) {
			c.SetNull(len(values))
		} else if why != "" {
			p.refuse(c, len(values), cell, why)
		}
		values = append(values, value)
	}
	return values
}

const (
	exactInFloat32, exactInFloat64 = 1 << 24, 1 << 53

	notWhole   = "is not a whole number of at most 64 bits"
	lostDigits = "has been a float, and may have lost its last digits"
)

// whole also reads 12.0, as pandas writes a column of integers that has a gap. It does so only while that is sure to have
// lost no digit, and never with an exponent, which is how a spreadsheet rounds an id.
func (p *parser) whole(cell []byte) (int64, string) {
	digits, mark := cell, bytes.IndexAny(cell, ".,")
	if p.hasForeignMark(cell) || mark >= 0 && !p.SureOfMark && grouped.Match(cell) {
		return 0, unclearMark(cell[mark])
	}
	if mark >= 0 && len(bytes.TrimRight(cell[mark+1:], "0")) == 0 {
		digits = cell[:mark]
	}
	n, err := strconv.ParseInt(string(digits), 10, 64)
	switch {
	case err != nil:
		return 0, notWhole
	case len(digits) < len(cell) && (n >= exactInFloat64 || n <= -exactInFloat64):
		return 0, lostDigits
	}
	return n, ""
}

var truths = map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "1": true, "1.0": true,
	"false": false, "f": false, "no": false, "n": false, "0": false, "0.0": false,
}

func truth(cell []byte) (bool, string) {
	if value, known := truths[string(bytes.ToLower(cell))]; known {
		return value, ""
	}
	return false, "is neither true nor false"
}

func (p *parser) appendTimes(c *columnar.Column, cells text.Cells) {
	old, n := len(c.Ints), len(cells.Spans)
	c.Ints = slices.Grow(c.Ints, n)[:old+n]
	p.local, p.failed = scratch.Zeros(p.local, n), scratch.Zeros(p.failed, n)
	out := c.Ints[old:]
	p.timeReader.Read(p.Time, cells, out, p.local, p.failed)
	for i, micros := range out {
		switch {
		case p.failed[i]:
			out[i] = 0
			p.refuseTime(c, old+i, cells.At(i))
		case micros == parse.NoTime:
			out[i] = 0
			c.SetNull(old + i)
		case p.local[i]:
			out[i] = p.zone.Instant(micros)
		}
	}
}

func (p *parser) refuseTime(c *columnar.Column, row int, cell []byte) {
	switch {
	case !times.Contradicts(p.Time, cell):
		p.refuse(c, row, cell, "is not a time; give TimeFormat if it is in an unusual form")
	case p.OrderFromData:
		p.refuse(c, row, cell, fmt.Sprintf("is not %s, as other dates are; make them alike, or give DateOrder to reject those of the other order", p.Time.Order))
		p.bad[len(p.bad)-1].misread = true
	default:
		p.refuse(c, row, cell, "is a date that needs another DateOrder than the rest")
	}
}

// appendFolder adds n rows with the value that the file's folder gives the column.
func (p *parser) appendFolder(c *columnar.Column, n int) {
	if c.Kind == columnar.String && !p.NullFolder && p.Folder == "" { // Unlike an empty cell, this is no null.
		for range n {
			c.Text.Append(nil)
		}
		return
	}
	buf := slices.Grow([]byte(p.Folder), text.Padding)
	p.append(c, text.Cells{Buf: buf, Spans: slices.Repeat([]text.Span{{Hi: uint32(len(buf))}}, n)})
}

// fillNulls rids a column that is not Nullable of its nulls. A string can be empty and a float NaN, but no other value
// can stand for a missing one.
func (p *parser) fillNulls(c *columnar.Column) {
	if c.Nullable {
		return
	}
	for row, null := range c.Nulls {
		switch {
		case !null || c.Kind == columnar.String:
		case c.Kind == columnar.Float64:
			c.Floats[row] = math.NaN()
		default:
			p.bad = append(p.bad, badCell{row: row, why: "is missing; to allow that, make the field a pointer or the column Nullable"})
		}
	}
	c.Nulls = nil
}
