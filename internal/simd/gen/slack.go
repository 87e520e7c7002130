package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func broadcast(param string) reg.VecVirtual {
	place, err := Param(param).Resolve() // not Load, whose SSE instruction would stall among AVX ones
	if err != nil {
		panic(err)
	}
	v := YMM()
	VBROADCASTSS(place.Addr, v)
	return v
}

// spreadLargest fills v with the largest of its words, taken as unsigned.
func spreadLargest(v reg.VecVirtual) {
	other := YMM()
	VPERMQ(U8(0b01001110), v, other)
	VPMAXUD(other, v, v)
	for _, order := range []U8{0b01001110, 0b10110001} {
		VPSHUFD(order, v, other)
		VPMAXUD(other, v, v)
	}
}

// eachVector writes a function of a tile's lanes and radii, with body once for every eight points.
func eachVector(name, result string, body func(lane func(array int) Mem, radii Mem, none reg.VecVirtual)) {
	TEXT(name, NOSPLIT, "func(lanes *int32, radii *float32)"+result)
	Pragma("noescape")
	lanes, radii, none := Load(Param("lanes"), GP64()), Load(Param("radii"), GP64()), YMM()
	VXORPS(none, none, none)
	for at := 0; at < tileBytes; at += 32 {
		body(func(array int) Mem { return Mem{Base: lanes, Disp: array + at} }, Mem{Base: radii, Disp: at}, none)
	}
}

func growth() {
	var most reg.VecVirtual
	eachVector("growthAVX2", " float32", func(lane func(int) Mem, radii Mem, none reg.VecVirtual) {
		v := YMM()
		VMOVUPS(lane(thresholdsAt), v)
		VADDPS(lane(normsAt), v, v)
		VSQRTPS(v, v)
		VSUBPS(radii, v, v)
		VMAXPS(v, none, v) // in this order, a NaN stays
		if most == nil {
			most = v
		} else {
			VPMAXUD(v, most, most)
		}
	})
	spreadLargest(most)
	VZEROUPPER()
	Store(most.AsX(), ReturnIndex(0))
	RET()
}

func measure() {
	eachVector("measureAVX2", "", func(lane func(int) Mem, radii Mem, none reg.VecVirtual) {
		square, doubt, upper := YMM(), YMM(), YMM()
		VMOVUPS(lane(lowestAt), square)
		VMOVUPS(lane(thresholdsAt), upper)
		VSUBPS(square, upper, doubt)
		VADDPS(lane(normsAt), square, square)
		VSUBPS(doubt, square, square)
		VMAXPS(square, none, square)
		VSQRTPS(square, square)
		VMOVUPS(square, radii)
		VADDPS(lane(normsAt), upper, upper)
		VPMAXUD(lane(reachAt), upper, upper)
		VMOVUPS(upper, lane(reachAt))
	})
	VZEROUPPER()
	RET()
}

// spend takes eight centroids at a time, and lists the spent ones through a table of the places of a byte's bits.
func spend() {
	TEXT("spendAVX2", NOSPLIT, "func(slack, drift []float32, common, wear float32, places *byte, spent []int32) int")
	Pragma("noescape")
	const notGreater = 0x1a
	common, wear := broadcast("common"), broadcast("wear")
	slack, count, drift, spent, places := base("slack"), length("slack"), base("drift"), base("spent"), Load(Param("places"), GP64())
	first, none, infinity := YMM(), YMM(), repeat(0x7f800000_7f800000, YMM())
	VXORPS(first, first, first)
	VXORPS(none, none, none)
	eight := repeat(8<<32|8, YMM())
	c, n := zero(), zero()
	loop("centroids", c, count, 8, func() {
		left, cost, bits := YMM(), YMM(), GP64()
		VMULPS(Mem{Base: slack, Index: c, Scale: 4}, wear, left)
		VADDPS(Mem{Base: drift, Index: c, Scale: 4}, common, cost)
		VSUBPS(cost, left, left)
		isSpent := YMM()
		VCMPPS(U8(notGreater), none, left, isSpent)
		VBLENDVPS(isSpent, infinity, left, left)
		VMOVUPS(left, Mem{Base: slack, Index: c, Scale: 4})
		VMOVMSKPS(isSpent, bits.As32())
		VPMOVZXBD(Mem{Base: places, Index: bits, Scale: 8}, left)
		VPADDD(first, left, left)
		VMOVDQU(left, Mem{Base: spent, Index: n, Scale: 4})
		POPCNTQ(bits, bits)
		ADDQ(bits, n)
		VPADDD(eight, first, first)
	})
	Store(n, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func slacken() {
	TEXT("slackenAVX2", NOSPLIT, "func(gaps []float32, discount float32, reach *float32)")
	Pragma("noescape")
	discount := broadcast("discount")
	gaps, count, reach := base("gaps"), length("gaps"), Load(Param("reach"), GP64())
	square, root := YMM(), YMM()
	VMOVUPS(Mem{Base: reach}, square)
	for at := 32; at < tileBytes; at += 32 {
		VPMAXUD(Mem{Base: reach, Disp: at}, square, square)
	}
	spreadLargest(square)
	VSQRTPS(square, root)
	i := zero()
	loop("gaps", i, count, 8, func() {
		place, gap, sum := Mem{Base: gaps, Index: i, Scale: 4}, YMM(), YMM()
		VADDPS(place, square, sum)
		VSQRTPS(sum, sum)
		VADDPS(root, sum, sum)
		VMULPS(place, discount, gap)
		VDIVPS(sum, gap, gap)
		VMOVUPS(gap, place)
	})
	VZEROUPPER()
	RET()
}
