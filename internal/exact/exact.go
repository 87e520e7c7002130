// Package exact adds numbers without rounding, so that a sum does not depend on the order of its terms.
package exact

import (
	"math"
	"math/big"
	"math/bits"
)

// An Int is a signed integer of 128 bits. GPU kernels share its layout.
type Int struct{ Lo, Hi uint64 }

// Of widens x.
func Of(x int64) Int { return Int{uint64(x), uint64(x >> 63)} }

// Product returns x times a factor that is not negative.
func Product(x, factor int64) Int {
	hi, lo := bits.Mul64(uint64(x), uint64(factor))
	return Int{lo, hi - uint64(x>>63&factor)}
}

// Plus returns a + b.
func (a Int) Plus(b Int) Int {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	hi, _ := bits.Add64(a.Hi, b.Hi, carry)
	return Int{lo, hi}
}

// Minus returns a − b.
func (a Int) Minus(b Int) Int {
	lo, borrow := bits.Sub64(a.Lo, b.Lo, 0)
	hi, _ := bits.Sub64(a.Hi, b.Hi, borrow)
	return Int{lo, hi}
}

// Mean returns a / n, where a is the sum of n values of 64 bits.
func (a Int) Mean(n int64) float64 {
	if int64(a.Hi) < 0 {
		return -Int{}.Minus(a).Mean(n)
	}
	whole, rest := bits.Div64(a.Hi, a.Lo, uint64(n))
	return float64(whole) + float64(rest)/float64(n)
}

func (a Int) big() *big.Int {
	z := big.NewInt(int64(a.Hi))
	return z.Add(z.Lsh(z, 64), new(big.Int).SetUint64(a.Lo))
}

// Moments are the sum of some integers and the sum of their squares.
type Moments struct {
	Sum       Int
	Low, High Int // the sums of the squares' two words
	// Blurred counts the values that lost digits and kept few, less those of middling size.
	Blurred int64
}

// MomentsOf returns the moments of the values times scale, which are cut to integers and must fit in 63 bits.
func MomentsOf(values []float64, scale float64) Moments {
	var sum, low, high Int
	const few, middling = 1 << 16, 1 << 40
	var blurred int64
	for _, x := range values {
		q := int64(x * scale)
		size := uint64((q ^ q>>63) - q>>63)
		if size < middling {
			if size >= few {
				blurred--
			} else if float64(q) != x*scale {
				blurred++
			}
		}
		hi, lo := bits.Mul64(size, size)
		sum, low, high = sum.Plus(Of(q)), low.Plus(Int{Lo: lo}), high.Plus(Int{Lo: hi})
	}
	return Moments{sum, low, high, blurred}
}

// Add adds other integers' moments.
func (m *Moments) Add(o Moments) {
	*m = Moments{m.Sum.Plus(o.Sum), m.Low.Plus(o.Low), m.High.Plus(o.High), m.Blurred + o.Blurred}
}

// Deviation returns the population deviation of n integers. It is 0 only if they are all equal.
func (m Moments) Deviation(n int64) float64 {
	sum, z := m.Sum.big(), m.High.big()
	z.Add(z.Lsh(z, 64), m.Low.big())
	spread, _ := z.Sub(z.Mul(z, big.NewInt(n)), sum.Mul(sum, sum)).Float64()
	return math.Sqrt(spread) / float64(n)
}

// A Sum adds floats that are not negative. It keeps an integer for each range of 8 exponents.
type Sum [256]Int

// AddAll adds the values.
func (s *Sum) AddAll(values []float64) {
	const fraction = 52
	for _, x := range values {
		word := math.Float64bits(x)
		exponent := word >> fraction & 0x7ff
		digits := word&(1<<fraction-1) | min(exponent, 1)<<fraction
		exponent = max(exponent, 1)
		s[exponent/8] = s[exponent/8].Plus(Int{Lo: digits << (exponent % 8)})
	}
}

// Add adds another sum.
func (s *Sum) Add(o *Sum) {
	for i := range s {
		s[i] = s[i].Plus(o[i])
	}
}

// Float returns the sum, rounded.
func (s *Sum) Float() (sum float64) {
	for i, part := range s {
		if part != (Int{}) {
			sum += math.Ldexp(float64(float64(part.Hi)*0x1p64)+float64(part.Lo), 8*i-1075)
		}
	}
	return sum
}
