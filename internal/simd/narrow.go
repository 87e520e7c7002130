package simd

import "math"

// Narrow converts numbers to float32, and reports whether that has lost nothing.
func Narrow(out []float32, x []float64) bool {
	out = out[:len(x)]
	done, lost := 0, uint64(0)
	if accelerate {
		done = len(x) &^ 7
		lost = narrowAVX2(out, x[:done])
	}
	for i := done; i < len(x); i++ {
		out[i] = float32(x[i])
		lost |= math.Float64bits(float64(out[i])) ^ math.Float64bits(x[i])
	}
	return lost == 0
}
