// Package driver is what package gpu needs of CUDA. Package gpu/cuda provides it, and so does the fake one for tests.
package driver

import "errors"

// Registered is the program's driver, or nil. It is set while packages are initialised, or before tests start.
var Registered Driver

// Reused is told when an allocation starts a new use, of so many of its bytes. The fake GPU then treats it as fresh.
var Reused = func(Address, int) {}

// These errors leave a context fit for use. Any other may have spoilt it.
var (
	ErrNoMemory  = errors.New("too little memory is free")
	ErrBadLaunch = errors.New("the GPU does not take that many blocks or threads")
)

// ErrNoDevice says that there is a driver, but nothing for it to drive.
var ErrNoDevice = errors.New("the NVIDIA driver finds no GPU")

// A Driver reaches a machine's GPUs.
type Driver interface {
	// Probe reports quickly whether there is a driver.
	Probe() error
	// Count starts the driver, and returns how many GPUs there are.
	Count() (int, error)
	// Describe says what one of them is.
	Describe(index int) (Model, error)
	// Open returns its context.
	Open(index int) (Context, error)
}

// A Model is a kind of GPU.
type Model struct {
	Name         string
	Major, Minor int // of its compute capability
	Processors   int
	Memory       int // bytes
}

// An Address is a place in a GPU's memory.
type Address = uint64

// Only the context that made one of these knows what it holds.
type (
	// A Module is compiled PTX.
	Module any
	// A Kernel is a function of a module.
	Kernel any
	// A Stream does its work in order.
	Stream any
	// An Event marks a place in a stream.
	Event any
)

// A Context holds what a process has on one GPU. Apart from Release, its methods must be called from within Bind.
type Context interface {
	// Bind runs do on a thread that has the context.
	Bind(do func() error) error
	// Release frees everything.
	Release()

	Load(ptx string) (Module, error)
	Kernel(module Module, name string) (Kernel, error)

	FreeMemory() (int, error)
	Alloc(size int) (Address, error)
	Free(Address) error
	// Pin returns memory on the host that the GPU can copy to and from by itself.
	Pin(size int) ([]byte, error)
	Unpin([]byte) error

	NewStream() (Stream, error)
	CloseStream(Stream) error
	NewEvent() (Event, error)
	CloseEvent(Event) error

	// These queue their work on a stream, and return at once.
	Upload(s Stream, to Address, pinned []byte) error
	Download(s Stream, pinned []byte, from Address) error
	Clear(s Stream, start Address, size int) error
	Launch(s Stream, kernel Kernel, blocks, threads int, arguments []uint64) error
	Record(s Stream, e Event) error

	WaitForStream(Stream) error
	WaitForEvent(Event) error
}
