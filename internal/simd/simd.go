// Package simd holds the inner loops that profiles show to be worth assembly.
//
// Each but the shortcuts has a twin in Go that, Screen aside, gives the same bits. The twin runs on other processors and under the noasm build tag.
// Products in the twins are wrapped in float64(), which keeps compilers from fusing them with an addition.
package simd

import "github.com/trackbeam/trackbeam/internal/text"

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg simd

// kernels is one implementation of every loop.
type kernels struct {
	name     string
	index    func(buf []byte, delimiter, newline byte, separators, stops []uint32) (int, int, bool)
	decimals func(cells text.Cells, out []float64)
	arcs     func(lat, lon []float64, out []int64)
	pack     func(dst []Packed, fixes []Fix, epoch int64) bool
	unpack   func(dst []Fix, packed []Packed, moves []Move, epoch int64, tags []uint32)
	rangeOf  func(x []float64) (least, greatest float64)
	bits     func(out []uint32, data []byte, bit, width uint, offset uint32) uint32
}

var portable = kernels{"go", indexGo, decimalsGo, arcsGo, packGo, unpackGo, rangeGo, bitsGo}

// available lists what this processor can run, best first.
var available = append(accelerated(), portable)

var best = available[0]

// accelerate says whether the shortcuts can run.
var accelerate = len(available) > 1
