// Command gen writes the assembly of package simd. It is a module of its own so that importers do not depend on avo.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!noasm")
	index()
	decimals()
	arcs()
	pack()
	unpack()
	scatter()
	transpose()
	plausible()
	clocks()
	usualSteps()
	suspectSteps()
	ring()
	rangeOf()
	bits()
	narrow()
	within()
	longSteps()
	alike()
	screen("AVX2", ymm)
	screen("AVX512", zmm)
	growth()
	measure()
	spend()
	slacken()
	Generate()
}

func param(name string) reg.Register   { return Load(Param(name), GP64()) }
func base(param string) reg.Register   { return Load(Param(param).Base(), GP64()) }
func length(param string) reg.Register { return Load(Param(param).Len(), GP64()) }

func zero() reg.GPVirtual {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

func constant(word uint64) reg.GPVirtual {
	r := GP64()
	MOVQ(U64(word), r)
	return r
}

// repeat fills into with copies of word.
func repeat(word uint64, into reg.VecVirtual) reg.VecVirtual { return spread(constant(word), into) }

func spread(word reg.Register, into reg.VecVirtual) reg.VecVirtual {
	VMOVQ(word, into.AsX())
	VPBROADCASTQ(into.AsX(), into)
	return into
}

func repeatByte(b byte, into reg.VecVirtual) reg.VecVirtual {
	return repeat(uint64(b)*0x0101010101010101, into)
}

// loop runs body while counter is below limit, adding step each time.
func loop(name string, counter, limit reg.Register, step uint32, body func()) {
	JMP(LabelRef(name + "_test"))
	Label(name)
	body()
	ADDQ(U32(step), counter)
	Label(name + "_test")
	CMPQ(counter, limit)
	JL(LabelRef(name))
}
