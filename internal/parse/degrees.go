package parse

import (
	"bytes"
	"math"
	"regexp"
	"strings"

	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/text"
)

// Hemispheres are the letters of an axis: the positive side, then the negative.
type Hemispheres string

// The axes.
const (
	NorthSouth Hemispheres = "NS"
	EastWest   Hemispheres = "EW"
)

// Degrees reads each cell with Angle, and marks in bad those that fail.
func (h Hemispheres) Degrees(cells text.Cells, out []float64, bad []bool) {
	simd.Decimals(cells, out)
	out = out[:len(cells.Spans)]
	for i := 0; i < len(out); i++ {
		if !math.IsNaN(out[i]) {
			i += simd.FirstNaN(out[i:]) - 1
			continue
		}
		var ok bool
		if out[i], ok = h.Angle(cells.At(i)); !ok {
			bad[i] = true
		}
	}
}

// Side returns 1 or -1 for a hemisphere's letter, and 0 for any other byte.
func (h Hemispheres) Side(letter byte) float64 {
	return [...]float64{0, 1, -1}[1+strings.IndexByte(string(h), letter&^0x20)]
}

// accountants matches a negative number as a spreadsheet may format it.
var accountants = regexp.MustCompile(`^(\([\d.,]+\)|[\d.,]+-)$`)

var sexagesimal = regexp.MustCompile(`^([-+]?)(\d{1,3}) ?[°º ] ?(?:(\d{1,2}) ?['′’ ] ?(\d{1,2}(?:[.,]\d+)?) ?(?:["″”]|'')?|(\d{1,2}(?:[.,]\d+)?) ?['′’])$`)

// Angle reads a Number of degrees, or degrees with minutes and seconds, with a sign or a hemisphere's letter.
func (h Hemispheres) Angle(cell []byte) (float64, bool) {
	if v, ok := Number(cell); ok {
		return v, true
	}
	cell = bytes.TrimSpace(cell)
	side := h.Side(cell[0])
	if side != 0 {
		cell = cell[1:]
	} else if side = h.Side(cell[len(cell)-1]); side != 0 {
		cell = cell[:len(cell)-1]
	}
	if cell = bytes.TrimSpace(cell); side == 0 && accountants.Match(cell) {
		side, cell = -1, bytes.Trim(cell, "()-")
	}
	v, ok := Number(bytes.TrimRight(cell, "°º"))
	if !ok {
		parts := sexagesimal.FindSubmatch(cell)
		if parts == nil {
			return math.NaN(), false
		}
		value := func(digits ...[]byte) float64 {
			v, _ := Number(bytes.Join(digits, nil))
			return v
		}
		minutes, seconds := value(parts[3], parts[5]), value([]byte("0"), parts[4])
		v, ok = math.Copysign(value(parts[2])+minutes/60+seconds/3600, value(parts[1], parts[2])), minutes < 60 && seconds < 60
	}
	if !ok || math.IsNaN(v) || side > 0 && math.Signbit(v) {
		return math.NaN(), false
	}
	if side < 0 {
		v = -math.Abs(v)
	}
	return v, true
}
