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
	return []kernels{{"avx2", indexAVX2, decimalsWithShapes, arcsByFours, packByTwos, unpackMoves, rangeAVX2, bitsByEights}}
}

// A shape tells decimalsAVX2 how to read a number of some length with its mark at some place.
type shape struct {
	shuffle          [16]byte // moves the digits to the right and drops the mark
	divisor, negated float64  // NaN if there are too few or too many digits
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
			s.negated = -s.divisor
		}
	}
	return table
}()

func decimalsWithShapes(cells text.Cells, out []float64) {
	n := len(out) &^ 3
	if n > 0 {
		decimalsAVX2(cells.Buf, &cells.Spans[0].Lo, &shapes[0][0].shuffle[0], out[:n])
	}
	decimalsGo(text.Cells{Buf: cells.Buf, Spans: cells.Spans[n:]}, out[n:])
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

func packByTwos(dst []Packed, fixes []Fix, epoch int64) bool {
	n := len(fixes) &^ 1
	return (n == 0 || packAVX2(&dst[0].When, &fixes[0].Time, n, epoch)) && packGo(dst[n:], fixes[n:], epoch)
}

func unpackMoves(dst []Fix, packed []Packed, moves []Move, epoch int64, tags []uint32) {
	unpackAVX2(&dst[0].Time, &packed[0].When, &moves[0].To, len(moves), epoch, tags)
}

// A bitLayout tells bitsAVX2 which four bytes hold each of eight numbers, and how far up in them it is.
type bitLayout struct {
	bytes  [8][4]byte
	shifts [8]uint32
}

// bitLayouts is indexed by width, up to the most that four bytes hold at any shift.
var bitLayouts = func() (table [26]bitLayout) {
	for width := range table {
		for i := range 8 {
			bit := i*width - i/4*(width/2*8)
			first := byte(bit / 8)
			table[width].bytes[i], table[width].shifts[i] = [4]byte{first, first + 1, first + 2, first + 3}, uint32(bit%8)
		}
	}
	return table
}()

func bitsByEights(out []uint32, data []byte, bit, width uint, offset uint32) uint32 {
	head := 0 // up to where a number starts a byte
	for head < len(out) && (bit+uint(head)*width)%8 != 0 {
		head++
	}
	end := head + (len(out)-head)&^7
	if head == end || width >= uint(len(bitLayouts)) {
		return bitsGo(out, data, bit, width, offset)
	}
	const twice = 1<<32 + 1
	body := bitsAVX2(out[head:end], data[(bit+uint(head)*width)/8:], width, &bitLayouts[width].bytes[0][0], (1<<width-1)*twice, uint64(offset)*twice)
	return max(bitsGo(out[:head], data, bit, width, offset), body, bitsGo(out[end:], data, bit+uint(end)*width, width, offset))
}
