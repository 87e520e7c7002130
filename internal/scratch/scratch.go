// Package scratch makes and reuses the slices that hold rows.
package scratch

import "unsafe"

const hugePage = 2 << 20

// Make is make, on huge pages if the slice is large and the system has them: faulting in fresh memory 4 kB at a time
// costs more than most of what is then done with it.
func Make[T any](n int) []T {
	s := make([]T, n)
	if size := uintptr(n) * unsafe.Sizeof(s[0]); size >= hugePage/8 {
		advise(uintptr(unsafe.Pointer(&s[0])), size)
	}
	return s
}

// Resize returns n items of no particular value, in the memory of s if it has room.
func Resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return Make[T](n + n/4)[:n]
	}
	return s[:n]
}

// Zeros is Resize with zero items.
func Zeros[T any](s []T, n int) []T {
	s = Resize(s, n)
	clear(s)
	return s
}

// Grow is slices.Grow with the memory of Make.
func Grow[T any](s []T, n int) []T {
	if n += len(s); n > cap(s) {
		return append(Make[T](max(n, 2*cap(s)))[:0], s...)
	}
	return s
}

// As returns the memory of a slice, whose items must hold no pointers, as items of another type.
func As[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0]))/int(unsafe.Sizeof(*new(To))))
}

// Fill sets every item to one value.
func Fill[T any](s []T, value T) {
	const byHand = 32
	for i := range s[:min(len(s), byHand)] {
		s[i] = value
	}
	for done := byHand; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// Gather sets each item of out to the entry at its place.
func Gather[T any, P ~uint32 | ~int32](out, entries []T, places []P) {
	for out = out[:len(places)]; len(places) >= 4 && len(out) >= 4; out, places = out[4:], places[4:] {
		out[0], out[1], out[2], out[3] = entries[places[0]], entries[places[1]], entries[places[2]], entries[places[3]]
	}
	for i, place := range places {
		out[i] = entries[place]
	}
}
