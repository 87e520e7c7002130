//go:build unix

package spill

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const supported = true

func mapFile(f *os.File, size int) ([]byte, error) {
	start, err := unix.MmapPtr(int(f.Fd()), 0, nil, uintptr(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), size), nil
}

func dropPages(mapped []byte) {
	if len(mapped) > 0 {
		before := int(uintptr(unsafe.Pointer(&mapped[0]))) % os.Getpagesize()
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(&mapped[0]), -before)), before+len(mapped)), unix.MADV_DONTNEED) // only advice
	}
}

func unmap(mapping []byte, leaveZeros bool) {
	start, size := unsafe.Pointer(&mapping[0]), uintptr(len(mapping))
	if leaveZeros {
		_, _ = unix.MmapPtr(-1, 0, start, size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED) // or else the file stays
	} else {
		_ = unix.MunmapPtr(start, size) // fails only on a bad range
	}
}

// mappedBytes returns how much of all mapped files is in the process's memory. Where the system does not say, it
// returns 0, and the pages are left for the system to reclaim.
func mappedBytes() int64 {
	var size, resident, shared int64
	if data, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(data), &size, &resident, &shared)
	}
	return shared * int64(os.Getpagesize())
}
