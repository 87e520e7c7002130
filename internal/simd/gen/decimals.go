package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// decimals parses four numbers at a time, without a branch: a table gives the shuffle and divisor for each one's shape.
func decimals() {
	TEXT("decimalsAVX2", NOSPLIT, "func(buf []byte, spans *uint32, shapes *byte, out []float64)")
	Pragma("noescape")
	buf, out, count, spans, shapes := base("buf"), base("out"), length("out"), param("spans"), param("shapes")
	two, point, zeros, nines := repeatByte('.'^',', YMM()), repeatByte('.', YMM()), repeatByte('0', YMM()), repeatByte(9, YMM())
	tens, hundreds, myriads := repeat(0x010a010a010a010a, YMM()), repeat(0x0001006400010064, YMM()), repeat(0x0001271000012710, YMM())
	upper, rounder, tooLong := repeat(1e8, YMM()), repeatFloat(1<<52, YMM()), constant(17)

	i := zero()
	loop("four", i, count, 4, func() {
		divisors := YMM()
		// twoCells returns the digits of a cell and of the next but one, and bytes that are not zero unless they are digits.
		twoCells := func(first int) (digits, bad reg.VecVirtual) {
			var starts, sizes, minuses [2]reg.GPVirtual
			for half := range 2 {
				lo, size, minus, at := GP64(), GP64(), zero(), Mem{Base: spans, Index: i, Scale: 8, Disp: 8 * (first + 2*half)}
				MOVL(at, lo.As32())
				MOVL(at.Offset(4), size.As32())
				CMPB(Mem{Base: buf, Index: lo, Scale: 1}, U8('-'))
				SETEQ(minus.As8())
				ADDQ(minus, lo)
				SUBQ(lo, size)
				CMPQ(size, tooLong)
				CMOVQHI(tooLong, size)
				starts[half], sizes[half], minuses[half] = lo, size, minus
			}
			Comment("A point and a comma differ in one bit.")
			digits, bad = halves(Mem{Base: buf, Index: starts[0], Scale: 1}, Mem{Base: buf, Index: starts[1], Scale: 1}), YMM()
			marks := [2]reg.GPVirtual{GP64()}
			VPOR(two, digits, bad)
			VPCMPEQB(point, bad, bad)
			VPMOVMSKB(bad, marks[0].As32())
			marks[1] = copyOf(marks[0])
			SHRQ(U8(16), marks[1])
			for half, shape := range sizes {
				BTSL(shape.As32(), marks[half].As32())
				TZCNTL(marks[half].As32(), marks[half].As32())
				SHLQ(U8(5), shape)
				ADDQ(marks[half], shape)
				SHLQ(U8(5), shape)
				ADDQ(shapes, shape)
				divisor := Mem{Base: shape, Index: minuses[half], Scale: 8, Disp: 16}
				if cell := first + 2*half; cell == 0 {
					VPBROADCASTQ(divisor, divisors)
				} else {
					VPBROADCASTQ(divisor, bad)
					VPBLENDD(U8(0b11<<(2*cell)), bad, divisors, divisors)
				}
			}
			VPSUBB(zeros, digits, digits)
			VPSHUFB(halves(Mem{Base: sizes[0]}, Mem{Base: sizes[1]}), digits, digits)
			VPSUBUSB(nines, digits, bad)
			VPMADDUBSW(tens, digits, digits)
			VPMADDWD(hundreds, digits, digits)
			return digits, bad
		}
		values, bad := twoCells(0)
		others, work := twoCells(1)
		VPACKSSDW(work, bad, bad)
		VPACKUSDW(others, values, values)
		VPMADDWD(myriads, values, values)
		VPSRLQ(U8(32), values, work)
		VPMULUDQ(upper, values, values)
		VPADDQ(work, values, values)
		VPOR(rounder, values, values)
		VSUBPD(rounder, values, values)
		VDIVPD(divisors, values, values)

		Comment("All ones, which is a NaN, if any byte is not a digit.")
		VPXOR(work, work, work)
		VPCMPEQQ(work, bad, bad)
		VPCMPEQQ(work, bad, bad)
		VPOR(bad, values, values)
		VMOVDQU(values, Mem{Base: out, Index: i, Scale: 8})
	})
	VZEROUPPER()
	RET()
}
