package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func index() {
	TEXT("indexAVX2", NOSPLIT, "func(buf []byte, delimiter, newline byte, separators, stops []uint32) (nSeparators, nStops int, quoted bool)")
	Pragma("noescape")
	buf, size := base("buf"), length("buf")
	separators, stops := base("separators"), base("stops")
	broadcast := func(param string) reg.VecVirtual {
		v := YMM()
		VMOVD(Load(Param(param), GP32()), v.AsX())
		VPBROADCASTB(v.AsX(), v)
		return v
	}
	wanted := []reg.VecVirtual{broadcast("delimiter"), broadcast("newline"), repeatByte('"', YMM()), repeatByte('\r', YMM())}
	state, sawQuote := newQuoteState(), AllocLocal(8)
	MOVQ(U32(0), sawQuote)

	at := zero()
	loop("block", at, size, 64, func() {
		Comment("Bits past the end of the buffer are dropped.")
		left, whole := GP64(), GP64()
		MOVQ(size, left)
		SUBQ(at, left)
		MOVQ(U32(64), whole)
		CMPQ(left, whole)
		CMOVQGT(whole, left)
		find := func(kind int) reg.GPVirtual {
			var halves [2]reg.GPVirtual
			for half := range halves {
				hits := YMM()
				VPCMPEQB(Mem{Base: buf, Index: at, Scale: 1, Disp: 32 * half}, wanted[kind], hits)
				halves[half] = GP64()
				VPMOVMSKB(hits, halves[half].As32())
			}
			SHLQ(U8(32), halves[1])
			ORQ(halves[1], halves[0])
			BZHIQ(left, halves[0], halves[0])
			return halves[0]
		}
		cuts, ends, quotes := find(0), find(1), find(2)
		pending := copyOf(quotes)
		ORQ(state.any, pending)
		JZ(LabelRef("bare"))
		MOVQ(U32(1), sawQuote)
		odd := state.advance(cuts, ends, quotes, func() reg.GPVirtual { return find(3) }, at, stops)
		BZHIQ(left, odd, odd)
		ANDNQ(cuts, odd, cuts)
		ORQ(ends, cuts)
		ORQ(odd, ends)
		JMP(LabelRef("list"))
		Label("bare")
		ORQ(ends, cuts)
		state.keep(state.startsCell, cuts)
		Label("list")
		flatten("separators", cuts, at, separators, 7)
		flatten("stops", ends, at, stops, 2)
	})
	quoted := GP64()
	MOVQ(sawQuote, quoted)
	Store(quoted.As8(), ReturnIndex(2))
	for i, end := range []reg.Register{separators, stops} {
		SUBQ(base([]string{"separators", "stops"}[i]), end)
		SHRQ(U8(2), end)
		Store(end, ReturnIndex(i))
	}
	VZEROUPPER()
	RET()
}

func copyOf(r Op) reg.GPVirtual {
	c := GP64()
	MOVQ(r, c)
	return c
}

// A quoteState is what one block of 64 bytes hands to the next, each as 0 or 1. indexQuoted has the same names.
type quoteState struct{ inside, startsCell, afterQuote, afterReturn, lastOdd, any Mem }

func newQuoteState() quoteState {
	s := quoteState{AllocLocal(8), AllocLocal(8), AllocLocal(8), AllocLocal(8), AllocLocal(8), AllocLocal(8)}
	for _, flag := range []Mem{s.inside, s.afterQuote, s.afterReturn, s.lastOdd, s.any} {
		MOVQ(U32(0), flag)
	}
	MOVQ(U32(1), s.startsCell)
	return s
}

// keep stores the last bit of a mask.
func (quoteState) keep(flag Mem, mask reg.GPVirtual) {
	last := copyOf(mask)
	SHRQ(U8(63), last)
	MOVQ(last, flag)
}

// after returns the bytes that follow those of a mask.
func (s quoteState) after(flag Mem, mask reg.GPVirtual) reg.GPVirtual {
	next := copyOf(flag)
	LEAQ(Mem{Base: next, Index: mask, Scale: 2}, next)
	s.keep(flag, mask)
	return next
}

// advance takes the quoted delimiters out of cuts, and returns the stops that are not newlines.
func (s quoteState) advance(cuts, ends, quotes reg.GPVirtual, returns func() reg.GPVirtual, at reg.GPVirtual, stops reg.Register) reg.GPVirtual {
	Comment("A byte is inside if an odd number of quotes come up to and with it.")
	inside, odd := copyOf(quotes), zero()
	XORQ(s.inside, inside)
	for shift := 1; shift < 64; shift *= 2 {
		shifted := copyOf(inside)
		SHLQ(U8(shift), shifted)
		XORQ(shifted, inside)
	}
	Comment("Each newline ends an open quote.")
	Label("open")
	open, first := copyOf(inside), GP64()
	ANDQ(ends, open)
	JZ(LabelRef("closed"))
	BLSIQ(open, first)
	MOVQ(first, open)
	NEGQ(open)
	XORQ(open, inside)
	SHRQ(U8(1), first)
	ORQ(first, odd)
	ORQ(s.lastOdd, first)
	JNZ(LabelRef("open"))
	LEAQ(Mem{Base: at, Disp: -1}, first) // the line's last byte is in the block before
	MOVL(first.As32(), Mem{Base: stops})
	ADDQ(U8(4), stops)
	JMP(LabelRef("open"))
	Label("closed")
	s.keep(s.inside, inside)

	ANDNQ(cuts, inside, cuts)
	ORQ(ends, cuts)
	misplaced := s.after(s.startsCell, cuts)
	ANDNQ(quotes, misplaced, misplaced)
	ANDQ(inside, misplaced)
	ORQ(misplaced, odd)

	ANDNQ(quotes, inside, quotes)
	afterQuote := s.after(s.afterQuote, quotes)
	ANDNQ(afterQuote, cuts, afterQuote)
	returned := returns()
	ANDQ(afterQuote, returned)
	XORQ(returned, afterQuote)
	ORQ(afterQuote, odd)
	afterReturn := s.after(s.afterReturn, returned)
	ANDNQ(afterReturn, ends, afterReturn)
	ORQ(afterReturn, odd)
	s.keep(s.lastOdd, odd)

	pending := copyOf(s.inside)
	ORQ(s.afterQuote, pending)
	ORQ(s.afterReturn, pending)
	MOVQ(pending, s.any)
	return odd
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
