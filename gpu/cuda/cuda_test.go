//go:build cuda

package cuda

import (
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/cpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/lloyd/devicetest"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
)

var hardware = flag.Bool("hardware", false, "use the machine's GPU, and not the fake driver")

func TestMain(m *testing.M) {
	if flag.Parse(); *hardware {
		m.Run()
	} else {
		fakecuda.Main(m)
	}
}

func needFake(t *testing.T) {
	if *hardware {
		t.Skip("needs the fake driver")
	}
}

// open returns a session, and checks at the end of the test that closing it has freed everything.
func open(t testing.TB) *gpu.Session {
	t.Helper()
	s, err := gpu.Open(gpu.CUDA)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.Close(); !*hardware && fakecuda.Read(t).Held != 0 {
			t.Errorf("the driver is left with %+v", fakecuda.Read(t))
		}
	})
	return s
}

func set[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

func TestConformance(t *testing.T) { devicetest.Run(t, open(t)) }

var middling = devicetest.Case{Rows: 9000, Dims: 5, K: 40, Value: devicetest.Blobs, Weighted: true}

func TestManyBatches(t *testing.T) {
	set(t, &pinnedBytes, 1<<14)
	t.Run("resident", func(t *testing.T) { middling.Check(t, open(t), 1) })
	t.Run("streaming", func(t *testing.T) {
		set(t, &mostResidentBytes, 200_000)
		middling.Check(t, open(t), 2)
	})
}

// sameFit fits on a device, and fails unless that gives the CPU's result to the last bit.
func sameFit(t *testing.T, device lloyd.Device, points lloyd.Points, o lloyd.Options) {
	t.Helper()
	got, err := lloyd.InMemory(t.Context(), device, points, o)
	want, cpuErr := lloyd.InMemory(t.Context(), cpu.Device{}, points, o)
	if err != nil || cpuErr != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("the fit differs from the CPU's (%v, %v)", err, cpuErr)
	}
}

func TestSearchGivesTheCPUsModel(t *testing.T) {
	points, o := devicetest.Race(1500, 3, 6)
	o.Start, o.Unscaled, o.Restarts = nil, false, 3
	sameFit(t, open(t), points, o)
}

func TestPointsStayAndBuffersAreReused(t *testing.T) {
	needFake(t)
	s := open(t)
	points, o := devicetest.Race(20_000, 3, 4)
	sameFit(t, s, points, o)
	first := fakecuda.Read(t)
	sameFit(t, s, points, o)
	sameFit(t, open2(t), points, o)
	second, size := fakecuda.Read(t), 2*8*3*points.Len()
	if uploaded := second.Uploaded - first.Uploaded; uploaded < size || uploaded > size*5/4 || second.Launches-first.Launches < 2*3*o.MaxRounds ||
		second.Allocations != first.Allocations || second.Contexts != first.Contexts || second.Modules != first.Modules {
		t.Errorf("two more fits take the driver from %+v to %+v", first, second)
	}
}

