package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// bits takes eight numbers at a time. Each half of a register is loaded from the byte in which its first number starts.
func bits() {
	TEXT("bitsAVX2", NOSPLIT, "func(out []uint32, data []byte, width uint, layout *byte, mask, offset uint64) uint32")
	Pragma("noescape")
	out, count, data, width := base("out"), length("out"), base("data"), param("width")
	layout, half := param("layout"), copyOf(width)
	SHRQ(U8(1), half)
	mask, offset, largest := spread(param("mask"), YMM()), spread(param("offset"), YMM()), repeat(0, YMM())
	i := zero()
	loop("eight", i, count, 8, func() {
		numbers := halves(Mem{Base: data}, Mem{Base: data, Index: half, Scale: 1})
		VPSHUFB(Mem{Base: layout}, numbers, numbers)
		VPSRLVD(Mem{Base: layout, Disp: 32}, numbers, numbers)
		VPAND(mask, numbers, numbers)
		VPMAXUD(numbers, largest, largest)
		VPADDD(offset, numbers, numbers)
		VMOVDQU(numbers, Mem{Base: out, Index: i, Scale: 4})
		ADDQ(width, data)
	})
	other, result := XMM(), GP32()
	VEXTRACTI128(U8(1), largest, other)
	for _, bytes := range []uint8{8, 4, 0} {
		VPMAXUD(other, largest.AsX(), largest.AsX())
		VPSRLDQ(U8(bytes), largest.AsX(), other)
	}
	VMOVD(other, result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
}
