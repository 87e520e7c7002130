package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// decimals parses one number at a time, without a branch: a table gives the shuffle and divisor for its shape.
func decimals() {
	TEXT("decimalsAVX2", NOSPLIT, "func(buf []byte, spans *uint32, shapes *byte, out []float64)")
	Pragma("noescape")
	buf, out, count := base("buf"), base("out"), length("out")
	spans, shapes := param("spans"), param("shapes")
	two, point := repeatByte('.'^',', XMM()), repeatByte('.', XMM())
	zeros, nines := repeatByte('0', XMM()), repeatByte(9, XMM())
	tens, hundreds := repeat(0x010a010a010a010a, XMM()), repeat(0x0001006400010064, XMM())
	myriads := repeat(0x0001271000012710, XMM())
	cleared := XMM()
	VPXOR(cleared, cleared, cleared)
	tooLong := GP64()
	MOVQ(U32(17), tooLong)

	i := zero()
	loop("cell", i, count, 1, func() {
		lo, size, minus := GP64(), GP64(), zero()
		MOVL(Mem{Base: spans, Index: i, Scale: 8}, lo.As32())
		MOVL(Mem{Base: spans, Index: i, Scale: 8, Disp: 4}, size.As32())
		CMPB(Mem{Base: buf, Index: lo, Scale: 1}, U8('-'))
		SETEQ(minus.As8())
		ADDQ(minus, lo)
		SUBQ(lo, size)
		CMPQ(size, tooLong)
		CMOVQHI(tooLong, size)

		Comment("A point and a comma differ in one bit.")
		data, marks, mark := XMM(), XMM(), GP64()
		VMOVDQU(Mem{Base: buf, Index: lo, Scale: 1}, data)
		VPOR(two, data, marks)
		VPCMPEQB(point, marks, marks)
		VPMOVMSKB(marks, mark.As32())
		BTSL(size.As32(), mark.As32())
		TZCNTL(mark.As32(), mark.As32())
		SHLQ(U8(5), size)
		ADDQ(mark, size)
		SHLQ(U8(5), size)
		shape := Mem{Base: shapes, Index: size, Scale: 1}
		VPSUBB(zeros, data, data)
		VPSHUFB(shape, data, data)

		Comment("All ones, which is a NaN, if any byte is not a digit.")
		bad := GP64()
		VPSUBUSB(nines, data, marks)
		VPTEST(marks, marks)
		MOVQ(U32(0), bad)
		SETNE(bad.As8())
		NEGQ(bad)

		high, low, value := GP64(), GP64(), XMM()
		VPMADDUBSW(tens, data, data)
		VPMADDWD(hundreds, data, data)
		VPACKUSDW(data, data, data)
		VPMADDWD(myriads, data, data)
		VMOVQ(data, low)
		MOVL(low.As32(), high.As32())
		SHRQ(U8(32), low)
		IMUL3Q(U32(100_000_000), high, high)
		ADDQ(low, high)
		VCVTSI2SDQ(high, cleared, value)
		VDIVSD(shape.Offset(16), value, value)
		SHLQ(U8(63), minus)
		ORQ(bad, minus)
		VMOVQ(minus, marks)
		VPOR(marks, value, value)
		VMOVSD(value, Mem{Base: out, Index: i, Scale: 8})
	})
	RET()
}
