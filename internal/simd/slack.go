package simd

import "math"

// These keep rounding from adding to a slack.
const (
	wear     = 1 - 0x1p-22
	discount = 0.999
)

func spendGo(slack, drift []float32, spent []int32) (n int) {
	var common float32
	for c := range slack {
		if !(slack[c] > 0) {
			common = max(common, drift[c])
		}
	}
	for c := range slack {
		slack[c] = float32(slack[c]*wear) - (drift[c] + common)
		if spent[n] = int32(c); !(slack[c] > 0) {
			n++
		}
	}
	return n
}

// slackenGo turns gaps between squared distances into gaps between distances, given the largest of the lesser squares.
func slackenGo(gaps []float32, reach *[Tile]float32) {
	sqrt := func(x float32) float32 { return float32(math.Sqrt(float64(x))) }
	var largest uint32 // floats that are not negative are in the order of their bits, and NaN comes last
	for _, square := range reach {
		largest = max(largest, math.Float32bits(square))
	}
	square := math.Float32frombits(largest)
	for i, gap := range gaps {
		gaps[i] = float32(discount*gap) / (sqrt(square+gap) + sqrt(square))
	}
}
