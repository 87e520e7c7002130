package lloyd

import (
	"fmt"
	"math"

	"github.com/trackbeam/trackbeam/internal/exact"
)

// maxValue keeps squared distances, and their sums, finite.
const maxValue = 1e140

func (f *Fit) setGrid(largest []float64) error {
	f.Space.Grid = make([]float64, len(largest))
	for d, x := range largest {
		if x > maxValue {
			return fmt.Errorf("%q holds a value as large as %.3g, and the limit is %g; if it stands for a missing value, make it null or NaN", f.Options.Features[d], x, maxValue)
		}
		_, exponent := math.Frexp(x)
		f.Space.Grid[d] = math.Ldexp(1, 62-max(exponent, -900))
	}
	return nil
}

func (f *Fit) setScale(moments []exact.Moments) {
	s := &f.Space
	f.Mean, s.Factor, f.Deviation = make([]float64, len(moments)), make([]float64, len(moments)), make([]float64, len(moments))
	for d, m := range moments {
		f.Mean[d], f.Deviation[d], s.Factor[d] = m.Sum.Mean(f.Rows)/s.Grid[d], m.Deviation(f.Rows)/s.Grid[d], 1
		if !f.Options.Unscaled {
			s.Factor[d] = Factor(f.Deviation[d])
		}
	}
	s.Middle = f.Mean
	s.zoomTo(f.variance())
	// Centring rounds, so it is left out while the points are near enough to 0 for the screen to stay sharp.
	if s.Origin = make([]float64, len(moments)); s.Square(f.Mean, s.Origin)*float64(s.Dims()+7) > 256*f.variance() {
		for d, mean := range f.Mean {
			const float32Digits = 24
			fraction, exponent := math.Frexp(mean)
			if s.Origin[d] = mean; f.Deviation[d] > math.Ldexp(1, exponent-float32Digits) {
				s.Origin[d] = math.Ldexp(float64(float32(fraction)), exponent)
			}
		}
	}
}

// Factor returns what scales a feature with the given deviation. A constant feature does not count.
func Factor(deviation float64) float64 {
	if deviation == 0 {
		return 0
	}
	return 1 / deviation
}

// variance returns the mean squared distance of the points from their mean.
func (f *Fit) variance() float64 {
	return f.Space.Square(f.Deviation, make([]float64, len(f.Deviation)))
}

// checkRange refuses a feature whose values are lost beside a stray one, such as 3.4e38: sums resolve 2^-62 of the largest.
func (f *Fit) checkRange(moments []exact.Moments) error {
	const stray = 1e15
	for d, m := range moments {
		if largest := 0x1.6p61 / f.Space.Grid[d]; m.Blurred > 0 && largest > stray {
			return fmt.Errorf("%q holds a value of about %.0e, which is too large beside the others to cluster them; if it stands for a missing value, make it null or NaN", f.Options.Features[d], largest)
		}
	}
	return nil
}
