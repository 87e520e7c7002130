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

	"github.com/trackbeam/trackbeam/internal/driver"
)

func init() { driver.Registered = nvidia{} }

var errNoDriver = errors.New("there is no NVIDIA driver (libcuda.so.1)")

// nvidia is the driver that loader.c finds.
type nvidia struct{}

func (nvidia) Probe() error {
	if C.trackbeam_load_driver() == 0 {
		return errNoDriver
	}
	return nil
}

func (nvidia) Count() (int, error) {
	switch result := C.trackbeam_start_driver(); result {
	case C.CUDA_SUCCESS:
		return cu.NumDevices()
	case C.CUDA_ERROR_STUB_LIBRARY:
		return 0, errNoDriver
	case C.CUDA_ERROR_NO_DEVICE:
		return 0, driver.ErrNoDevice
	default:
		return 0, fmt.Errorf("the NVIDIA driver does not start: CUDA error %d", result)
	}
}

func (nvidia) Describe(index int) (driver.Model, error) {
	device, err := cu.GetDevice(index)
	if err != nil {
		return driver.Model{}, err
	}
	name, err := device.Name()
	if err != nil {
		return driver.Model{}, err
	}
	facts, err := device.Attributes(cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor, cu.MultiprocessorCount)
	if err != nil {
		return driver.Model{}, err
	}
	memory, err := device.TotalMem()
	return driver.Model{Name: name, Major: facts[0], Minor: facts[1], Processors: facts[2], Memory: int(memory)}, err
}

func (nvidia) Open(index int) (driver.Context, error) {
	device, err := cu.GetDevice(index)
	if err != nil {
		return nil, err
	}
	handle, err := device.RetainPrimaryCtx()
	if err != nil {
		return nil, err
	}
	return &context{device, handle}, nil
}

// Pin calls the driver itself, since package cu can only free such memory.
func (*context) Pin(size int) ([]byte, error) {
	var start unsafe.Pointer
	switch result := C.cuMemHostAlloc(&start, C.size_t(size), 0); result { //nolint:gocritic // in code that cgo writes
	case C.CUDA_SUCCESS:
		return unsafe.Slice((*byte)(start), size), nil
	case C.CUDA_ERROR_OUT_OF_MEMORY:
		return nil, fmt.Errorf("pinning memory: %w", driver.ErrNoMemory)
	default:
		return nil, fmt.Errorf("pinning memory: CUDA error %d", result)
	}
}
