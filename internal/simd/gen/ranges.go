package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rangeOf needs at least four numbers: the last four overlap those before.
func rangeOf() {
	TEXT("rangeAVX2", NOSPLIT, "func(x []float64) (least, greatest float64)")
	Pragma("noescape")
	x, last := base("x"), length("x")
	SUBQ(U8(4), last)
	ends, keep := []reg.VecVirtual{YMM(), YMM()}, []func(...Op){VMINPD, VMAXPD}
	for _, end := range ends {
		VMOVUPD(Mem{Base: x, Index: last, Scale: 8}, end)
	}
	i := zero()
	loop("four", i, last, 4, func() {
		for n, end := range ends {
			keep[n](Mem{Base: x, Index: i, Scale: 8}, end, end)
		}
	})
	for n, end := range ends {
		other := XMM()
		VEXTRACTF128(U8(1), end, other)
		keep[n](other, end.AsX(), end.AsX())
		VPSRLDQ(U8(8), end.AsX(), other)
		keep[n](other, end.AsX(), other)
		result, _ := ReturnIndex(n).Resolve()
		VMOVSD(other, result.Addr)
	}
	VZEROUPPER()
	RET()
}
