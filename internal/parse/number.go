// Package parse reads the numbers and times of a column of text.
package parse

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/text"
)

// Degrees reads each cell with Number, and marks in bad those that fail.
func Degrees(cells text.Cells, out []float64, bad []bool) {
	simd.Decimals(cells, out)
	for i, v := range out[:len(cells.Spans)] {
		if math.IsNaN(v) {
			var ok bool
			if out[i], ok = Number(cells.At(i)); !ok {
				bad[i] = true
			}
		}
	}
}

// Number reads a number without thousands separators, with NaN for a missing one. A comma is a decimal mark.
func Number(cell []byte) (float64, bool) {
	if cell = bytes.TrimSpace(cell); isNull(cell) {
		return math.NaN(), true
	}
	var buf [32]byte
	number := buf[:0]
	if rest, ok := bytes.CutPrefix(cell, []byte("−")); ok { // the typographer's minus
		number, cell = append(number, '-'), rest
	}
	number = append(number, cell...)
	for i, b := range number {
		switch b {
		case ',':
			number[i] = '.'
		case 'x', 'X', '_': // Go's own spellings
			return math.NaN(), false
		}
	}
	v, err := strconv.ParseFloat(string(number), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return math.NaN(), false
	}
	return v, true
}

var nullWords = [][]byte{{}, []byte("null"), []byte("nan"), []byte("na"), []byte("n/a"), []byte("#n/a"), []byte("none"), []byte("nat"), []byte(`\n`)}

// isNull reports whether a trimmed cell is one of the words with which exporters write a missing value.
func isNull(cell []byte) bool {
	for i := 0; i < len(nullWords) && len(cell) <= 4; i++ {
		if bytes.EqualFold(cell, nullWords[i]) {
			return true
		}
	}
	return false
}
