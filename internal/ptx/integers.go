package ptx

import (
	"math"
	"math/bits"
)

// A formula gives one lane's result from up to four operands.
type formula func(a, b, c, d uint64) uint64

// formulaOf returns nil for an operation that it does not know.
func formulaOf(o operation) formula {
	k := o.kinds[0]
	switch {
	case o.has("cc") || o.has("sat") && o.name != "cvt":
		return nil
	case o.name == "mov":
		return func(a, _, _, _ uint64) uint64 { return a }
	case o.name == "cvta":
		return convertAddress(o)
	case o.name == "cvt":
		return convert(o)
	case o.name == "setp" && len(o.operands) == 3:
		return comparison(o.modifiers[0], k)
	case o.name == "selp":
		return func(a, b, c, _ uint64) uint64 { return choose(c&1 != 0, a, b) }
	case k.class == 'f':
		return floatFormula(o)
	}
	if f := bitFormula(o); f != nil {
		return f
	}
	return integerFormula(o)
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func truth(holds bool) uint64 { return choose[uint64](holds, 1, 0) }

func (k kind) less(a, b uint64) bool {
	return choose(k.class == 's', int64(k.extend(a)) < int64(k.extend(b)), k.extend(a) < k.extend(b))
}

func integerFormula(o operation) formula {
	k := o.kinds[0]
	switch o.name {
	case "add":
		return func(a, b, _, _ uint64) uint64 { return a + b }
	case "sub":
		return func(a, b, _, _ uint64) uint64 { return a - b }
	case "neg":
		return func(a, _, _, _ uint64) uint64 { return -a }
	case "abs":
		return func(a, _, _, _ uint64) uint64 { return choose(k.less(a, 0), -a, a) }
	case "min":
		return func(a, b, _, _ uint64) uint64 { return choose(k.less(a, b), a, b) }
	case "max":
		return func(a, b, _, _ uint64) uint64 { return choose(k.less(a, b), b, a) }
	case "mul", "mad":
		high, adding := o.has("hi"), -truth(o.name == "mad")
		return func(a, b, c, _ uint64) uint64 { return k.multiply(a, b, high) + c&adding }
	case "div":
		return func(a, b, _, _ uint64) uint64 { return k.divide(a, b) }
	case "rem":
		return func(a, b, _, _ uint64) uint64 { return a - k.divide(a, b)*b }
	}
	return nil
}

func (k kind) multiply(a, b uint64, high bool) uint64 {
	a, b = k.extend(a), k.extend(b)
	switch {
	case !high:
		return a * b
	case k.bits < 64:
		return a * b >> k.bits
	}
	upper, _ := bits.Mul64(a, b)
	return upper - choose(k.less(a, 0), b, 0) - choose(k.less(b, 0), a, 0)
}

func (k kind) divide(a, b uint64) uint64 {
	a, b = k.extend(a), k.extend(b)
	switch {
	case b == 0:
		return math.MaxUint64
	case k.class == 's':
		return uint64(int64(a) / int64(b))
	}
	return a / b
}

func bitFormula(o operation) formula {
	k := o.kinds[0]
	field := func(length uint64) uint64 { return 1<<uint8(length) - 1 }
	switch o.name {
	case "and":
		return func(a, b, _, _ uint64) uint64 { return a & b }
	case "or":
		return func(a, b, _, _ uint64) uint64 { return a | b }
	case "xor":
		return func(a, b, _, _ uint64) uint64 { return a ^ b }
	case "not":
		return func(a, _, _, _ uint64) uint64 { return ^a }
	case "shl":
		return func(a, b, _, _ uint64) uint64 { return a << uint32(b) }
	case "shr":
		return func(a, b, _, _ uint64) uint64 {
			return choose(k.class == 's', uint64(int64(k.extend(a))>>uint32(b)), k.extend(a)>>uint32(b))
		}
	case "shf":
		left, wraps := o.has("l"), o.has("wrap")
		return func(low, high, c, _ uint64) uint64 {
			both, shift := high<<32|k.extend(low), choose(wraps, c%32, min(k.extend(c), 32))
			return choose(left, both<<shift>>32, both>>shift)
		}
	case "prmt":
		return choose(len(o.modifiers) == 1, permute, nil)
	case "popc":
		return func(a, _, _, _ uint64) uint64 { return uint64(bits.OnesCount64(k.extend(a))) }
	case "clz":
		return func(a, _, _, _ uint64) uint64 { return uint64(k.bits - bits.Len64(k.extend(a))) }
	case "brev":
		return func(a, _, _, _ uint64) uint64 { return bits.Reverse64(a) >> (64 - k.bits) }
	case "bfind":
		asShift := o.has("shiftamt")
		return func(a, _, _, _ uint64) uint64 {
			place := bits.Len64(k.extend(choose(k.less(a, 0), ^a, a))) - 1
			return uint64(choose(asShift && place >= 0, k.bits-1-place, place))
		}
	case "bfi":
		return func(a, b, place, length uint64) uint64 {
			mask := field(length) << uint8(place)
			return b&^mask | a<<uint8(place)&mask
		}
	case "bfe":
		return func(a, place, length, _ uint64) uint64 {
			return kind{k.class, int(uint8(length))}.extend(k.extend(a) >> uint8(place) & field(length))
		}
	}
	return nil
}

// permute picks four of the bytes of two words. A selector's top bit asks for the byte's sign in all bits.
func permute(low, high, selectors, _ uint64) (word uint64) {
	both := high<<32 | uint64(uint32(low))
	for i := range 4 {
		selector := selectors >> (4 * i)
		picked := int8(both >> (selector % 8 * 8))
		word |= uint64(uint8(choose(selector&8 != 0, picked>>7, picked))) << (8 * i)
	}
	return word
}

// comparison knows each test by the outcomes that satisfy it.
func comparison(test string, k kind) formula {
	const below, same, above, unordered = 1, 2, 4, 8
	outcomes, known := map[string]int{
		"eq": same, "ne": below | above, "lt": below, "le": below | same, "gt": above, "ge": above | same,
		"lo": below, "ls": below | same, "hi": above, "hs": above | same, "num": below | same | above, "nan": unordered,
		"equ": same | unordered, "neu": below | above | unordered, "ltu": below | unordered,
		"leu": below | same | unordered, "gtu": above | unordered, "geu": above | same | unordered,
	}[test]
	switch {
	case !known:
		return nil
	case k.class == 'f':
		return func(a, b, _, _ uint64) uint64 {
			x, y := k.float(a), k.float(b)
			return truth(outcomes&choose(x < y, below, choose(x > y, above, choose(x == y, same, unordered))) != 0)
		}
	}
	return func(a, b, _, _ uint64) uint64 {
		return truth(outcomes&choose(k.less(a, b), below, choose(k.less(b, a), above, same)) != 0)
	}
}
