package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func broadcast(param string) reg.VecVirtual {
	v := YMM()
	Load(Param(param), v.AsX())
	VBROADCASTSS(v.AsX(), v)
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

// spend takes eight centroids at a time, and lists the spent ones through a table of the places of a byte's bits.
func spend() {
	TEXT("spendAVX2", NOSPLIT, "func(slack, drift []float32, wear float32, places *byte, spent []int32) int")
	Pragma("noescape")
	const notGreater = 0x1a
	wear := broadcast("wear")
	slack, count, drift, spent, places := base("slack"), length("slack"), base("drift"), base("spent"), Load(Param("places"), GP64())
	common, first, none := YMM(), YMM(), YMM()
	for _, v := range []reg.VecVirtual{common, first, none} {
		VXORPS(v, v, v)
	}
	c := zero()
	loop("common", c, count, 8, func() {
		own := YMM()
		VMOVUPS(Mem{Base: slack, Index: c, Scale: 4}, own)
		VCMPPS(U8(notGreater), none, own, own)
		VANDPS(Mem{Base: drift, Index: c, Scale: 4}, own, own)
		VPMAXUD(own, common, common)
	})
	spreadLargest(common)

	eight := repeat(8<<32|8, YMM())
	c, n := zero(), zero()
	loop("centroids", c, count, 8, func() {
		left, cost, bits := YMM(), YMM(), GP64()
		VMULPS(Mem{Base: slack, Index: c, Scale: 4}, wear, left)
		VADDPS(Mem{Base: drift, Index: c, Scale: 4}, common, cost)
		VSUBPS(cost, left, left)
		VMOVUPS(left, Mem{Base: slack, Index: c, Scale: 4})
		VCMPPS(U8(notGreater), none, left, left)
		VMOVMSKPS(left, bits.As32())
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
