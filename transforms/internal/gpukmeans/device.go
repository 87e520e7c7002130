// Package gpukmeans is the K-Means device of a gpu.Session: the GPU where the session says so, and otherwise the CPU.
// It uses the GPU as any DoFn can, through package gpu alone.
package gpukmeans

import (
	"sync/atomic"
	"time"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cpu"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
)

// A Device may be used concurrently.
type Device struct {
	session *gpu.Session
	// blurred is the last space in which float16 left too many doubts, so that later batches need not find that out.
	blurred atomic.Pointer[lloyd.Space]
}

// Open is gpu.Open.
func Open(c gpu.Choice) (*Device, error) {
	session, err := gpu.Open(c)
	if err != nil {
		return nil, err
	}
	return &Device{session: session}, nil
}

// Usage returns where the work has run so far.
func (d *Device) Usage() gpu.Usage { return d.session.Usage() }

// Close lets go of the GPU. It does nothing to a nil device.
func (d *Device) Close() {
	if d != nil {
		d.session.Close()
	}
}

// Load leaves it to each call where the points go.
func (d *Device) Load(points lloyd.Points) lloyd.Resident { return d.load(points) }

func (d *Device) load(points lloyd.Points) *mover {
	return &mover{device: d, points: points, shape: shape{rows: points.Len(), dims: len(points[0].Columns)}}
}

// Recurring returns the device for blocks that come again in later passes. The GPU keeps those while it has room.
func (d *Device) Recurring() lloyd.Device { return recurring{d} }

type recurring struct{ *Device }

func (r recurring) Load(points lloyd.Points) lloyd.Resident {
	m := r.load(points)
	m.recurring = true
	return m
}

// A mover takes points to whichever device the next call runs on. They are on one at a time.
type mover struct {
	device    *Device
	points    lloyd.Points
	shape     shape
	space     *lloyd.Space
	recurring bool

	onCPU   lloyd.Resident
	onGPU   *resident
	forgone time.Duration // what the calls so far would have saved on the GPU, but for the upload
}

func (m *mover) SetSpace(space *lloyd.Space) {
	m.space = space
	if m.onCPU != nil {
		m.onCPU.SetSpace(space)
	}
	if m.onGPU != nil {
		m.onGPU.SetSpace(space)
	}
}

func (m *mover) Largest() ([]float64, error) {
	return m.call(m.shape.timeToScan(), lloyd.Resident.Largest)
}

func (m *mover) Moments(grid []float64) ([]exact.Moments, error) {
	return m.call(m.shape.timeToScan(), func(r lloyd.Resident) ([]exact.Moments, error) { return r.Moments(grid) })
}

func (m *mover) Round(centroids []float64) (*lloyd.Sums, error) {
	return m.call(m.shape.timeToAssign(centroids), func(r lloyd.Resident) (*lloyd.Sums, error) { return r.Round(centroids) })
}

func (m *mover) Inertia(centroids []float64) (*exact.Sum, error) {
	return m.call(m.shape.timeToScan(), func(r lloyd.Resident) (*exact.Sum, error) { return r.Inertia(centroids) })
}

func (m *mover) Nearest(centroids []float64, clusters []int32, squares []float64) error {
	_, err := m.call(m.shape.timeToAssign(centroids), func(r lloyd.Resident) (struct{}, error) {
		return struct{}{}, r.Nearest(centroids, clusters, squares)
	})
	return err
}

// call runs do, which takes about the given time on the CPU, on the device that the session chooses.
func (m *mover) call[T any](onCPU time.Duration, do func(lloyd.Resident) (T, error)) (result T, err error) {
	err = m.device.session.Run(gpu.Work{
		Saving: m.saving(onCPU),
		OnGPU: func(q *gpu.Queue) (err error) {
			if m.onGPU == nil {
				m.Close()
				m.onGPU = &resident{device: m.device, points: m.points, shape: m.shape, space: m.space, recurring: m.recurring}
			}
			m.onGPU.q = q
			result, err = do(m.onGPU)
			return err
		},
		OnCPU: func() (err error) {
			if m.onCPU == nil {
				m.Close()
				m.onCPU = cpu.Device{}.Load(m.points)
				m.onCPU.SetSpace(m.space)
			}
			result, err = do(m.onCPU)
			return err
		},
	})
	if err != nil {
		m.Close() // A call that failed may have left the points half done.
	}
	return result, err
}

// saving keeps points on the CPU until they have cost there what it takes to move them, and then on the GPU for good.
func (m *mover) saving(onCPU time.Duration) time.Duration {
	const stay, goOn = -1, 0
	if m.onGPU != nil {
		return goOn
	}
	saving := onCPU - timeOfTrip
	m.forgone += saving
	if saving <= 0 || m.forgone < m.shape.timeToUpload() {
		return stay
	}
	return saving
}

func (m *mover) Close() {
	if m.onCPU != nil {
		m.onCPU.Close()
	}
	if m.onGPU != nil {
		m.onGPU.Close()
	}
	m.onCPU, m.onGPU = nil, nil
}
