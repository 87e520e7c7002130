// Package parse reads the numbers and times of a column of text.
package parse

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// Number reads a number without thousands separators, with NaN for a missing one. A comma is a decimal mark.
func Number(cell []byte) (float64, bool) {
	if cell = bytes.TrimSpace(cell); IsNull(cell) {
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

// IsNull reports whether a trimmed cell is one of the words with which exporters write a missing value.
func IsNull(cell []byte) bool {
	for i := 0; i < len(nullWords) && len(cell) <= 4; i++ {
		if bytes.EqualFold(cell, nullWords[i]) {
			return true
		}
	}
	return false
}