// open2 opens a second session beside a first, which is the one to leave last.
func open2(t *testing.T) *gpu.Session {
	s, err := gpu.Open(gpu.CUDA)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestLackOfMemoryShrinksTheBatch(t *testing.T) {
	needFake(t)
	t.Setenv("FAKE_CUDA_MEMORY", "260000")
	for _, claimed := range []string{"0", "1000000000"} {
		t.Run(claimed, func(t *testing.T) {
			t.Setenv("FAKE_CUDA_CLAIMED", claimed)
			s, before := open(t), fakecuda.Read(t)
			middling.Check(t, s, 1)
			if after := fakecuda.Read(t); after.Uploaded-before.Uploaded < 9*middling.Rows*middling.Dims*8 || claimed != "0" && after.Refusals == before.Refusals {
				t.Errorf("the driver went from %+v to %+v", before, after)
			}
		})
	}
}

func TestFaultsAtSetUp(t *testing.T) {
	needFake(t)
	for want, fault := range map[string][2]string{
		"finds no GPU":      {"FAKE_CUDA_DEVICES=0", "cuda:3"},
		"there is no GPU 3": {"FAKE_CUDA_DEVICES=2", "cuda:3"},
		"too little memory": {"FAKE_CUDA_MEMORY=1000", "cuda"},
	} {
		t.Run(want, func(t *testing.T) {
			name, value, _ := strings.Cut(fault[0], "=")
			t.Setenv(name, value)
			if _, err := gpu.Open(gpu.Choice(fault[1])); err == nil || !strings.Contains(err.Error(), want) || fakecuda.Read(t).Held != 0 {
				t.Errorf("got %v, with %+v", err, fakecuda.Read(t))
			}
		})
	}
}

func TestLostDeviceFailsAndTheRetryWorks(t *testing.T) {
	needFake(t)
	points, o := devicetest.Race(3000, 3, 4)
	for _, launch := range []int{1, 2, 3, 4, 30} {
		t.Run(fmt.Sprint(launch), func(t *testing.T) {
			s := open(t)
			t.Setenv("FAKE_CUDA_LOSE_AT", fmt.Sprint(fakecuda.Read(t).Launches+launch))
			if _, err := lloyd.InMemory(t.Context(), s, points, o); err == nil || !strings.Contains(err.Error(), "cuda:0 (fake GPU) was lost") {
				t.Fatalf("got %v", err)
			}
			s.Close()
			sameFit(t, open(t), points, o)
		})
	}
}

// BenchmarkRounds times 20 rounds from the first k points, with the upload and the measuring of the result.
func BenchmarkRounds(b *testing.B) {
	if !*hardware {
		b.Skip("needs -hardware")
	}
	for _, shape := range [][3]int{{2e7, 3, 3}, {2e7, 3, 64}, {5e6, 16, 256}, {2e6, 128, 1024}, {1e8, 3, 3}} {
		b.Run(fmt.Sprintf("%dx%d/k=%d", shape[0], shape[1], shape[2]), func(b *testing.B) {
			s := open(b)
			points, o := devicetest.Race(shape[0], shape[1], shape[2])
			var fit *lloyd.Fit
			var err error
			for b.Loop() {
				if fit, err = lloyd.InMemory(b.Context(), s, points, o); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(fit.Result.Inertia, "inertia")
			first, later := timeRounds(b, s, points, fit)
			b.ReportMetric(first.Seconds()*1e3, "first-round-ms")
			b.ReportMetric(later.Seconds()*1e3, "later-round-ms")
			b.ReportMetric(float64(4*shape[0]*shape[1])/later.Seconds()/1e9, "float32-GB/s")
		})
	}
}

// timeRounds returns the time of the first round, which includes the upload, and the mean of the others.
func timeRounds(b *testing.B, device lloyd.Device, points lloyd.Points, fit *lloyd.Fit) (first, later time.Duration) {
	r, err := device.Load(points, &fit.Space)
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	centroids, start := fit.Options.Start, time.Now()
	for round := range fit.Options.MaxRounds + 1 {
		sums, err := r.Round(centroids)
		if err != nil {
			b.Fatal(err)
		}
		if centroids = fit.Space.Means(sums, centroids); round == 0 {
			first = time.Since(start)
		}
	}
	return first, (time.Since(start) - first) / time.Duration(fit.Options.MaxRounds)
}

// BenchmarkSmallFit times whole fits of 50,000 points into 3 clusters once the context exists.
func BenchmarkSmallFit(b *testing.B) {
	if !*hardware {
		b.Skip("needs -hardware")
	}
	points, plain := devicetest.Race(50_000, 3, 3)
	search := lloyd.Options{Features: plain.Features, K: 3, MaxRounds: 300, Tolerance: 1e-4}
	for name, o := range map[string]lloyd.Options{"plain": plain, "search": search} {
		b.Run(name, func(b *testing.B) {
			s := open(b)
			for b.Loop() {
				if _, err := lloyd.InMemory(b.Context(), s, points, o); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
