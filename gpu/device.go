package gpu

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trackbeam/trackbeam/internal/driver"
)

// devices are the GPUs that the process has used, by index. Each keeps its context and modules until it is lost.
var (
	devicesMu sync.Mutex
	devices   = map[int]*device{}
	started   atomic.Bool // one of them, so that using it costs little
)

// A deviceError is the fault of the GPU or its driver, and not of the work.
type deviceError struct{ error }

func (e deviceError) Unwrap() error { return e.error }

// A device is a GPU that the sessions of a process share.
type device struct {
	context    driver.Context
	name       string
	processors int
	sessions   int // guarded by devicesMu

	memory  pool
	modules modules
	lanes   lanes

	mu   sync.Mutex
	lost error
}

// openDevice returns a GPU that works, which the caller must leave.
func openDevice(index int) (*device, error) {
	devicesMu.Lock()
	defer devicesMu.Unlock()
	d := devices[index]
	if d == nil || d.failure() != nil && d.sessions == 0 {
		var err error
		d, err = startDevice(index)
		if err != nil {
			return nil, err
		}
		devices[index] = d
	}
	if d.sessions == 0 {
		if err := d.checkHealth(); err != nil {
			d.idle()
			return nil, err
		}
	}
	if err := d.failure(); err != nil {
		return nil, err
	}
	d.sessions++
	started.Store(true)
	return d, nil
}

func startDevice(index int) (*device, error) {
	count, err := driver.Registered.Count()
	switch {
	case err != nil:
		return nil, err
	case count == 0:
		return nil, driver.ErrNoDevice
	case index >= count:
		return nil, fmt.Errorf("there is no GPU %d: the last is cuda:%d", index, count-1)
	}
	model, err := driver.Registered.Describe(index)
	if err != nil {
		return nil, fmt.Errorf("cuda:%d does not answer: %w", index, err)
	}
	name := fmt.Sprintf("cuda:%d (%s)", index, model.Name)
	if slices.Compare([]int{model.Major, model.Minor}, []int{7, 5}) < 0 {
		return nil, fmt.Errorf("%s has compute capability %d.%d, and 7.5 is needed", name, model.Major, model.Minor)
	}
	context, err := driver.Registered.Open(index)
	if err != nil {
		return nil, fmt.Errorf("%s gives no context: %w", name, err)
	}
	d := &device{context: context, name: name, processors: model.Processors}
	d.memory.context = context
	d.memory.shelfRoom = model.Memory / 2 // Other processes cannot ask for what is shelved.
	d.lanes.turns = make(chan struct{}, mostLanes)
	return d, nil
}

//go:generate sh cuda/ptx health.cu
//go:embed health.ptx
var healthPTX string

var squareEach = NewModule(healthPTX).Kernel("squareEach")

// checkHealth squares three numbers, which takes free memory, a working compiler and working copies.
func (d *device) checkHealth() error {
	return d.run(func(q *Queue) error {
		numbers := []float64{1, 5, 12}
		buffer := q.Upload(numbers)
		q.Launch(squareEach, Grid{Blocks: 1, Threads: len(numbers)}, buffer)
		if err := q.Download(numbers, buffer); err != nil {
			return err
		}
		if !slices.Equal(numbers, []float64{1, 25, 144}) {
			return fmt.Errorf("%s gives a wrong answer to a test", d.name)
		}
		return nil
	})
}

// run calls do on a free lane, and waits for all that it has queued.
func (d *device) run(do func(*Queue) error) error {
	l := d.lanes.take()
	defer d.lanes.give(l)
	if err := d.failure(); err != nil {
		return err
	}
	q := &Queue{device: d, lane: l}
	var own error
	q.check(d.context.Bind(func() error {
		succeeded := false
		defer func() { q.finish(succeeded) }() // also after a panic, so that no kernel outlives its buffers
		q.check(l.open(d.context))
		if q.err == nil {
			own = do(q)
			succeeded = own == nil
		}
		return nil
	}))
	queued := q.err
	q.err = errEnded
	if errors.Is(own, queued) {
		return own
	}
	return cmp.Or(queued, own)
}

// blame classifies an error of the driver. Most may have spoilt the context, and so end the use of the device.
func (d *device) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, driver.ErrNoMemory):
		return deviceError{fmt.Errorf("%s: %w", d.name, err)}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lost == nil {
		d.lost = deviceError{fmt.Errorf("%s was lost: %w", d.name, err)}
	}
	return d.lost
}

func (d *device) failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lost
}

func (d *device) leave() {
	devicesMu.Lock()
	defer devicesMu.Unlock()
	d.sessions--
	if d.sessions == 0 {
		d.idle()
	}
}

// idle frees all memory. The context and its modules stay, unless the device was lost.
func (d *device) idle() {
	_ = d.context.Bind(func() error { // A lost device refuses, and its memory goes with its context.
		d.lanes.close(d.context)
		return nil
	})
	d.memory.close()
	if d.failure() != nil {
		d.context.Release()
	}
}
