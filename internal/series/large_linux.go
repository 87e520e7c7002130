package series

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// makeLarge is make for slices of megabytes. It asks for huge pages, because faulting in fresh memory 4 kB at a time
// costs more than sorting the rows that go into it.
func makeLarge[T any](n int) []T {
	const hugePage = 2 << 20
	s := make([]T, n)
	if size := uintptr(n) * unsafe.Sizeof(s[0]); size >= hugePage {
		start := uintptr(unsafe.Pointer(&s[0]))
		lo, hi := start&^(hugePage-1), (start+size+hugePage-1)&^(hugePage-1)
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, lo, hi-lo, unix.MADV_HUGEPAGE) // only advice: a refusal changes nothing
	}
	return s
}
