package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// narrow takes a multiple of eight numbers, and returns 0 if float32 holds them all.
func narrow() {
	TEXT("narrowAVX2", NOSPLIT, "func(out []float32, x []float64) uint64")
	Pragma("noescape")
	out, x, n := base("out"), base("x"), length("x")
	lost, i := YMM(), zero()
	VPXOR(lost, lost, lost)
	loop("eight", i, n, 8, func() {
		PREFETCHT0(Mem{Base: x, Index: i, Scale: 8, Disp: 1024})
		for half := range 2 {
			wide, short, back := YMM(), XMM(), YMM()
			VMOVUPD(Mem{Base: x, Index: i, Scale: 8, Disp: 32 * half}, wide)
			VCVTPD2PSY(wide, short)
			VMOVUPS(short, Mem{Base: out, Index: i, Scale: 4, Disp: 16 * half})
			VCVTPS2PD(short, back)
			VPXOR(wide, back, back)
			VPOR(back, lost, lost)
		}
	})
	result := zero()
	VPTEST(lost, lost)
	SETNE(result.As8())
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
}
