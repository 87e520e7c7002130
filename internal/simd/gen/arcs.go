package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The rows of arcConstants.
const (
	halfRadian = iota
	maxSquare
	one
	diameter
	rounder
	cosine
	sine    = cosine + 10
	arcsine = sine + 2
	end     = arcsine + 3
)

// arcs follows simd.Arc operation by operation. It needs at least four steps: the last four overlap those before.
func arcs() {
	TEXT("arcsAVX2", NOSPLIT, "func(lat, lon []float64, constants *float64, out []int64)")
	Pragma("noescape")
	lat, lon, out, last := base("lat"), base("lon"), base("out"), length("out")
	constants := Load(Param("constants"), GP64())
	constant := func(row int) Mem { return Mem{Base: constants, Disp: 32 * row} }
	apply := func(instruction func(...Op)) func(a reg.VecVirtual, b Op) reg.VecVirtual {
		return func(a reg.VecVirtual, b Op) reg.VecVirtual {
			result := YMM()
			instruction(b, a, result)
			return result
		}
	}
	add, sub, mul := apply(VADDPD), apply(VSUBPD), apply(VMULPD)
	series := func(x reg.VecVirtual, from, to int) reg.VecVirtual {
		sum := mul(x, constant(from))
		for row := from + 1; row < to; row++ {
			sum = mul(add(sum, constant(row)), x)
		}
		return add(sum, constant(one))
	}

	SUBQ(U8(4), last)
	i := zero()
	Label("steps")
	CMPQ(i, last)
	CMOVQGT(last, i)
	at := func(column reg.Register) Mem { return Mem{Base: column, Index: i, Scale: 8} }
	lat2, lon2 := YMM(), YMM()
	VMOVUPD(at(lat).Offset(8), lat2)
	VMOVUPD(at(lon).Offset(8), lon2)
	u, v := mul(sub(lat2, at(lat)), constant(halfRadian)), mul(sub(lon2, at(lon)), constant(halfRadian))
	mid := mul(add(lat2, at(lat)), constant(halfRadian))
	u2, v2 := mul(u, u), mul(v, v)
	cos := series(mul(mid, mid), cosine, sine)
	sinU, sinV := mul(series(u2, sine, arcsine), u), mul(series(v2, sine, arcsine), v)
	north := mul(sinU, sinU)
	h := add(mul(sub(mul(cos, cos), north), mul(sinV, sinV)), north)
	root := YMM()
	VSQRTPD(h, root)
	length := add(mul(mul(series(h, arcsine, end), root), constant(diameter)), constant(rounder))
	VPSUBQ(constant(rounder), length, length)
	const notLessOrEqual = 6
	for _, square := range []reg.VecVirtual{u2, v2} {
		VCMPPD(U8(notLessOrEqual), constant(maxSquare), square, square)
		VPOR(square, length, length)
	}
	VMOVDQU(length, at(out))
	CMPQ(i, last)
	LEAQ(Mem{Base: i, Disp: 4}, i)
	JL(LabelRef("steps"))
	VZEROUPPER()
	RET()
}
