package gpu

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/cpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
)

// Under Auto, work is counted in multiplications. A call goes to the GPU if it is worth the trip, and once the process
// has spent on such calls about what starting the GPU costs. The figures are estimates: 50 per nanosecond and core,
// a millisecond, and half a second.
var (
	worthTheTrip  = int64(cores.Count()) * 50e6
	worthTheStart = int64(cores.Count()) * 25e9
	spentOnCPU    atomic.Int64
)

const tooSmall = "the work was too small to repay starting a GPU"

// A Session is a DoFn's hold on the chosen device. It may be used concurrently.
type Session struct {
	kind  Choice
	index int

	mu      sync.Mutex
	gpu     Device
	givenUp bool // on the GPU
	usage   Usage
}

// Open returns the chosen device. With CUDA, it fails unless the GPU is there and works.
func Open(c Choice) (*Session, error) {
	kind, index, err := c.parse()
	s := &Session{kind: kind, index: index}
	switch {
	case err != nil:
		return nil, err
	case s.kind == CUDA && backend == nil:
		return nil, fmt.Errorf("%w: use auto or cpu, or build with CUDA as docs/gpu.md describes", errNotBuilt)
	case s.kind == CPU:
		s.givenUp = true
	case s.kind == CUDA:
		if s.gpu, err = backend.Open(s.index); err != nil {
			return nil, fmt.Errorf("cannot use CUDA: %w; --device auto or cpu runs without it", err)
		}
	case backend == nil:
		s.giveUp(errNotBuilt)
	default:
		if err := backend.Probe(); err != nil {
			s.giveUp(err)
		}
	}
	return s, nil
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

// Close lets go of the GPU. It does nothing to a nil session, such as a DoFn whose set-up failed is left with.
func (s *Session) Close() {
	if s != nil && s.gpu != nil {
		s.gpu.Close()
		s.gpu = nil
	}
}

// place returns the GPU if a call should go there, and otherwise nil.
func (s *Session) place(work int64, loaded bool) Device {
	s.mu.Lock()
	defer s.mu.Unlock()
	repays := func() bool { return work >= worthTheTrip && spentOnCPU.Add(work) >= worthTheStart }
	wanted := !s.givenUp && (s.kind == CUDA || loaded || repays())
	if wanted && s.gpu == nil {
		var err error
		if s.gpu, err = backend.Open(s.index); err != nil {
			s.giveUp(err)
		}
	}
	switch {
	case wanted && s.gpu != nil:
		if !s.usage.GPU {
			s.usage.Add(Usage{GPU: true, Notes: []string{s.gpu.Name()}})
		}
		return s.gpu
	case !s.givenUp && !s.usage.CPU:
		s.usage.Add(Usage{Notes: []string{tooSmall}})
	}
	s.usage.CPU = true
	return nil
}

// Load is what package kmeans calls. The points go to a device when it is known how much work they are.
func (s *Session) Load(points lloyd.Points, space *lloyd.Space) (lloyd.Resident, error) {
	return &mover{session: s, points: points, space: space, rows: int64(points.Len())}, nil
}

// A mover takes points to whichever device the next call should run on.
type mover struct {
	session *Session
	points  lloyd.Points
	space   *lloyd.Space
	rows    int64

	resident lloyd.Resident
	onGPU    bool
	calls    int
}

func (m *mover) Round(centroids []float64) (sums *lloyd.Sums, err error) {
	err = m.call(centroids, func() (err error) {
		sums, err = m.resident.Round(centroids)
		return err
	})
	return sums, err
}

func (m *mover) Nearest(centroids []float64, clusters []int32, squares []float64) error {
	return m.call(centroids, func() error { return m.resident.Nearest(centroids, clusters, squares) })
}

func (m *mover) call(centroids []float64, do func() error) error {
	const perPoint, perUploadedValue = 30, 50
	s, work := m.session, m.rows*int64(len(centroids)+perPoint)
	if m.calls++; m.calls == 1 { // which may be the only one
		work -= m.rows * int64(m.space.Dims()*perUploadedValue*cores.Count())
	}
	if gpu := s.place(work, m.onGPU); gpu != nil {
		err := m.run(gpu, true, do)
		if err == nil || s.kind == CUDA {
			return err
		}
		s.mu.Lock()
		s.giveUp(fmt.Errorf("the GPU failed, and the CPU took over: %w", err))
		s.usage.CPU = true
		s.mu.Unlock()
	}
	return m.run(cpu.Device{}, false, do)
}

func (m *mover) run(device lloyd.Device, isGPU bool, do func() error) error {
	if m.resident == nil || m.onGPU != isGPU {
		m.Close()
		resident, err := device.Load(m.points, m.space)
		if err != nil {
			return err
		}
		m.resident, m.onGPU = resident, isGPU
	}
	return do()
}

func (m *mover) Close() {
	if m.resident != nil {
		m.resident.Close()
		m.resident, m.onGPU = nil, false
	}
}
