// Package text stores many short strings without a pointer or an allocation for each.
package text

import (
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A List is a sequence of strings, laid out as in Arrow. The zero value is empty.
type List struct {
	Data    []byte
	Offsets []int32 // string i is Data[Offsets[i]:Offsets[i+1]]
}

// ListOf returns a List of the given strings.
func ListOf(values ...string) List {
	var l List
	for _, v := range values {
		l.AppendString(v)
	}
	return l
}

// Len returns the number of strings.
func (l *List) Len() int { return max(len(l.Offsets)-1, 0) }

// At returns string i, which the caller must not change.
func (l *List) At(i int) []byte { return l.Data[l.Offsets[i]:l.Offsets[i+1]] }

// Append adds a copy of s.
func (l *List) Append(s []byte) {
	l.Data = append(l.Data, s...)
	l.end()
}

// AppendString adds a copy of s.
func (l *List) AppendString(s string) {
	l.Data = append(l.Data, s...)
	l.end()
}

// AppendCells adds copies of cells.
func (l *List) AppendCells(cells Cells) {
	size := 0
	for _, span := range cells.Spans {
		size += int(span.Hi - span.Lo)
	}
	l.Data, l.Offsets = slices.Grow(l.Data, size), slices.Grow(l.Offsets, len(cells.Spans)+1)
	for _, span := range cells.Spans {
		l.Append(cells.Buf[span.Lo:span.Hi])
	}
}

// AppendRange adds copies of the strings of another list from lo up to hi, which is more.
func (l *List) AppendRange(from *List, lo, hi int) {
	l.Append(from.At(lo))
	shift := int32(len(l.Data)) - from.Offsets[lo+1]
	l.Data = append(l.Data, from.Data[from.Offsets[lo+1]:from.Offsets[hi]]...)
	for _, end := range from.Offsets[lo+2 : hi+1] {
		l.Offsets = append(l.Offsets, end+shift)
	}
}

func (l *List) end() {
	if len(l.Offsets) == 0 {
		l.Offsets = append(l.Offsets, 0)
	}
	l.Offsets = append(l.Offsets, int32(len(l.Data)))
}

// Grow makes room for so many more strings and bytes.
func (l *List) Grow(strings, bytes int) {
	l.Data, l.Offsets = scratch.Grow(l.Data, bytes), scratch.Grow(l.Offsets, strings+1)
}

// Truncate keeps the first n strings, of which there must be one or more.
func (l *List) Truncate(n int) { l.Data, l.Offsets = l.Data[:l.Offsets[n]], l.Offsets[:n+1] }

// Reset empties the list and keeps its memory.
func (l *List) Reset() { l.Data, l.Offsets = l.Data[:0], l.Offsets[:0] }

// A Span is the range [Lo, Hi) of a buffer.
type Span struct{ Lo, Hi uint32 }

// Padding is how many bytes of capacity must follow the last span of a buffer, so that kernels can load whole words.
const Padding = 64

// Cells are strings that lie anywhere in a buffer, such as one column of some lines of CSV.
type Cells struct {
	Buf   []byte // has Padding bytes of spare capacity
	Spans []Span
}

// At returns cell i.
func (c Cells) At(i int) []byte { return c.Buf[c.Spans[i].Lo:c.Spans[i].Hi] }

// Padded returns the buffer with its padding. It panics if there is none.
func (c Cells) Padded() []byte { return c.Buf[:len(c.Buf)+Padding] }

// Shorten cuts a user's text to a length that suits a message or a page.
func Shorten[T string | []byte](s T, runes int) string {
	if len(s) > runes {
		if cut := fmt.Sprintf("%.*s", runes, s); len(cut) < len(s) {
			return cut + "…"
		}
	}
	return string(s)
}
