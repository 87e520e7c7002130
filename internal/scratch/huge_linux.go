package scratch

import "syscall"

func advise(start, size uintptr) {
	lo, hi := start&^(hugePage-1), (start+size+hugePage-1)&^(hugePage-1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, lo, hi-lo, syscall.MADV_HUGEPAGE) // only advice: a refusal changes nothing
}
