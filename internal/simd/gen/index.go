package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func index() {
	TEXT("indexAVX2", NOSPLIT, "func(buf []byte, delimiter, newline byte, separators, stops []uint32) (nSeparators, nStops int)")
	Pragma("noescape")
	buf, size := base("buf"), length("buf")
	separators, stops := base("separators"), base("stops")
	broadcast := func(param string) reg.VecVirtual {
		v := YMM()
		VMOVD(Load(Param(param), GP32()), v.AsX())
		VPBROADCASTB(v.AsX(), v)
		return v
	}
	delimiter, newline, quote := broadcast("delimiter"), broadcast("newline"), repeatByte('"', YMM())

	at := zero()
	loop("block", at, size, 64, func() {
		var halves [2][2]reg.GPVirtual
		for half := range 2 {
			data, newlines := YMM(), YMM()
			VMOVDQU(Mem{Base: buf, Index: at, Scale: 1, Disp: 32 * half}, data)
			VPCMPEQB(data, newline, newlines)
			for kind, other := range []reg.VecVirtual{delimiter, quote} {
				hits := YMM()
				VPCMPEQB(data, other, hits)
				VPOR(hits, newlines, hits)
				halves[kind][half] = GP64()
				VPMOVMSKB(hits, halves[kind][half].As32())
			}
		}
		Comment("Drop the bits past the end of the buffer.")
		left, whole := GP64(), GP64()
		MOVQ(size, left)
		SUBQ(at, left)
		MOVQ(U32(64), whole)
		CMPQ(left, whole)
		CMOVQGT(whole, left)
		for _, h := range halves {
			SHLQ(U8(32), h[1])
			ORQ(h[1], h[0])
			BZHIQ(left, h[0], h[0])
		}
		flatten("separators", halves[0][0], at, separators, 7)
		flatten("stops", halves[1][0], at, stops, 2)
	})
	for i, end := range []reg.Register{separators, stops} {
		SUBQ(base([]string{"separators", "stops"}[i]), end)
		SHRQ(U8(2), end)
		Store(end, ReturnIndex(i))
	}
	VZEROUPPER()
	RET()
}

// flatten appends the positions of the set bits to out. It writes a fixed number at a time, whether or not there are so
// many, so that its branch is predictable; the surplus is overwritten by the next block.
func flatten(name string, mask, at reg.GPVirtual, out reg.Register, unroll int) {
	next := GP64()
	POPCNTQ(mask, next)
	LEAQ(Mem{Base: out, Index: next, Scale: 4}, next)
	Label(name)
	for i := range unroll {
		position := GP64()
		TZCNTQ(mask, position)
		ADDL(at.As32(), position.As32())
		MOVL(position.As32(), Mem{Base: out, Disp: 4 * i})
		BLSRQ(mask, mask)
	}
	LEAQ(Mem{Base: out, Disp: 4 * unroll}, out)
	JNZ(LabelRef(name))
	MOVQ(next, out)
}
