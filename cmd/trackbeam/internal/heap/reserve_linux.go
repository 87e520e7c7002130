package heap

import (
	"math"
	"syscall"
)

// canReserve reports whether memory that is never touched costs nothing, as it does unless a limit counts it.
func canReserve() bool {
	for _, resource := range []int{syscall.RLIMIT_AS, syscall.RLIMIT_DATA} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) != nil || limit.Cur != math.MaxUint64 {
			return false
		}
	}
	trial, err := syscall.Mmap(-1, 0, 2*hugeBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON) // a small machine refuses
	return err == nil && syscall.Munmap(trial) == nil
}
