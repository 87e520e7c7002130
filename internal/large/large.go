// Package large allocates slices of hundreds of kilobytes and more.
package large

import "unsafe"

// Make is make, on huge pages where the system has them: faulting in fresh memory 4 kB at a time costs more than most
// of what is then done with it.
func Make[T any](n int) []T {
	s := make([]T, n)
	if size := uintptr(n) * unsafe.Sizeof(s[0]); size >= hugePage/8 {
		advise(uintptr(unsafe.Pointer(&s[0])), size)
	}
	return s
}

const hugePage = 2 << 20
