package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// shortcut runs body on four items at a time, until it calls unless on a register that is not zero.
func shortcut(count reg.Register, body func(i reg.Register, unless func(reg.VecVirtual))) {
	i := zero()
	loop("four", i, count, 4, func() {
		body(i, func(unusual reg.VecVirtual) {
			VPTEST(unusual, unusual)
			JNZ(LabelRef("done"))
		})
	})
	Label("done")
	Store(i, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// interleave returns the even words of two registers, and the odd ones.
func interleave(a, b reg.VecVirtual) (even, odd reg.VecVirtual) {
	even, odd = YMM(), YMM()
	VPUNPCKLQDQ(b, a, even)
	VPUNPCKHQDQ(b, a, odd)
	return even, odd
}

func transpose() {
	TEXT("transposeAVX2", NOSPLIT, "func(fixes *int64, first int, rows []int32, times []int64, lats, lons []float64, tags []uint32) int")
	Pragma("noescape")
	fix, rows, times, lats, lons, tags := param("fixes"), base("rows"), base("times"), base("lats"), base("lons"), base("tags")
	places, fours, last := XMM(), repeat(4<<32|4, XMM()), YMM()
	VMOVD(copyOf(param("first")).As32(), places)
	VPBROADCASTD(places, places)
	VPADDD(pair(constant(1<<32), 3<<32|2).AsX(), places, places)
	VPBROADCASTQ(Mem{Base: fix}, last)
	shortcut(length("rows"), func(i reg.Register, unless func(reg.VecVirtual)) {
		field := func(offset int) (even, odd reg.VecVirtual) {
			at := func(n int) Mem { return Mem{Base: fix, Disp: (n+1)*fixBytes + offset} }
			return interleave(halves(at(0), at(2)), halves(at(1), at(3)))
		}
		time, tag := field(0)
		lat, lon := field(16)
		rotated, unusual, blank := YMM(), YMM(), YMM()
		VPERMQ(U8(0b10_01_00_11), time, rotated)
		VPBLENDD(U8(0b11), last, rotated, unusual)
		VMOVDQA(rotated, last)
		VPCMPEQQ(time, unusual, unusual)
		VADDPD(lat, lon, blank)
		VCMPPD(U8(unordered), blank, blank, blank)
		VPOR(blank, unusual, unusual)
		unless(unusual)
		VMOVDQU(time, Mem{Base: times, Index: i, Scale: 8})
		VMOVDQU(lat, Mem{Base: lats, Index: i, Scale: 8})
		VMOVDQU(lon, Mem{Base: lons, Index: i, Scale: 8})
		upper := XMM()
		VEXTRACTI128(U8(1), tag, upper)
		VSHUFPS(U8(0b10_00_10_00), upper, tag.AsX(), upper)
		VMOVDQU(upper, Mem{Base: tags, Index: i, Scale: 4})
		VMOVDQU(places, Mem{Base: rows, Index: i, Scale: 4})
		VPADDD(fours, places, places)
		ADDQ(U32(4*fixBytes), fix)
	})
}

func plausible() {
	TEXT("plausibleAVX2", NOSPLIT, "func(times []int64, lats, lons []float64, noTime int64, out *int64) int")
	Pragma("noescape")
	times, lats, lons, out := base("times"), base("lats"), base("lons"), param("out")
	noTime, zeros, magnitude := spread(param("noTime"), YMM()), repeat(0, YMM()), repeat(math.MaxInt64, YMM())
	limits := []reg.VecVirtual{repeatFloat(90, YMM()), repeatFloat(180, YMM())}
	shortcut(length("times"), func(i reg.Register, unless func(reg.VecVirtual)) {
		time, point, unusual, work := YMM(), []reg.VecVirtual{YMM(), YMM()}, YMM(), YMM()
		VMOVDQU(Mem{Base: times, Index: i, Scale: 8}, time)
		VPCMPEQQ(noTime, time, unusual)
		for axis, column := range []reg.Register{lats, lons} {
			VADDPD(Mem{Base: column, Index: i, Scale: 8}, zeros, point[axis])
			VPAND(magnitude, point[axis], work)
			VCMPPD(U8(notLessOrEqual), limits[axis], work, work)
			VPOR(work, unusual, unusual)
		}
		VPCMPEQQ(zeros, point[0], work)
		VPOR(work, unusual, unusual)
		unless(unusual)
		for half, fields := range [][]reg.VecVirtual{{time, zeros}, point} {
			even, odd := interleave(fields[0], fields[1])
			for n, v := range []reg.VecVirtual{even, odd} {
				VMOVDQU(v.AsX(), Mem{Base: out, Disp: n*fixBytes + 16*half})
				VEXTRACTI128(U8(1), v, Mem{Base: out, Disp: (n+2)*fixBytes + 16*half})
			}
		}
		ADDQ(U32(4*fixBytes), out)
	})
}

// clocks follows wholeClock in package parse.
func clocks() {
	TEXT("clocksAVX2", NOSPLIT, "func(buf []byte, spans *uint32, modelAt, size, clockAt uint64, same *byte, base int64, out []int64) int")
	Pragma("noescape")
	buf, out, spans, clock := base("buf"), base("out"), param("spans"), param("clockAt")
	ADDQ(buf, clock)
	model, same := YMM(), YMM()
	VMOVDQU(Mem{Base: buf, Index: param("modelAt"), Scale: 1}, model)
	VMOVDQU(Mem{Base: param("same")}, same)
	size, midnight := spread(param("size"), YMM()), spread(param("base"), YMM())
	zeroClock, digits, second := repeat(0x30303a30303a3030, YMM()), repeat(0x0909000909000909, YMM()), repeat(1e6, YMM())
	pick, tens := pair(constant(0x8080_0706_0403_0100), 0x8080_0f0e_0c0b_0908), repeat(0x010a010a010a, YMM())
	limits, seconds := repeat(59<<32|59<<16|23, YMM()), repeat(1<<32|60<<16|3600, YMM())
	shortcut(length("out"), func(i reg.Register, unless func(reg.VecVirtual)) {
		unusual, words, work := YMM(), YMM(), YMM()
		for n := range 4 {
			lo := GP64()
			MOVL(Mem{Base: spans, Index: i, Scale: 8, Disp: 8 * n}, lo.As32())
			if cell, word := (Mem{Base: buf, Index: lo, Scale: 1}), (Mem{Base: clock, Index: lo, Scale: 1}); n == 0 {
				VPXOR(cell, model, unusual)
				VPBROADCASTQ(word, words)
			} else {
				VPXOR(cell, model, work)
				VPOR(work, unusual, unusual)
				VPBROADCASTQ(word, work)
				VPBLENDD(U8(0b11<<(2*n)), work, words, words)
			}
		}
		VPAND(same, unusual, unusual)
		sizes := YMM()
		VMOVDQU(Mem{Base: spans, Index: i, Scale: 8}, work)
		VPSLLQ(U8(32), work, sizes)
		VPSUBQ(sizes, work, sizes)
		VPSRLQ(U8(32), sizes, sizes)
		VPXOR(size, sizes, sizes)
		VPOR(sizes, unusual, unusual)

		VPXOR(zeroClock, words, words)
		VPSUBUSB(digits, words, work)
		VPOR(work, unusual, unusual)
		VPSHUFB(pick, words, words)
		VPMADDUBSW(tens, words, words)
		VPSUBUSW(limits, words, work)
		VPOR(work, unusual, unusual)
		unless(unusual)
		VPMADDWD(seconds, words, words)
		VPSRLQ(U8(32), words, work)
		VPADDD(work, words, words)
		VPMULUDQ(second, words, words)
		VPADDQ(midnight, words, words)
		VMOVDQU(words, Mem{Base: out, Index: i, Scale: 8})
	})
}

func usualSteps() {
	TEXT("usualStepsAVX2", NOSPLIT, "func(times, lengths []int64, speed, longest int64) int")
	Pragma("noescape")
	times, lengths, speed, longest := base("times"), base("lengths"), spread(param("speed"), YMM()), spread(param("longest"), YMM())
	shortcut(length("lengths"), func(i reg.Register, unless func(reg.VecVirtual)) {
		duration, long, fast := YMM(), YMM(), YMM()
		VMOVDQU(Mem{Base: times, Index: i, Scale: 8, Disp: 8}, duration)
		VPSUBQ(Mem{Base: times, Index: i, Scale: 8}, duration, duration)
		VPCMPGTQ(longest, duration, long)
		VPMULUDQ(speed, duration, duration)
		VMOVDQU(Mem{Base: lengths, Index: i, Scale: 8}, fast)
		VPCMPGTQ(duration, fast, fast)
		VPOR(long, fast, fast)
		unless(fast)
	})
}

// suspectSteps starts with the step to the third time, and has a length before and after those of its steps. A duration of
// 2^52 or more comes out too large, which can only make more steps suspect.
func suspectSteps() {
	TEXT("suspectStepsAVX2", NOSPLIT, "func(times *int64, lengths []int64, limits *float64, lanePlaces, out *int32) int")
	Pragma("noescape")
	times, lengths, limits, lanePlaces, out := param("times"), base("lengths"), param("limits"), param("lanePlaces"), param("out")
	speed, duration, surge, gain, slack := spreadField(limits, 0), spreadField(limits, 1), spreadField(limits, 2), spreadField(limits, 3), spreadField(limits, 4)
	rounder, places, fours := repeatFloat(1<<52, YMM()), repeat(2<<32|2, XMM()), repeat(4<<32|4, XMM())
	i, listed := zero(), zero()
	loop("four", i, length("lengths"), 4, func() {
		step := func(n int) (took, went reg.VecVirtual) {
			took, went = YMM(), YMM()
			VMOVDQU(Mem{Base: times, Index: i, Scale: 8, Disp: 8 * (n + 1)}, took)
			VPSUBQ(Mem{Base: times, Index: i, Scale: 8, Disp: 8 * n}, took, took)
			VPOR(rounder, took, took)
			VSUBPD(rounder, took, took)
			VPOR(Mem{Base: lengths, Index: i, Scale: 8, Disp: 8 * n}, rounder, went)
			VSUBPD(rounder, went, went)
			return took, went
		}
		took, went := step(1)
		suspect, work, excess := YMM(), YMM(), YMM()
		exceeds := func(a, b reg.VecVirtual) {
			VCMPPD(U8(notLessOrEqual), b, a, work)
			VPOR(work, suspect, suspect)
		}
		VCMPPD(U8(notLessOrEqual), duration, took, suspect)
		VMULPD(speed, took, work)
		exceeds(went, work)
		VMULPD(surge, took, excess)
		VMINPD(gain, excess, excess)
		VMULPD(took, excess, excess)
		VADDPD(slack, excess, excess)
		VSUBPD(excess, went, excess)
		for _, n := range []int{0, 2} {
			besideTook, besideWent := step(n)
			VMULPD(excess, besideTook, besideTook)
			VMULPD(took, besideWent, besideWent)
			exceeds(besideTook, besideWent)
		}
		mask, row, chosen := GP64(), GP64(), XMM()
		VMOVMSKPD(suspect, mask.As32())
		MOVQ(mask, row)
		SHLQ(U8(4), row)
		VPADDD(Mem{Base: lanePlaces, Index: row, Scale: 1}, places, chosen)
		VMOVDQU(chosen, Mem{Base: out, Index: listed, Scale: 4})
		POPCNTQ(mask, mask)
		ADDQ(mask, listed)
		VPADDD(fours, places, places)
	})
	Store(listed, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// ring takes the fields of a simd.Ring.
func ring() {
	TEXT("ringAVX2", NOSPLIT, "func(x, y []float64, ring *float64) int")
	Pragma("noescape")
	x, y, fields := base("x"), base("y"), param("ring")
	centreX, centreY, scale, inner, outer := spreadField(fields, 0), spreadField(fields, 1), spreadField(fields, 2), spreadField(fields, 3), spreadField(fields, 4)
	shortcut(length("x"), func(i reg.Register, unless func(reg.VecVirtual)) {
		dx, dy := YMM(), YMM()
		VSUBPD(Mem{Base: x, Index: i, Scale: 8}, centreX, dx)
		VSUBPD(Mem{Base: y, Index: i, Scale: 8}, centreY, dy)
		VMULPD(scale, dy, dy)
		VMULPD(dx, dx, dx)
		VMULPD(dy, dy, dy)
		VADDPD(dx, dy, dx)
		VCMPPD(U8(notLess), dx, inner, dy)
		VCMPPD(U8(notLess), outer, dx, dx)
		VPOR(dy, dx, dx)
		unless(dx)
	})
}

// spreadField fills a register with the nth of some numbers.
func spreadField(numbers reg.Register, n int) reg.VecVirtual {
	v := YMM()
	VBROADCASTSD(Mem{Base: numbers, Disp: 8 * n}, v)
	return v
}
