//go:build cuda

package cuda

import (
	"errors"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trackbeam/trackbeam/internal/driver"
)

// A context is a GPU's primary one, which other libraries in the process share.
type context struct {
	device cu.Device
	handle cu.CUContext
}

func (c *context) Bind(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(c.handle); err != nil {
		return err
	}
	return do()
}

func (c *context) Release() {
	_ = c.device.ReleasePrimaryCtx() // Nothing more can be done for a context that does not go.
}

func (*context) Load(ptx string) (driver.Module, error) { return cu.LoadData(ptx) }

func (*context) Kernel(module driver.Module, name string) (driver.Kernel, error) {
	return module.(cu.Module).Function(name)
}

func (*context) FreeMemory() (int, error) {
	free, _, err := cu.MemInfo()
	return int(free), err
}

func (*context) Alloc(size int) (driver.Address, error) {
	start, err := cu.MemAlloc(int64(size))
	if errors.Is(err, cu.OutOfMemory) {
		return 0, driver.ErrNoMemory
	}
	return driver.Address(start), err
}

func (*context) Free(start driver.Address) error { return cu.MemFree(cu.DevicePtr(start)) }

func (*context) Unpin(pinned []byte) error { return cu.MemFreeHost(unsafe.Pointer(&pinned[0])) }

func (*context) NewStream() (driver.Stream, error) { return cu.MakeStream(cu.NonBlocking) }

func (*context) CloseStream(s driver.Stream) error {
	stream := s.(cu.Stream)
	return stream.Destroy()
}

func (*context) NewEvent() (driver.Event, error) { return cu.MakeEvent(cu.DisableTiming) }

func (*context) CloseEvent(e driver.Event) error {
	event := e.(cu.Event)
	return cu.DestroyEvent(&event)
}

func (*context) Upload(s driver.Stream, to driver.Address, pinned []byte) error {
	return cu.MemcpyHtoDAsync(cu.DevicePtr(to), unsafe.Pointer(&pinned[0]), int64(len(pinned)), s.(cu.Stream))
}

func (*context) Download(s driver.Stream, pinned []byte, from driver.Address) error {
	return cu.MemcpyDtoHAsync(unsafe.Pointer(&pinned[0]), cu.DevicePtr(from), int64(len(pinned)), s.(cu.Stream))
}

func (*context) Clear(s driver.Stream, start driver.Address, size int) error {
	return cu.MemsetD8Async(cu.DevicePtr(start), 0, int64(size), s.(cu.Stream))
}

func (*context) Launch(s driver.Stream, kernel driver.Kernel, blocks, threads int, arguments []uint64) error {
	slots := make([]unsafe.Pointer, len(arguments))
	for i := range arguments {
		slots[i] = unsafe.Pointer(&arguments[i])
	}
	err := kernel.(cu.Function).Launch(blocks, 1, 1, threads, 1, 1, 0, s.(cu.Stream), slots)
	if errors.Is(err, cu.InvalidValue) || errors.Is(err, cu.LaunchOutOfResources) {
		return driver.ErrBadLaunch
	}
	return err
}

func (*context) Record(s driver.Stream, e driver.Event) error {
	return e.(cu.Event).Record(s.(cu.Stream))
}

func (*context) WaitForStream(s driver.Stream) error { return s.(cu.Stream).Synchronize() }

func (*context) WaitForEvent(e driver.Event) error { return e.(cu.Event).Synchronize() }
