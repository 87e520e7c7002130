package large

import "golang.org/x/sys/unix"

func advise(start, size uintptr) {
	lo, hi := start&^(hugePage-1), (start+size+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, lo, hi-lo, unix.MADV_HUGEPAGE) // only advice: a refusal changes nothing
}
