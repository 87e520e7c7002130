package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trackbeam/trackbeam/internal/driver"
)

// timeToStart is about what the driver, a context and the first kernels take.
var timeToStart = time.Second

// forgone is the time that a GPU would have saved this process so far.
var forgone atomic.Int64

const tooSmall = "the work was too small to repay starting a GPU"

var errNotBuilt = errors.New("this build has no CUDA device")

// A Session is a DoFn's hold on the chosen device. It may be used concurrently.
type Session struct {
	kind  Choice
	index int

	open   sync.RWMutex // Runs share it, and Close waits for them.
	closed bool

	mu      sync.Mutex
	gpu     *device
	givenUp bool // on the GPU
	usage   Usage
}

// Open returns the chosen device. With CUDA, it fails unless the GPU is there and works.
func Open(c Choice) (*Session, error) {
	kind, index, err := c.parse()
	if err != nil {
		return nil, err
	}
	s := &Session{kind: kind, index: index}
	switch {
	case kind == CPU:
		s.givenUp = true
	case kind == CUDA && driver.Registered == nil:
		return nil, fmt.Errorf("%w: use auto or cpu, or build with CUDA as docs/gpu.md describes", errNotBuilt)
	case kind == CUDA:
		s.gpu, err = openDevice(index)
		if err != nil {
			return nil, fmt.Errorf("cannot use CUDA: %w; --device auto or cpu runs without it", err)
		}
	case driver.Registered == nil:
		s.giveUp(errNotBuilt)
	default:
		if err := driver.Registered.Probe(); err != nil {
			s.giveUp(err)
		}
	}
	return s, nil
}

// Work is one thing to do, written for each device.
type Work struct {
	// OnGPU may be cut short by the loss of the GPU, and then be followed by OnCPU. Neither may call Run or Close.
	OnGPU func(*Queue) error
	OnCPU func() error
	// Saving, if set, is about how much sooner the GPU would finish. Auto leaves work that saves less than nothing to
	// the CPU, and starts the GPU only when the savings in a process add up to what that takes.
	Saving time.Duration
}

// Run does work on the session's device, and returns when it is done.
//
// If the GPU is lost, has too little memory or does not load a module, Auto turns to the CPU for good and notes why in
// its Usage, while CUDA returns the error. Any other error is the work's own, and is returned.
func (s *Session) Run(w Work) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.closed {
		return errors.New("gpu: a Session was used after its Close")
	}
	if w.OnCPU == nil {
		w.OnCPU = func() error {
			return fmt.Errorf("gpu: the Work has no OnCPU, and is not to run on a GPU: %s", cmp.Or(s.Usage().Note(), "the choice is cpu"))
		}
	}
	gpu := s.place(w.Saving)
	if gpu == nil {
		return w.OnCPU()
	}
	err := gpu.run(w.OnGPU)
	if _, ofDevice := errors.AsType[deviceError](err); s.kind == CUDA || !ofDevice {
		return err
	}
	s.mu.Lock()
	s.giveUp(fmt.Errorf("the GPU failed, and the CPU took over: %w", err))
	s.usage.CPU = true
	s.mu.Unlock()
	return w.OnCPU()
}

// place returns the GPU if work should go there, and otherwise nil.
func (s *Session) place(saving time.Duration) *device {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := !s.givenUp && (s.kind == CUDA || repays(saving))
	if wanted && s.gpu == nil {
		var err error
		s.gpu, err = openDevice(s.index)
		if err != nil {
			s.giveUp(err)
		}
	}
	switch {
	case wanted && s.gpu != nil:
		if !s.usage.GPU {
			s.usage.Add(Usage{GPU: true, Notes: []string{s.gpu.name}})
		}
		return s.gpu
	case !s.givenUp && !s.usage.CPU:
		s.usage.Add(Usage{Notes: []string{tooSmall}})
	}
	s.usage.CPU = true
	return nil
}

func repays(saving time.Duration) bool {
	if saving <= 0 {
		return saving == 0
	}
	return time.Duration(forgone.Add(int64(saving))) >= timeToStart || started.Load()
}

func (s *Session) giveUp(cause error) {
	if !s.givenUp {
		s.givenUp = true
		s.usage.Add(Usage{Notes: []string{cause.Error()}})
	}
}

// Usage returns what the session has used so far.
func (s *Session) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

// Close waits for any runs, and lets go of the GPU. When the last session in a process does, all buffers are
// freed. It does nothing to a nil session, such as a DoFn whose set-up failed is left with.
func (s *Session) Close() {
	if s == nil {
		return
	}
	s.open.Lock()
	defer s.open.Unlock()
	s.closed = true
	if s.gpu != nil {
		s.gpu.leave()
		s.gpu = nil
	}
}
