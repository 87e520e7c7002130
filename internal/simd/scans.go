package simd

// Within returns how many of some numbers are from least to greatest, up to the first that is not.
func Within(x []int64, least, greatest int64) int {
	n := 0
	if accelerate {
		n = withinAVX2(x[:len(x)&^3], least, greatest)
	}
	for n < len(x) && least <= x[n] && x[n] <= greatest {
		n++
	}
	return n
}

// HasStepUnder reports whether any time follows the one before it by less than a duration.
func HasStepUnder(times []int64, duration int64) bool {
	steps, n := max(len(times)-1, 0), 0
	if accelerate && steps >= 4 {
		n = longStepsAVX2(times[:steps&^3], duration)
	}
	for n < steps && times[n+1]-times[n] >= duration {
		n++
	}
	return n < steps
}

// Alike returns how many of some codes, of which there is at least one, equal the first, up to one that does not.
func Alike(codes []uint32) int {
	n := 1
	if accelerate && len(codes) >= 8 {
		n = alikeAVX2(codes[:len(codes)&^7])
	}
	for n < len(codes) && codes[n] == codes[0] {
		n++
	}
	return n
}
