//go:build cuda

package fakecuda

// With the tag cuda, the fake GPU stands behind a libcuda.so.1, so that package gpu/cuda and its loader are tested too.
// Children that run the test's own binary find it as well.

// #include <cuda.h>
import "C"

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	_ "github.com/trackbeam/trackbeam/gpu/cuda" // which loads the library
	"github.com/trackbeam/trackbeam/internal/driver"
	"github.com/trackbeam/trackbeam/internal/fakegpu"
	"github.com/trackbeam/trackbeam/internal/ptx"
)

//go:embed src/libcuda.c
var librarySource string

func install(dir string) error {
	library := filepath.Join(dir, "libcuda.so.1")
	compile := exec.Command("gcc", "-shared", "-fPIC", "-o", library, "-x", "c", "-")
	compile.Stdin = strings.NewReader(librarySource)
	if out, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling the fake CUDA driver: %w\n%s", err, out)
	}
	return os.Setenv("TRACKBEAM_LIBCUDA", library)
}

// A call is the arguments of a function of libcuda.
type call [11]uint64

// pointer returns an argument that is a pointer.
func pointer[T any](c *call, i int) *T { return *(**T)(unsafe.Pointer(&c[i])) }

func (c *call) bytes(i int, size uint64) []byte { return unsafe.Slice(pointer[byte](c, i), size) }

func (c *call) text(i int) string { return C.GoString(pointer[C.char](c, i)) }

func (c *call) int(i int) int { return int(int32(c[i])) }

var (
	handles sync.Map // what the driver has handed out, by the address of a cell that holds it
	current sync.Map // by thread: its context
	primary struct {
		sync.Mutex
		context driver.Context
	}
)

func (c *call) handle(i int) any {
	cell, found := handles.Load(c[i])
	if !found {
		return nil
	}
	return *cell.(*any)
}

// give returns a handle in the first argument.
func (c *call) give(value any, err error) error {
	handle := uint64(uintptr(unsafe.Pointer(&value)))
	handles.Store(handle, &value)
	*pointer[uint64](c, 0) = handle
	return err
}

//export fakeCUDACall
func fakeCUDACall(name *C.char, arguments *C.ulong) C.int {
	err := (*call)(unsafe.Pointer(arguments)).onDriver(C.GoString(name))
	switch {
	case err == nil:
		return C.CUDA_SUCCESS
	case errors.Is(err, driver.ErrNoDevice):
		return C.CUDA_ERROR_NO_DEVICE
	case errors.Is(err, driver.ErrNoMemory):
		return C.CUDA_ERROR_OUT_OF_MEMORY
	case errors.Is(err, driver.ErrBadLaunch):
		return C.CUDA_ERROR_INVALID_VALUE
	}
	return C.CUDA_ERROR_LAUNCH_FAILED
}

func (c *call) onDriver(name string) (err error) {
	model, _ := fakegpu.Driver.Describe(0) // which cannot fail
	switch name {
	case "cuInit":
		_, err = fakegpu.Driver.Count()
	case "cuDeviceGetCount":
		count, _ := fakegpu.Driver.Count() // This counts none as 0.
		*pointer[int32](c, 0) = int32(count)
	case "cuDeviceGet":
		*pointer[int32](c, 0) = int32(c[1])
	case "cuDeviceGetName":
		copy(c.bytes(0, uint64(c.int(1))), model.Name+"\x00")
	case "cuDeviceTotalMem_v2":
		*pointer[int](c, 0) = model.Memory
	case "cuDeviceGetAttribute":
		attributes := map[int]int{
			C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: model.Major,
			C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: model.Minor,
			C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:     model.Processors,
		}
		*pointer[int32](c, 0) = int32(attributes[c.int(1)])
	case "cuDevicePrimaryCtxRetain":
		primary.Lock()
		defer primary.Unlock()
		primary.context, err = fakegpu.Driver.Open(c.int(1))
		return c.give(primary.context, err)
	case "cuDevicePrimaryCtxRelease_v2":
		primary.Lock()
		defer primary.Unlock()
		primary.context.Release()
	case "cuCtxSetCurrent":
		current.Store(syscall.Gettid(), c.handle(0))
	default:
		context, _ := current.Load(syscall.Gettid())
		return c.inContext(name, context.(driver.Context))
	}
	return err
}

func (c *call) inContext(name string, context driver.Context) (err error) {
	switch name {
	case "cuModuleLoadData":
		return c.give(context.Load(c.text(1)))
	case "cuModuleGetFunction":
		return c.give(context.Kernel(c.handle(1), c.text(2)))
	case "cuMemGetInfo_v2":
		*pointer[int](c, 0), err = context.FreeMemory()
	case "cuMemAlloc_v2":
		*pointer[uint64](c, 0), err = context.Alloc(int(c[1]))
	case "cuMemFree_v2":
		return context.Free(c[0])
	case "cuMemHostAlloc":
		var pinned []byte
		pinned, err = context.Pin(int(c[1]))
		*pointer[uintptr](c, 0) = uintptr(unsafe.Pointer(unsafe.SliceData(pinned)))
	case "cuMemFreeHost":
		return context.Unpin(c.bytes(0, 1))
	case "cuStreamCreate":
		return c.give(context.NewStream())
	case "cuStreamDestroy_v2":
		return context.CloseStream(c.handle(0))
	case "cuStreamSynchronize":
		return context.WaitForStream(c.handle(0))
	case "cuEventCreate":
		return c.give(context.NewEvent())
	case "cuEventDestroy_v2":
		return context.CloseEvent(c.handle(0))
	case "cuEventRecord":
		return context.Record(c.handle(1), c.handle(0))
	case "cuEventSynchronize":
		return context.WaitForEvent(c.handle(0))
	case "cuMemsetD8Async":
		return context.Clear(c.handle(3), c[0], int(c[2]))
	case "cuMemcpyHtoDAsync_v2":
		return context.Upload(c.handle(3), c[0], c.bytes(1, c[2]))
	case "cuMemcpyDtoHAsync_v2":
		return context.Download(c.handle(3), c.bytes(0, c[2]), c[1])
	case "cuLaunchKernel":
		var arguments []uint64
		for _, slot := range unsafe.Slice(pointer[*uint64](c, 9), c.handle(0).(*ptx.Kernel).Parameters()) {
			arguments = append(arguments, *slot)
		}
		return context.Launch(c.handle(8), c.handle(0), c.int(1), c.int(4), arguments)
	}
	return err
}
