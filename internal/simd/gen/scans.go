package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func within() {
	TEXT("withinAVX2", NOSPLIT, "func(x []int64, least, greatest int64) int")
	Pragma("noescape")
	x, least, greatest := base("x"), spread(param("least"), YMM()), spread(param("greatest"), YMM())
	shortcut(length("x"), func(i reg.Register, unless func(reg.VecVirtual)) {
		low, high := YMM(), YMM()
		VMOVDQU(Mem{Base: x, Index: i, Scale: 8}, high)
		VPCMPGTQ(high, least, low)
		VPCMPGTQ(greatest, high, high)
		VPOR(low, high, high)
		unless(high)
	})
}

// longSteps takes the times that the steps start at, and reads one more.
func longSteps() {
	TEXT("longStepsAVX2", NOSPLIT, "func(starts []int64, duration int64) int")
	Pragma("noescape")
	starts, duration := base("starts"), spread(param("duration"), YMM())
	shortcut(length("starts"), func(i reg.Register, unless func(reg.VecVirtual)) {
		took := YMM()
		VMOVDQU(Mem{Base: starts, Index: i, Scale: 8, Disp: 8}, took)
		VPSUBQ(Mem{Base: starts, Index: i, Scale: 8}, took, took)
		VPCMPGTQ(took, duration, took)
		unless(took)
	})
}

// alike takes a multiple of eight codes.
func alike() {
	TEXT("alikeAVX2", NOSPLIT, "func(codes []uint32) int")
	Pragma("noescape")
	codes, first, same := base("codes"), YMM(), YMM()
	VPBROADCASTD(Mem{Base: codes}, first)
	i, others := zero(), zero()
	loop("eight", i, length("codes"), 8, func() {
		VPCMPEQD(Mem{Base: codes, Index: i, Scale: 4}, first, same)
		VMOVMSKPS(same, others.As32())
		XORL(U32(0xff), others.As32())
		JNZ(LabelRef("found"))
	})
	JMP(LabelRef("done"))
	Label("found")
	TZCNTQ(others, others)
	ADDQ(others, i)
	Label("done")
	Store(i, ReturnIndex(0))
	VZEROUPPER()
	RET()
}
