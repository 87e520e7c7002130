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

// A wide is eight numbers in two registers. Their chains of operations are long, and this way two run at once.
type wide [2]reg.VecVirtual

// arcs follows simd.Arc operation by operation. It needs at least four steps: the last ones overlap those before.
func arcs() {
	TEXT("arcsAVX2", NOSPLIT, "func(lat, lon []float64, constants *float64, out []int64)")
	Pragma("noescape")
	lat, lon, out, last, constants := base("lat"), base("lon"), base("out"), length("out"), param("constants")
	type operand func(half int) Op
	of := func(w wide) operand { return func(half int) Op { return w[half] } }
	row := func(n int) operand { return func(int) Op { return Mem{Base: constants, Disp: 32 * n} } }
	apply := func(instruction func(...Op)) func(a wide, b operand) wide {
		return func(a wide, b operand) (result wide) {
			for half := range result {
				result[half] = YMM()
				instruction(b(half), a[half], result[half])
			}
			return result
		}
	}
	add, sub, mul, or := apply(VADDPD), apply(VSUBPD), apply(VMULPD), apply(VORPD)
	above := apply(func(ops ...Op) { VCMPPD(U8(notLessOrEqual), ops[0], ops[1], ops[2]) })
	unary := func(instruction func(from, to Op), from operand) wide {
		return apply(func(ops ...Op) { instruction(ops[0], ops[2]) })(wide{}, from)
	}
	load := func(from, to Op) { VMOVUPD(from, to) }
	square := func(x wide) wide { return mul(x, of(x)) }
	series := func(x wide, from, to int) wide {
		sum := mul(x, row(from))
		for n := from + 1; n < to; n++ {
			sum = mul(add(sum, row(n)), of(x))
		}
		return add(sum, row(one))
	}

	SUBQ(U8(4), last)
	places := [2]reg.GPVirtual{zero(), GP64()}
	Label("steps")
	LEAQ(Mem{Base: places[0], Disp: 4}, places[1])
	for _, i := range places {
		CMPQ(i, last)
		CMOVQGT(last, i)
	}
	at := func(column reg.Register, next int) operand {
		return func(half int) Op { return Mem{Base: column, Index: places[half], Scale: 8, Disp: 8 * next} }
	}
	halfAngle := func(column reg.Register, combine func(wide, operand) wide) wide {
		return mul(combine(unary(load, at(column, 1)), at(column, 0)), row(halfRadian))
	}
	sineSquared := func(column reg.Register) (_, long wide) {
		x := halfAngle(column, sub)
		x2 := square(x)
		return square(mul(series(x2, sine, arcsine), of(x))), above(x2, row(maxSquare))
	}
	cos := series(square(halfAngle(lat, add)), cosine, sine)
	north, longNorth := sineSquared(lat)
	east, longEast := sineSquared(lon)
	long := or(longNorth, of(longEast))
	h := add(mul(sub(square(cos), of(north)), of(east)), of(north))
	root := unary(func(from, to Op) { VSQRTPD(from, to) }, of(h))
	length := add(mul(mul(series(h, arcsine, end), of(root)), row(diameter)), row(rounder))
	for half, v := range or(apply(VPSUBQ)(length, row(rounder)), of(long)) {
		VMOVDQU(v, at(out, 0)(half))
	}
	CMPQ(places[1], last)
	LEAQ(Mem{Base: places[1], Disp: 4}, places[0])
	JL(LabelRef("steps"))
	VZEROUPPER()
	RET()
}
