package simd

import (
	"bytes"

	"github.com/trackbeam/trackbeam/internal/text"
)

// Index lists the positions in buf, which starts a line, of the separators and of the stops, and returns how many of each
// it found. All three slices need text.Padding items of capacity beyond len(buf).
//
// Separators are newlines, and delimiters outside quotes. Stops are newlines, and signs that a line is not just cells,
// each bare or quoted whole: an opening quote within a cell, the byte after a closing quote that does not end its cell
// (a carriage return may come between it and a newline), and the last byte of a line whose quote is open. No stop but a
// newline is a separator.
func Index(buf []byte, delimiter, newline byte, separators, stops []uint32) (nSeparators, nStops int, quoted bool) {
	room := len(buf) + text.Padding
	_ = buf[:room]
	return best.index(buf, delimiter, newline, separators[:room], stops[:room])
}

func indexGo(buf []byte, delimiter, newline byte, separators, stops []uint32) (nSeparators, nStops int, quoted bool) {
	if bytes.IndexByte(buf, '"') >= 0 {
		nSeparators, nStops = indexQuoted(buf, delimiter, newline, separators, stops)
		return nSeparators, nStops, true
	}
	var class [256]uint8
	class[delimiter], class[newline] = 1, 3
	for i, b := range buf {
		separators[nSeparators], stops[nStops] = uint32(i), uint32(i)
		nSeparators += int(class[b] & 1)
		nStops += int(class[b] >> 1)
	}
	return nSeparators, nStops, false
}

func indexQuoted(buf []byte, delimiter, newline byte, separators, stops []uint32) (nSeparators, nStops int) {
	separators, stops = separators[:0], stops[:0]
	inside, startsCell, afterQuote, afterReturn := false, true, false, false
	for i, b := range buf {
		at := uint32(i)
		if b == newline && inside {
			if inside = false; len(stops) == 0 || stops[len(stops)-1] != at-1 {
				stops = append(stops, at-1)
			}
		}
		separates := b == newline || b == delimiter && !inside
		odd := b == '"' && !inside && !startsCell || afterQuote && !separates && b != '\r' || afterReturn && b != newline
		if odd || b == newline {
			stops = append(stops, at)
		}
		if separates && !odd {
			separators = append(separators, at)
		}
		startsCell, afterQuote, afterReturn = separates, b == '"' && inside, afterQuote && b == '\r' && b != newline
		inside = inside != (b == '"')
	}
	return len(separators), len(stops)
}
