package tableio

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// An encoder is the way in which one column of some batches is written.
type encoder struct {
	encoding     parquet.Encoding
	add          func(p *page, batch, lo, hi int) // adds rows that are not null
	finish       func(dst []byte, p *page) []byte // appends the page's values
	pagePerBatch bool

	dictionary  []byte // in the plain encoding
	entries     int
	least, most []byte // nil if there are no values
}

func encoderFor(columns []*columnar.Column, rows int) *encoder {
	e := &encoder{encoding: parquet.Encodings.Plain, finish: func(dst []byte, p *page) []byte { return append(dst, p.values...) }}
	switch first := columns[0]; {
	case first.Kind == columnar.Float64:
		e.floats(columns)
	case first.Kind == columnar.Bool:
		e.bools(columns)
	case first.Kind == columnar.String && first.Dictionary:
		e.codes(columns)
	case first.Kind == columnar.String:
		e.add = func(p *page, batch, lo, hi int) {
			for row := lo; row < hi; row++ {
				p.values = e.appendString(p.values, columns[batch].Bytes(row))
			}
		}
	default:
		e.ints(columns, rows)
	}
	return e
}

func word(x uint64) []byte { return binary.LittleEndian.AppendUint64(nil, x) }

func (e *encoder) floats(columns []*columnar.Column) {
	least, most := math.Inf(1), math.Inf(-1)
	for _, c := range columns {
		eachRun(c, 0, c.Len(), func(lo, hi int) {
			low, high := least, most
			for _, x := range c.Floats[lo:hi] {
				if x < low {
					low = x
				}
				if x > high {
					high = x
				} else if math.IsNaN(x) { // which readers order differently, so that no bounds are safe
					low, high = x, x
				}
			}
			least, most = low, high
		})
	}
	if least <= most {
		e.least, e.most = word(math.Float64bits(-(0 - least))), word(math.Float64bits(most+0)) // zeros are -0 and +0
	}
	e.add = func(p *page, batch, lo, hi int) {
		p.values = append(p.values, arrow.GetBytes(columns[batch].Floats[lo:hi])...)
	}
}

func (e *encoder) bools(columns []*columnar.Column) {
	e.add = func(p *page, batch, lo, hi int) {
		for _, b := range columns[batch].Bools[lo:hi] {
			var bit uint32
			if b {
				bit = 1
			}
			p.indices = append(p.indices, bit)
		}
	}
	e.finish = func(dst []byte, p *page) []byte { return appendPacked(dst, p.indices, 1) }
}

// ints writes row numbers as steps, values of a small range through a dictionary of that range, and others plainly.
func (e *encoder) ints(columns []*columnar.Column, rows int) {
	least, most, counting := int64(math.MaxInt64), int64(math.MinInt64), rows >= 1024*len(columns)
	for _, c := range columns {
		eachRun(c, 0, c.Len(), func(lo, hi int) {
			low, high, skips := least, most, int64(0)
			for i, x := range c.Ints[lo:hi] {
				low, high, skips = min(low, x), max(high, x), skips|((x-int64(i))^c.Ints[lo])
			}
			least, most, counting = low, high, counting && skips == 0
		})
		counting = counting && len(c.Nulls) == 0
	}
	e.add = func(p *page, batch, lo, hi int) {
		p.values = append(p.values, arrow.GetBytes(columns[batch].Ints[lo:hi])...)
	}
	if least > most {
		return
	}
	e.least, e.most = word(uint64(least)), word(uint64(most))
	switch span := uint64(most - least); {
	case counting:
		e.encoding, e.pagePerBatch = parquet.Encodings.DeltaBinaryPacked, true
		e.add = func(p *page, batch, lo, hi int) { p.values = appendCounting(p.values, columns[batch].Ints[lo], hi-lo) }
	case span < uint64(rows/8):
		for i := range int64(span + 1) {
			e.dictionary = binary.LittleEndian.AppendUint64(e.dictionary, uint64(least+i))
		}
		e.useDictionary(int(span + 1))
		e.add = func(p *page, batch, lo, hi int) {
			indices := p.indices
			for _, x := range columns[batch].Ints[lo:hi] {
				indices = append(indices, uint32(x-least))
			}
			p.indices = indices
		}
	}
}

// appendCounting appends n numbers from first in the delta encoding: blocks whose least step is 1 and that need no bits.
func appendCounting(dst []byte, first int64, n int) []byte {
	const block, miniblocks = 128, 4
	dst = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(dst, block), miniblocks), uint64(n))
	dst = binary.AppendVarint(dst, first)
	for done := 1; done < n; done += block {
		dst = append(binary.AppendVarint(dst, 1), make([]byte, miniblocks)...)
	}
	return dst
}

func (e *encoder) useDictionary(entries int) {
	width := max(bits.Len(uint(entries-1)), 1)
	e.encoding, e.entries = parquet.Encodings.RLEDict, entries
	e.finish = func(dst []byte, p *page) []byte { return appendHybrid(append(dst, byte(width)), p.indices, width) }
}

// codes joins the batches' dictionaries, of which it keeps the entries that are used.
func (e *encoder) codes(columns []*columnar.Column) {
	var joined text.Dictionary
	joined.Reset()
	var places []uint32 // by code in joined: 1 + the place in the file's dictionary
	entries := 0
	placeOf := func(s []byte) uint32 {
		code := int(joined.Code(s))
		places = append(places, make([]uint32, max(code+1-len(places), 0))...)
		if places[code] == 0 {
			entries++
			e.dictionary, places[code] = e.appendString(e.dictionary, s), uint32(entries)
		}
		return places[code]
	}
	known := make([][]uint32, len(columns)) // by batch, and code or row: the same
	byCode := func(c *columnar.Column) bool { return c.Dictionary && c.Text.Len() <= 4*c.Len() }
	for i, c := range columns {
		if byCode(c) {
			known[i] = make([]uint32, c.Text.Len())
		} else {
			known[i] = make([]uint32, c.Len())
		}
		known := known[i]
		eachRun(c, 0, c.Len(), func(lo, hi int) {
			if !byCode(c) {
				for row := lo; row < hi; row++ {
					known[row] = placeOf(c.Bytes(row))
				}
				return
			}
			for _, code := range c.Codes[lo:hi] {
				if known[code] == 0 {
					known[code] = placeOf(c.Text.At(int(code)))
				}
			}
		})
	}
	if entries > 0 {
		e.useDictionary(entries)
	}
	e.add = func(p *page, batch, lo, hi int) {
		c, known, indices := columns[batch], known[batch], p.indices
		if byCode(c) {
			for _, code := range c.Codes[lo:hi] {
				indices = append(indices, known[code]-1)
			}
		} else {
			for _, place := range known[lo:hi] {
				indices = append(indices, place-1)
			}
		}
		p.indices = indices
	}
}

// appendString appends a string in the plain encoding, and takes it into the bounds.
func (e *encoder) appendString(dst, s []byte) []byte {
	switch {
	case e.least == nil:
		e.least, e.most = append([]byte{}, s...), append([]byte{}, s...)
	case bytes.Compare(s, e.most) > 0:
		e.most = append(e.most[:0], s...)
	case bytes.Compare(s, e.least) < 0:
		e.least = append(e.least[:0], s...)
	}
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(s))), s...)
}
