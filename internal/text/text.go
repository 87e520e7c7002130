// Package text stores many short strings without a pointer or an allocation for each.
package text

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

func (l *List) end() {
	if len(l.Offsets) == 0 {
		l.Offsets = append(l.Offsets, 0)
	}
	l.Offsets = append(l.Offsets, int32(len(l.Data)))
}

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
