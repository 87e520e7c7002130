package simd

import (
	"math"

	"github.com/trackbeam/trackbeam/internal/text"
)

// maxDigits keeps a number's digits below 2^53, so that one division rounds it correctly.
const maxDigits = 15

// Decimals parses each cell that is an optional minus sign and at most 15 digits, with at most one point or comma
// among them. Any other cell gives NaN.
func Decimals(cells text.Cells, out []float64) {
	_ = cells.Padded()
	best.decimals(cells, out[:len(cells.Spans)])
}

func decimalsGo(cells text.Cells, out []float64) {
	for i := range out {
		out[i] = decimal(cells.At(i))
	}
}

func decimal(cell []byte) float64 {
	sign := 1.0
	if len(cell) > 0 && cell[0] == '-' {
		sign, cell = -1, cell[1:]
	}
	var value int64
	digits, mark := 0, -1
	for _, b := range cell {
		switch {
		case b-'0' <= 9:
			value = value*10 + int64(b-'0')
			digits++
		case mark < 0 && (b == '.' || b == ','):
			mark = digits
		default:
			return math.NaN()
		}
	}
	if digits == 0 || digits > maxDigits {
		return math.NaN()
	}
	if mark < 0 {
		mark = digits
	}
	return sign * float64(value) / math.Pow10(digits-mark)
}
