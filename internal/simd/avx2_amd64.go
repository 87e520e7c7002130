//go:build !noasm

package simd

import (
	"math"

	"golang.org/x/sys/cpu"

	"github.com/trackbeam/trackbeam/internal/text"
)

func accelerated() []kernels {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI1 || !cpu.X86.HasBMI2 || !cpu.X86.HasPOPCNT {
		return nil
	}
	return []kernels{{"avx2", indexAVX2, decimalsWithShapes, arcsByFours}}
}

// A shape tells decimalsAVX2 how to read a number of some length with its mark at some place.
type shape struct {
	shuffle [16]byte // moves the digits to the right and drops the mark
	divisor float64  // NaN if there are too few or too many digits
	_       uint64
}

// shapes is indexed by length, with 17 for anything longer, and by the place of the mark, with the length for none.
var shapes = func() (table [18][32]shape) {
	for length := range table {
		for mark := range length + 1 {
			s, digits := &table[length][mark], 0
			for i := range s.shuffle {
				s.shuffle[i] = 0x80
			}
			for i := min(length, 16) - 1; i >= 0; i-- {
				if i != mark {
					digits++
					s.shuffle[16-digits] = byte(i)
				}
			}
			s.divisor = math.Pow10(max(length-mark-1, 0))
			if digits == 0 || digits > maxDigits || length > 16 {
				s.divisor = math.NaN()
			}
		}
	}
	return table
}()

func decimalsWithShapes(cells text.Cells, out []float64) {
	if len(out) > 0 {
		decimalsAVX2(cells.Buf, &cells.Spans[0].Lo, &shapes[0][0].shuffle[0], out)
	}
}

// arcConstants are in the order in which gen/arcs.go names them.
var arcConstants = func() (lanes [20][4]float64) {
	for i, c := range [len(lanes)]float64{
		halfRadian, maxHalfAngle * maxHalfAngle, 1, 2 * EarthMicrometres, rounder,
		cos10, cos9, cos8, cos7, cos6, cos5, cos4, cos3, cos2, cos1, sin2, sin1, asin3, asin2, asin1,
	} {
		lanes[i] = [4]float64{c, c, c, c}
	}
	return lanes
}()

func arcsByFours(lat, lon []float64, out []int64) {
	if len(out) < 4 {
		arcsGo(lat, lon, out)
		return
	}
	arcsAVX2(lat, lon, &arcConstants[0][0], out)
}
