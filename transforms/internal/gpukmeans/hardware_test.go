//go:build unix

package gpukmeans

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/lloyd/devicetest"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
)

// This file has what is too large for the fake GPU, and the benchmarks.

func needHardware(t testing.TB) {
	if !fakecuda.Off() {
		t.Skip("needs a real GPU, and FAKE_CUDA=off")
	}
}

type race struct{ rows, dims, k int }

func (r race) String() string { return fmt.Sprintf("%dx%d/k=%d", r.rows, r.dims, r.k) }

func (r race) work() (lloyd.Points, lloyd.Options) { return devicetest.Race(r.rows, r.dims, r.k) }

var (
	races = []race{{2e7, 3, 3}, {2e7, 3, 64}, {5e6, 16, 256}, {2e6, 128, 1024}, {1e8, 3, 3}}
	// otherShapes are for the kernels that the races leave out.
	otherShapes = []race{{2e7, 2, 16}, {1e7, 6, 100}, {3e6, 40, 50}, {3e5, 768, 300}}
)

func TestLargeFitsGiveTheCPUsBits(t *testing.T) {
	needHardware(t)
	for _, r := range append(races, otherShapes...) {
		t.Run(r.String(), func(t *testing.T) {
			points, o := r.work()
			sameFit(t, open(t, gpu.CUDA), points, o)
		})
	}
	for _, r := range []race{{3e6, 3, 8}, {1e6, 24, 100}} {
		t.Run(fmt.Sprint("a search in float64 that streams/", r), func(t *testing.T) {
			set(t, &mostRows, r.rows/3)
			_, points, _ := devicetest.Case{Rows: r.rows, Dims: r.dims, Value: devicetest.Blobs}.Points(rand.New(rand.NewPCG(1, 1)))
			sameFit(t, open(t, gpu.CUDA), points, searching(lloyd.Options{Features: make([]string, r.dims), K: r.k}))
		})
	}
}

// TestAwkwardPointsOnAFullGPU has enough points for blocks and warps to get in each other's way.
func TestAwkwardPointsOnAFullGPU(t *testing.T) {
	needHardware(t)
	d := open(t, gpu.CUDA)
	t.Run("cases", func(t *testing.T) {
		for _, c := range devicetest.Cases() {
			c.Rows = max(c.Rows, min(100_000, 1e7/c.Dims/c.K))
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				c.Check(t, d, 2)
			})
		}
	})
}

// timeFits times whole fits, after one that warms the device up.
func timeFits(b *testing.B, device lloyd.Device, points lloyd.Points, o lloyd.Options) *lloyd.Fit {
	fit, err := lloyd.InMemory(b.Context(), device, points, o)
	for err == nil && b.Loop() {
		fit, err = lloyd.InMemory(b.Context(), device, points, o)
	}
	if err != nil {
		b.Fatal(err)
	}
	return fit
}

// BenchmarkRounds times 20 rounds from the first k points, with the upload, the survey and the measuring of the result.
func BenchmarkRounds(b *testing.B) {
	needHardware(b)
	for _, r := range races {
		b.Run(r.String(), func(b *testing.B) {
			d := open(b, gpu.CUDA)
			points, o := r.work()
			fit := timeFits(b, d, points, o)
			reportCalls(b, d, points, fit)
		})
	}
}

// reportCalls times each of a fit's calls. The later rounds include the host's part, such as dividing the sums.
func reportCalls(b *testing.B, device lloyd.Device, points lloyd.Points, fit *lloyd.Fit) {
	r := device.Load(points)
	defer r.Close()
	r.SetSpace(&fit.Space)
	report := func(name string, calls int, call func() error) {
		start := time.Now()
		for range calls {
			if err := call(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(time.Since(start).Seconds()*1e3/float64(calls), name+"-ms")
	}
	centroids := fit.Options.Start
	round := func() error {
		sums, err := r.Round(centroids)
		if err == nil {
			centroids = fit.Space.Means(sums, centroids)
		}
		return err
	}
	report("upload", 1, func() error { return errorOf(r.Largest()) })
	report("moments", 1, func() error { return errorOf(r.Moments(fit.Space.Grid)) })
	report("first-round", 1, round)
	report("later-round", fit.Options.MaxRounds, round)
	report("inertia", 1, func() error { return errorOf(r.Inertia(centroids)) })
}

func errorOf[T any](_ T, err error) error { return err }

// BenchmarkCosts times plain and default fits on both devices. The estimates in costs.go follow from it.
func BenchmarkCosts(b *testing.B) {
	needHardware(b)
	for _, r := range []race{{5e4, 3, 3}, {1e6, 3, 3}, {1e5, 16, 64}, {2e7, 3, 3}, {2e7, 3, 64}, {4e6, 16, 256}, {5e5, 128, 256}, {5e6, 6, 100}, {1e6, 40, 50}} {
		points, plain := r.work()
		for _, o := range []lloyd.Options{plain, searching(plain)} {
			name := fmt.Sprintf("%s/search=%v", r, o.Start == nil)
			b.Run(name+"/cpu", func(b *testing.B) {
				fit := timeFits(b, cpu.Device{}, points, o)
				if o.Start != nil {
					reportCalls(b, cpu.Device{}, points, fit)
				}
			})
			b.Run(name+"/cuda", func(b *testing.B) { timeFits(b, open(b, gpu.CUDA), points, o) })
		}
	}
}

// BenchmarkStart times the first fit of a process, so it is to be run alone and once.
func BenchmarkStart(b *testing.B) {
	needHardware(b)
	points, o := race{1000, 16, 8}.work()
	for b.Loop() {
		if _, err := lloyd.InMemory(b.Context(), open(b, gpu.CUDA), points, o); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkHost measures the processor time of a plain fit's calls with a GPU that takes no time.
func BenchmarkHost(b *testing.B) {
	fakecuda.Read(b) // This skips a real one.
	b.Setenv("FAKE_CUDA_MEMORY", fmt.Sprint(1<<32))
	d := open(b, gpu.CUDA)
	points, o := races[0].work()
	fit, err := lloyd.InMemory(b.Context(), cpu.Device{}, points, o)
	if err != nil {
		b.Fatal(err)
	}
	b.Setenv("FAKE_CUDA_IDLE", "1")
	start := processorTime(b)
	for b.Loop() {
		r := d.Load(points)
		r.SetSpace(&fit.Space)
		errs := []error{errorOf(r.Largest()), errorOf(r.Moments(fit.Space.Grid))}
		for round := range o.MaxRounds + 1 {
			o.Start[0] = float64(round)
			errs = append(errs, errorOf(r.Round(o.Start)))
		}
		if err := errors.Join(append(errs, errorOf(r.Inertia(o.Start)))...); err != nil {
			b.Fatal(err)
		}
		r.Close()
	}
	b.ReportMetric((processorTime(b)-start).Seconds()/float64(b.N), "cpu-s/op")
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
