//go:build cuda

package cuda

/*
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <cuda.h>
int trackbeam_load_driver(void);
int trackbeam_start_driver(void);
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"
)

var (
	errNoDriver = errors.New("there is no NVIDIA driver (libcuda.so.1)")
	errNoDevice = errors.New("the NVIDIA driver finds no GPU")
)

func loadDriver() error {
	if C.trackbeam_load_driver() == 0 {
		return errNoDriver
	}
	return nil
}

func startDriver() error {
	switch result := C.trackbeam_start_driver(); result {
	case C.CUDA_SUCCESS:
		return nil
	case C.CUDA_ERROR_STUB_LIBRARY:
		return errNoDriver
	case C.CUDA_ERROR_NO_DEVICE:
		return errNoDevice
	default:
		return fmt.Errorf("the NVIDIA driver does not start: CUDA error %d", result)
	}
}

// allocPinned returns memory that a GPU can copy to and from while it computes. Package cu can only free it.
func allocPinned(size int) ([]byte, error) {
	var start unsafe.Pointer
	switch result := C.cuMemHostAlloc(&start, C.size_t(size), 0); result { //nolint:gocritic // in code that cgo writes
	case C.CUDA_SUCCESS:
		return unsafe.Slice((*byte)(start), size), nil
	case C.CUDA_ERROR_OUT_OF_MEMORY:
		return nil, fmt.Errorf("pinning memory: %w", cu.OutOfMemory)
	default:
		return nil, fmt.Errorf("pinning memory: CUDA error %d", result)
	}
}
