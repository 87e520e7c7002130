//go:build cuda

package cuda

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"gorgonia.org/cu"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
)

//go:embed kernels/kmeans.ptx
var ptx string

func init() { gpu.Register(&backend{devices: map[int]*device{}}) }

// A backend keeps a context and a module for each GPU that the process has used.
type backend struct {
	mu      sync.Mutex
	devices map[int]*device
}

func (*backend) Probe() error { return loadDriver() }

func (b *backend) Open(index int) (gpu.Device, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d := b.devices[index]
	if d == nil || d.failure() != nil && d.users == 0 {
		d = &device{backend: b, lanes: make(chan *lane, lanes)}
		for range lanes {
			d.lanes <- nil
		}
		if err := d.start(index); err != nil {
			d.retire()
			return nil, err
		}
		b.devices[index] = d
	}
	if d.users == 0 {
		if err := d.checkHealth(); err != nil {
			d.idle()
			return nil, fmt.Errorf("%s: %w", d.name, err)
		}
	}
	if err := d.failure(); err != nil {
		return nil, err
	}
	d.users++
	return d, nil
}

// lanes is how many calls a GPU serves at once.
const lanes = 4

type device struct {
	backend    *backend
	users      int // guarded by the backend
	name       string
	processors int

	handle   cu.Device
	retained bool
	context  cu.CUContext
	kernels  struct{ scale, screenFew, screenMany, settle, tally, measure cu.Function }

	lanes  chan *lane // nil for one that has not been needed
	memory pool

	mu   sync.Mutex
	lost error
}

func (d *device) Name() string { return d.name }

func (d *device) start(index int) error {
	if err := startDriver(); err != nil {
		return err
	}
	count, err := cu.NumDevices()
	switch {
	case err == nil && count == 0:
		return errNoDevice
	case err == nil && index >= count:
		return fmt.Errorf("there is no GPU %d: the last is cuda:%d", index, count-1)
	case err == nil:
		d.handle, err = cu.GetDevice(index)
	}
	if err != nil {
		return fmt.Errorf("finding GPU %d: %w", index, err)
	}
	model, nameErr := d.handle.Name()
	facts, err := d.handle.Attributes(cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor, cu.MultiprocessorCount)
	if d.name = fmt.Sprintf("cuda:%d (%s)", index, model); cmp.Or(nameErr, err) != nil {
		return fmt.Errorf("%s does not answer: %w", d.name, cmp.Or(nameErr, err))
	}
	if d.processors = facts[2]; slices.Compare(facts[:2], []int{7, 5}) < 0 {
		return fmt.Errorf("%s has compute capability %d.%d, and 7.5 is needed", d.name, facts[0], facts[1])
	}
	if d.context, err = d.handle.RetainPrimaryCtx(); err != nil {
		return fmt.Errorf("%s gives no context: %w", d.name, err)
	}
	d.retained = true
	if err = d.current(d.loadKernels); err != nil {
		return fmt.Errorf("%s does not load the kernels, which need driver 535 or later: %w", d.name, err)
	}
	return nil
}

func (d *device) loadKernels() error {
	module, err := cu.LoadData(ptx) // which goes with the context
	k := &d.kernels
	for name, fn := range map[string]*cu.Function{
		"scale": &k.scale, "screenFew": &k.screenFew, "screenMany": &k.screenMany, "settle": &k.settle, "tally": &k.tally, "measure": &k.measure,
	} {
		if err == nil {
			*fn, err = module.Function(name)
		}
	}
	return err
}

// checkHealth clusters three points, which takes free memory and working kernels.
func (d *device) checkHealth() error {
	space := &lloyd.Space{Factor: []float64{1}, Grid: []float64{1}, Origin: []float64{0}, Zoom: 1}
	r, _ := d.Load(lloyd.Points{{Columns: [][]float64{{1, 5, 12}}}}, space) // which cannot fail
	defer r.Close()
	sums, err := r.Round([]float64{0, 10})
	if err == nil && !slices.Equal(space.Means(sums, []float64{0, 0}), []float64{3, 12}) {
		return errors.New("it gives a wrong answer to a test")
	}
	return err
}

// current runs do on a thread that has the device's context.
func (d *device) current(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(d.context); err != nil {
		return err
	}
	return do()
}

// use runs do on a free lane. Any error but a lack of memory may have spoilt the context, and ends the use of the device.
func (d *device) use(do func(*lane) error) error {
	l := <-d.lanes
	defer func() { d.lanes <- l }()
	if err := d.failure(); err != nil {
		return err
	}
	err := d.current(func() (err error) {
		if l == nil {
			if l, err = newLane(); err != nil {
				return err
			}
		}
		return cmp.Or(do(l), l.finish())
	})
	if errors.Is(err, cu.OutOfMemory) {
		return fmt.Errorf("too little memory is free for the smallest batch: %w", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil && d.lost == nil {
		d.lost = fmt.Errorf("%s was lost: %w", d.name, err)
	}
	return d.lost
}

func (d *device) failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lost
}

// Close frees all memory once the last user has gone. The context and module stay, unless the device was lost.
func (d *device) Close() {
	d.backend.mu.Lock()
	defer d.backend.mu.Unlock()
	if d.users--; d.users == 0 {
		d.idle()
	}
}

func (d *device) idle() {
	_ = d.current(func() error { // a lost device refuses, and its memory goes with its context
		for range lanes {
			(<-d.lanes).free()
			d.lanes <- nil
		}
		d.memory.trim()
		return nil
	})
	if d.failure() != nil {
		d.retire()
	}
}

func (d *device) retire() {
	if d.retained {
		d.retained = false
		_ = d.handle.ReleasePrimaryCtx() // nothing more can be done for it
	}
}
