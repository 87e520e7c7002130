// Package parse reads the numbers and times of a column of text.
package parse

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"
)

// Number reads a number without thousands separators, with NaN for a missing one. A comma is a decimal mark.
func Number(cell []byte) (float64, bool) {
	if v, ok := longDecimal(cell); ok {
		return v, true
	}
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

// longDecimal reads the usual spelling of a float64 in full: up to 19 digits, with a point among the first few. It divides
// in whole numbers, and so rounds once.
func longDecimal(cell []byte) (float64, bool) {
	const mostDigits = 19
	sign := 1.0
	if len(cell) > 0 && cell[0] == '-' {
		sign, cell = -1, cell[1:]
	}
	var digits uint64
	point := 0
	for ; point < len(cell) && cell[point]-'0' <= 9; point++ {
		digits = 10*digits + uint64(cell[point]-'0')
	}
	if len(cell) > mostDigits+1 || point == len(cell) || cell[point] != '.' {
		return 0, false
	}
	rest, divisor := cell[point+1:], uint64(1)
	for ; len(rest) >= 8; rest, divisor = rest[8:], divisor*1e8 {
		eight, ok := eightDigits(binary.LittleEndian.Uint64(rest))
		if !ok {
			return 0, false
		}
		digits = digits*1e8 + eight
	}
	for _, b := range rest {
		if b-'0' > 9 {
			return 0, false
		}
		digits, divisor = 10*digits+uint64(b-'0'), 10*divisor
	}
	if digits == 0 {
		return 0, false
	}
	up, down := bits.LeadingZeros64(digits), bits.LeadingZeros64(divisor)
	quotient, remainder := bits.Div64(digits<<up>>2, digits<<up<<62, divisor<<down) // of 62 or 63 bits
	scale := math.Float64frombits(uint64(1023+down-up-62) << 52)
	return sign * float64(int64(quotient|min(remainder, 1))) * scale, true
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
