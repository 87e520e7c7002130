// Package fakegpu is the driver behind package testing/fakecuda, which lists its settings.
//
// It is strict where hardware may forgive. A stream's work is put off until someone waits for it, fresh memory holds
// rubbish, and misuse panics.
package fakegpu

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"github.com/trackbeam/trackbeam/internal/driver"
	"github.com/trackbeam/trackbeam/internal/ptx"
)

// Driver is the one fake driver of a process.
var Driver = new(fake)

type fake struct {
	mu     sync.Mutex // guards the contexts too
	memory ptx.Memory // of all contexts, so that an address names one buffer
	counts struct{ Launches, Allocations, Refusals, Contexts, Modules, Uploaded, Held int }
}

func setting(name string, otherwise int) int {
	if value, err := strconv.Atoi(os.Getenv("FAKE_CUDA_" + name)); err == nil {
		return value
	}
	return otherwise
}

func memoryBytes() int { return setting("MEMORY", 1<<30) }

func misuse(format string, arguments ...any) { panic("fake GPU: " + fmt.Sprintf(format, arguments...)) }

func (*fake) Probe() error { return nil }

func (*fake) Count() (int, error) {
	if count := setting("DEVICES", 1); count > 0 {
		return count, nil
	}
	return 0, driver.ErrNoDevice
}

func (*fake) Describe(int) (driver.Model, error) {
	return driver.Model{Name: "fake GPU", Major: 7, Minor: 5, Processors: 1, Memory: 1 << 30}, nil
}

func (f *fake) Open(int) (driver.Context, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts.Contexts++
	return &context{fake: f, held: map[any]int{}}, nil
}

// Reuse is for driver.Reused. Without it, a kernel could overrun a buffer into what a pool has to spare.
func (f *fake) Reuse(start driver.Address, size int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.memory.Renew(start, size)
}

// log writes the counts to a file, where the test can read them also if this is a child process.
func (f *fake) log() {
	data, _ := json.Marshal(f.counts) // which cannot fail
	if path := os.Getenv("FAKE_CUDA_LOG"); path != "" {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			panic(err)
		}
	}
}

var errLost = errors.New("the launch failed")

type context struct {
	*fake
	allocated int
	held      map[any]int // the sizes of addresses, of pinned memory by its first byte, and of streams and events, as 1
	lost      bool
}

// call runs do under the lock, unless the GPU is lost.
func (c *context) call(do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost {
		return errLost
	}
	return do()
}

func (c *context) hold(thing any, size int) {
	c.held[thing] = size
	c.counts.Held += size
}

func (c *context) drop(thing any) error {
	return c.call(func() error {
		size, found := c.held[thing]
		if !found {
			misuse("freeing a %T that is not allocated", thing)
		}
		if start, onDevice := thing.(driver.Address); onDevice {
			c.memory.Free(start)
			c.allocated -= size
		}
		delete(c.held, thing)
		c.counts.Held -= size
		c.log()
		return nil
	})
}

func (*context) Bind(do func() error) error { return do() }

func (c *context) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for thing, size := range c.held {
		if start, onDevice := thing.(driver.Address); onDevice {
			c.memory.Free(start)
		}
		c.counts.Held -= size
	}
	c.held, c.lost = nil, true
	c.log()
}

func (c *context) Load(text string) (module driver.Module, err error) {
	err = c.call(func() error {
		c.counts.Modules++
		module, err = ptx.Load(text, &c.memory)
		return err
	})
	return module, err
}

func (*context) Kernel(module driver.Module, name string) (driver.Kernel, error) {
	kernel, found := module.(map[string]*ptx.Kernel)[name]
	if !found {
		return nil, fmt.Errorf("there is no kernel %s", name)
	}
	return kernel, nil
}

func (c *context) FreeMemory() (free int, err error) {
	err = c.call(func() error {
		free = max(memoryBytes()+setting("CLAIMED", 0)-c.allocated, 0)
		return nil
	})
	return free, err
}

func (c *context) Alloc(size int) (start driver.Address, err error) {
	err = c.call(func() error {
		if c.allocated+size > memoryBytes() {
			c.counts.Refusals++
			return driver.ErrNoMemory
		}
		start = c.memory.Alloc(size)
		c.allocated += size
		c.counts.Allocations++
		c.hold(start, size)
		return nil
	})
	return start, err
}

func (c *context) Free(start driver.Address) error { return c.drop(start) }

func (c *context) Pin(size int) (pinned []byte, err error) {
	err = c.call(func() error {
		pinned = make([]byte, size)
		c.counts.Allocations++
		c.hold(&pinned[0], size)
		return nil
	})
	return pinned, err
}

func (c *context) Unpin(pinned []byte) error { return c.drop(&pinned[0]) }

func (c *context) mustBePinned(data []byte) {
	for thing, size := range c.held {
		if start, isPinned := thing.(*byte); isPinned {
			offset := int(uintptr(unsafe.Pointer(&data[0])) - uintptr(unsafe.Pointer(start)))
			if offset >= 0 && offset+len(data) <= size {
				return
			}
		}
	}
	misuse("the host's side of a copy is not pinned")
}
