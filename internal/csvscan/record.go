// Package csvscan splits delimited text into cells, starting anywhere in a file.
//
// It reads RFC 4180, with blanks allowed around a quoted cell and quotes allowed inside an unquoted one. A record whose
// quotes do not pair up is cut at its first line end and marked as broken, so that a stray quote costs one row.
//
// Where a record ends thus depends only on where it starts and on a bounded stretch of text, which is what lets Sync find the
// records of a byte range without reading the file from the top.
package csvscan

import (
	"bytes"
	"errors"

	"github.com/trackbeam/trackbeam/internal/text"
)

const (
	// MaxLine is the length of the longest line, in bytes.
	MaxLine = 4 << 20
	// MaxMultiline is the length of the longest record that holds quoted line breaks.
	MaxMultiline = 256 << 10
)

// ErrLongLine reports a line of more than MaxLine bytes.
var ErrLongLine = errors.New("a line is longer than 4 MiB, so this is not a table")

// A Dialect is the punctuation and width of a file.
type Dialect struct {
	Delimiter byte
	Newline   byte // '\n' (a '\r' before it is dropped) or '\r'
	Columns   int  // in the header; 0 if not yet known
}

// A cell is a span of a record, without its quotes.
type cell struct {
	text.Span
	escaped bool // holds doubled quotes
}

// A record is the outcome of parsing from the start of a line.
type record struct {
	cells  []cell
	next   int // where the next record starts; 0 if that cannot be told without more text
	broken bool
}

// parse reads the record at buf[start:] into r. There must be a line end after start.
func (d Dialect) parse(r *record, buf []byte, start int, atEOF bool) {
	firstEnd := start + bytes.IndexByte(buf[start:], d.Newline)
	if limit := max(firstEnd+1, start+MaxMultiline); len(buf) >= limit {
		buf, atEOF = buf[:limit], true
	}
	end, state := d.split(r, buf, start, firstEnd)
	if state == closed && end > firstEnd && d.Columns > 0 && len(r.cells) < d.Columns {
		state = malformed // two stray quotes, more likely, than a short row with a line break
	}
	switch {
	case state == closed:
		r.next, r.broken = end+1, false
	case state == unclosed && !atEOF:
		r.next = 0
	default:
		r.cells, r.next, r.broken = r.cells[:0], firstEnd+1, true
	}
}

type state int

const (
	closed state = iota
	unclosed
	malformed
)

// split fills r.cells and returns the place of the record's last line end.
func (d Dialect) split(r *record, buf []byte, at, firstEnd int) (int, state) {
	r.cells = r.cells[:0]
	for ; ; at++ {
		var c cell
		if open := d.skipBlanks(buf, at); open < len(buf) && buf[open] == '"' {
			if c, at = quoted(buf, open); at < len(buf) {
				at = d.skipBlanks(buf, at)
			}
		} else {
			c.Lo = uint32(at)
			for at < len(buf) && buf[at] != d.Delimiter && buf[at] != d.Newline {
				at++
			}
			if c.Hi = uint32(at); at < len(buf) && c.Hi > c.Lo && buf[at] == '\n' && buf[at-1] == '\r' {
				c.Hi--
			}
		}
		r.cells = append(r.cells, c)
		switch {
		case at >= len(buf):
			return 0, unclosed
		case at > firstEnd && d.Columns > 0 && len(r.cells) > d.Columns+1: // one more allows for a trailing delimiter
			return 0, malformed
		case buf[at] == d.Newline:
			return at, closed
		case buf[at] != d.Delimiter:
			return 0, malformed
		}
	}
}

func (d Dialect) skipBlanks(buf []byte, at int) int {
	for at < len(buf) && (buf[at] == ' ' || buf[at] == '\r' && d.Newline != '\r') {
		at++
	}
	return at
}

// quoted returns the cell that opens at buf[open] and the place after its closing quote, or len(buf) if there is none.
func quoted(buf []byte, open int) (cell, int) {
	c := cell{Lo: uint32(open + 1)}
	for at := open + 1; ; at += 2 {
		i := bytes.IndexByte(buf[at:], '"')
		if at += i; i < 0 || at+1 == len(buf) {
			return c, len(buf)
		}
		if buf[at+1] != '"' {
			c.Hi = uint32(at)
			return c, at + 1
		}
		c.escaped = true
	}
}

func (c cell) appendTo(dst, buf []byte) []byte {
	for i := c.Lo; i < c.Hi; i++ {
		if dst = append(dst, buf[i]); c.escaped && buf[i] == '"' {
			i++
		}
	}
	return dst
}

// First returns the cells of the first record of sample, which must end with a line end, and the record's length.
// A broken record has no cells.
func (d Dialect) First(sample []byte) (cells []string, length int) {
	var r record
	d.parse(&r, sample, 0, true)
	for _, c := range r.cells {
		cells = append(cells, string(c.appendTo(nil, sample)))
	}
	return cells, r.next
}
