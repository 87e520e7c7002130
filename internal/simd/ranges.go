package simd

import "math"

// Range returns the least and the greatest of some numbers, of which there is at least one and none is NaN or -0.
func Range(x []float64) (least, greatest float64) {
	if len(x) < 4 {
		return rangeGo(x)
	}
	return best.rangeOf(x)
}

func rangeGo(x []float64) (least, greatest float64) {
	least, greatest = x[0], x[0]
	for _, v := range x[1:] {
		least, greatest = min(least, v), max(greatest, v)
	}
	return least, greatest
}

// UsualSteps returns how many of the steps between some times are at most a speed and a duration, up to the first that
// is not. The speed, in lengths for each unit of time, is at most 2^20. A step of 2^32 or more counts as too long.
func UsualSteps(times, lengths []int64, speed, longest int64) int {
	lengths, longest = lengths[:len(times)-1], min(longest, 1<<32-1)
	n := 0
	if accelerate && len(lengths) >= 4 {
		n = usualStepsAVX2(times, lengths[:len(lengths)&^3], speed, longest)
	}
	for ; n < len(lengths); n++ {
		if duration := times[n+1] - times[n]; duration > longest || lengths[n] > duration*speed {
			break
		}
	}
	return n
}

// FirstNaN returns the place of the first NaN among numbers that are otherwise finite, or else their count.
func FirstNaN(x []float64) int {
	rest := x
	for len(rest) >= 8 && !math.IsNaN((rest[0]+rest[1])+(rest[2]+rest[3])+((rest[4]+rest[5])+(rest[6]+rest[7]))) {
		rest = rest[8:]
	}
	for len(rest) > 0 && !math.IsNaN(rest[0]) {
		rest = rest[1:]
	}
	return len(x) - len(rest)
}
