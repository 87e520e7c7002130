package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	fixBytes, packedBytes = 32, 16
	unitHigh              = 0x1.ad7f2p-24
	unitLow               = 1e-7 - unitHigh

	equal, unordered, notLess, notLessOrEqual, greaterOrEqual = 0, 3, 5, 6, 13 // predicates of VCMPPD
)

func repeatFloat(x float64, into reg.VecVirtual) reg.VecVirtual {
	return repeat(math.Float64bits(x), into)
}

// pair fills both halves of a register with two words.
func pair(low reg.Register, high uint64) reg.VecVirtual {
	v := YMM()
	VMOVQ(low, v.AsX())
	VPINSRQ(U8(1), constant(high), v.AsX(), v.AsX())
	VINSERTI128(U8(1), v.AsX(), v, v)
	return v
}

// halves loads 16 bytes from each of two places.
func halves(low, high Mem) reg.VecVirtual {
	v := YMM()
	VMOVDQU(low, v.AsX())
	VINSERTI128(U8(1), high, v, v)
	return v
}

// pack takes two fixes at a time, and an even number of them.
func pack() {
	TEXT("packAVX2", NOSPLIT, "func(dst, fixes *int64, n int, epoch int64) bool")
	Pragma("noescape")
	dst, fix, count := param("dst"), param("fixes"), param("n")
	epoch, fields := pair(param("epoch"), 0), pair(constant(math.MaxUint64), math.MaxUint32)
	bias, widths := pair(constant(1<<47), 0), pair(constant(48), 16)
	scale, rounder, high, low := repeatFloat(1e7, YMM()), repeatFloat(3<<51, YMM()), repeatFloat(unitHigh, YMM()), repeatFloat(unitLow, YMM())
	limit, missing, lost := repeatFloat(1<<62, YMM()), repeat(1<<31, YMM()), repeat(0, YMM())
	loop("pair", zero(), count, 2, func() {
		points := halves(Mem{Base: fix, Disp: 16}, Mem{Base: fix, Disp: fixBytes + 16})
		whole, back, work := YMM(), YMM(), YMM()
		VMULPD(scale, points, whole)
		VADDPD(rounder, whole, whole)
		VSUBPD(rounder, whole, back)
		VMULPD(back, back, work)
		VCMPPD(U8(greaterOrEqual), limit, work, work)
		VPOR(work, lost, lost)
		VMULPD(low, back, work)
		VMULPD(high, back, back)
		VADDPD(work, back, back)
		VPXOR(points, back, back)
		VCMPPD(U8(unordered), points, points, work)
		VPANDN(back, work, back)
		VPOR(back, lost, lost)
		VBLENDVPD(work, missing, whole, whole)

		Comment("Each half holds a time and a tag.")
		when := halves(Mem{Base: fix}, Mem{Base: fix, Disp: fixBytes})
		VPSUBQ(epoch, when, when)
		VPAND(fields, when, when)
		VPADDQ(bias, when, work)
		VPSRLVQ(widths, work, work)
		VPOR(work, lost, lost)
		VPSRLDQ(U8(8), when, work)
		VPSLLQ(U8(16), when, when)
		VPOR(work, when, when)
		VSHUFPS(U8(0b10_00_01_00), whole, when, when)
		VMOVDQU(when, Mem{Base: dst})
		ADDQ(U8(2*fixBytes), fix)
		ADDQ(U8(2*packedBytes), dst)
	})
	exact := GP8()
	VPTEST(lost, lost)
	SETEQ(exact)
	Store(exact, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func unpack() {
	TEXT("unpackAVX2", NOSPLIT, "func(dst, packed *int64, moves *uint32, n int, epoch int64, tags []uint32)")
	Pragma("noescape")
	dst, from, moves, count := param("dst"), param("packed"), param("moves"), param("n")
	epoch, tags := param("epoch"), base("tags")
	high, low, missing := repeatFloat(unitHigh, XMM()), repeatFloat(unitLow, XMM()), repeatFloat(math.MinInt32, XMM())
	nan, i := repeatFloat(math.NaN(), XMM()), zero()
	loop("move", i, count, 1, func() {
		to, left := GP64(), GP64()
		MOVL(Mem{Base: moves, Index: i, Scale: 8}, to.As32())
		MOVL(Mem{Base: moves, Index: i, Scale: 8, Disp: 4}, left.As32())
		SHLQ(U8(5), to)
		ADDQ(dst, to)
		Label("fix")
		PREFETCHT0(Mem{Base: from, Disp: 1024})
		when, tag := GP64(), GP64()
		MOVQ(Mem{Base: from}, when)
		MOVWLZX(when.As16(), tag.As32())
		SARQ(U8(16), when)
		ADDQ(epoch, when)
		MOVL(Mem{Base: tags, Index: tag, Scale: 4}, tag.As32())
		MOVQ(when, Mem{Base: to})
		MOVQ(tag, Mem{Base: to, Disp: 8})
		point, rest, blank := XMM(), XMM(), XMM()
		VCVTDQ2PD(Mem{Base: from, Disp: 8}, point)
		VCMPPD(U8(equal), missing, point, blank)
		VMULPD(low, point, rest)
		VMULPD(high, point, point)
		VADDPD(rest, point, point)
		VBLENDVPD(blank, nan, point, point)
		VMOVUPD(point, Mem{Base: to, Disp: 16})
		ADDQ(U8(packedBytes), from)
		ADDQ(U8(fixBytes), to)
		DECQ(left)
		JG(LabelRef("fix"))
	})
	RET()
}

// scatter has owners for further fixes, whose places it fetches ahead of time.
func scatter() {
	const ahead = 32
	TEXT("scatterAVX2", NOSPLIT, "func(dst, packed *int64, owners []uint32, next *uint32)")
	Pragma("noescape")
	dst, from, owners, next := param("dst"), param("packed"), base("owners"), param("next")
	i, count := zero(), length("owners")
	SUBQ(U8(ahead), count)
	loop("fix", i, count, 1, func() {
		owner, place, fix := GP64(), GP64(), XMM()
		MOVL(Mem{Base: owners, Index: i, Scale: 4, Disp: 4 * ahead}, owner.As32())
		MOVL(Mem{Base: next, Index: owner, Scale: 4}, place.As32())
		SHLQ(U8(4), place)
		PREFETCHT0(Mem{Base: dst, Index: place, Scale: 1})
		MOVL(Mem{Base: owners, Index: i, Scale: 4}, owner.As32())
		MOVL(Mem{Base: next, Index: owner, Scale: 4}, place.As32())
		INCL(Mem{Base: next, Index: owner, Scale: 4})
		SHLQ(U8(4), place)
		VMOVDQU(Mem{Base: from}, fix)
		VMOVDQU(fix, Mem{Base: dst, Index: place, Scale: 1})
		ADDQ(U8(packedBytes), from)
	})
	RET()
}
