package ptx

import (
	"math"
	"math/big"
)

// float returns the number that a word stands for.
func (k kind) float(word uint64) float64 {
	switch k.bits {
	case 64:
		return math.Float64frombits(word)
	case 32:
		return float64(math.Float32frombits(uint32(word)))
	}
	return fromHalf(uint16(word))
}

// word rounds a number to the nearest of its kind.
func (k kind) word(x float64) uint64 {
	switch k.bits {
	case 64:
		return math.Float64bits(x)
	case 32:
		return uint64(math.Float32bits(float32(x)))
	}
	return uint64(toHalf(x))
}

// A float16 has a sign, five bits of exponent and ten of fraction.
const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	halfFraction = 10
	halfBias     = 15
)

func fromHalf(half uint16) float64 {
	magnitude := int(half &^ halfSign)
	exponent := max(magnitude>>halfFraction, 1)
	x := math.Ldexp(float64(magnitude-(exponent-1)<<halfFraction), exponent-halfBias-halfFraction)
	if magnitude >= halfInfinity {
		x = choose(magnitude == halfInfinity, math.Inf(1), math.NaN())
	}
	return choose(half&halfSign != 0, -x, x)
}

func toHalf(x float64) uint16 {
	if math.IsNaN(x) {
		return halfSign - 1
	}
	size := min(math.Abs(x), 1<<(halfBias+1))
	exponent := max(math.Ilogb(size), 1-halfBias) + halfBias
	digits := int(math.RoundToEven(math.Ldexp(size, halfBias+halfFraction-exponent)))
	return uint16(truth(math.Signbit(x))*halfSign) | uint16(digits+(exponent-1)<<halfFraction)
}

// floatFormula works in float64, and rounds that. The approximate instructions so come out better than on a GPU.
func floatFormula(o operation) formula {
	k := o.kinds[0]
	do, known := floatFunctions[o.name]
	if !known {
		return nil
	}
	if mode, directed := directionOf(o); directed {
		return directedFormula(o.name, k, mode)
	}
	if k.bits == 32 { // The usual case is worth its own code.
		float := func(word uint64) float64 { return float64(math.Float32frombits(uint32(word))) }
		return func(a, b, c, _ uint64) uint64 {
			return uint64(math.Float32bits(float32(do(float(a), float(b), float(c)))))
		}
	}
	return func(a, b, c, _ uint64) uint64 { return k.word(do(k.float(a), k.float(b), k.float(c))) }
}

func directionOf(o operation) (mode big.RoundingMode, directed bool) {
	for modifier, mode := range map[string]big.RoundingMode{"rz": big.ToZero, "rm": big.ToNegativeInf, "rp": big.ToPositiveInf} {
		if o.has(modifier) {
			return mode, true
		}
	}
	return big.ToNearestEven, false
}

// directedFormula knows the operations that can be written as x × y + z.
func directedFormula(name string, k kind, mode big.RoundingMode) formula {
	terms, known := map[string]func(a, b, c float64) (x, y, z float64){
		"add": func(a, b, _ float64) (x, y, z float64) { return a, 1, b },
		"sub": func(a, b, _ float64) (x, y, z float64) { return a, 1, -b },
		"mul": func(a, b, _ float64) (x, y, z float64) { return a, b, 0 },
		"fma": func(a, b, c float64) (x, y, z float64) { return a, b, c },
	}[name]
	if !known {
		return nil
	}
	return func(a, b, c, _ uint64) uint64 {
		x, y, z := terms(k.float(a), k.float(b), k.float(c))
		result := math.FMA(x, y, z)
		if !math.IsNaN(result) && !math.IsInf(result, 0) {
			product := new(big.Float).SetPrec(2*53).Mul(big.NewFloat(x), big.NewFloat(y))
			result, _ = new(big.Float).SetPrec(choose[uint](k.bits == 32, 24, 53)).SetMode(mode).Add(product, big.NewFloat(z)).Float64()
		}
		return k.word(result)
	}
}

var floatFunctions = map[string]func(a, b, c float64) float64{
	"add":      func(a, b, _ float64) float64 { return a + b },
	"sub":      func(a, b, _ float64) float64 { return a - b },
	"mul":      func(a, b, _ float64) float64 { return a * b },
	"div":      func(a, b, _ float64) float64 { return a / b },
	"fma":      math.FMA,
	"mad":      math.FMA,
	"min":      func(a, b, _ float64) float64 { return choose(a < b || math.IsNaN(b), a, b) },
	"max":      func(a, b, _ float64) float64 { return choose(a > b || math.IsNaN(b), a, b) },
	"copysign": func(a, b, _ float64) float64 { return math.Copysign(b, a) },
	"neg":      func(a, _, _ float64) float64 { return -a },
	"abs":      func(a, _, _ float64) float64 { return math.Abs(a) },
	"rcp":      func(a, _, _ float64) float64 { return 1 / a },
	"sqrt":     func(a, _, _ float64) float64 { return math.Sqrt(a) },
	"rsqrt":    func(a, _, _ float64) float64 { return 1 / math.Sqrt(a) },
	"sin":      func(a, _, _ float64) float64 { return math.Sin(a) },
	"cos":      func(a, _, _ float64) float64 { return math.Cos(a) },
	"ex2":      func(a, _, _ float64) float64 { return math.Exp2(a) },
	"lg2":      func(a, _, _ float64) float64 { return math.Log2(a) },
}

func convert(o operation) formula {
	to, from := o.kinds[0], o.kinds[1]
	round := func(x float64) float64 { return x }
	for modifier, toWhole := range map[string]func(float64) float64{"rni": math.RoundToEven, "rzi": math.Trunc, "rmi": math.Floor, "rpi": math.Ceil} {
		if o.has(modifier) {
			round = toWhole
		}
	}
	_, directed := directionOf(o)
	switch {
	case directed || o.has("sat") && (from.class != 'f' || to.class != 'f'):
		return nil
	case o.has("sat"):
		return func(a, _, _, _ uint64) uint64 {
			return to.word(choose(from.float(a) > 0, min(round(from.float(a)), 1), 0))
		}
	case from.class == 'f' && to.class == 'f':
		return func(a, _, _, _ uint64) uint64 { return to.word(round(from.float(a))) }
	case from.class == 'f':
		return func(a, _, _, _ uint64) uint64 { return to.saturate(round(from.float(a))) }
	case to.class == 'f':
		return func(a, _, _, _ uint64) uint64 {
			return to.word(choose(from.class == 's', float64(int64(from.extend(a))), float64(from.extend(a))))
		}
	}
	return func(a, _, _, _ uint64) uint64 { return to.extend(from.extend(a)) }
}

// saturate returns the integer of its kind that is nearest to a whole number.
func (k kind) saturate(x float64) uint64 {
	signed := k.class == 's'
	digits := k.bits - int(truth(signed))
	limit := math.Ldexp(1, digits)
	switch {
	case x >= limit:
		return 1<<digits - 1
	case x >= 0:
		return uint64(x)
	case signed && x < 0:
		return uint64(int64(max(x, -limit)))
	}
	return 0
}
