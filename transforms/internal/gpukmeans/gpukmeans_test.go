package gpukmeans

import (
	"fmt"
	"math/rand/v2"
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

func TestMain(m *testing.M) { fakecuda.Main(m) }

// open returns a device, and checks at the end of the test that closing it has freed everything.
func open(t testing.TB, c gpu.Choice) *Device {
	t.Helper()
	d, err := Open(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.Close()
		if !fakecuda.Off() && fakecuda.Read(t).Held != 0 {
			t.Errorf("the driver is left with %+v", fakecuda.Read(t))
		}
	})
	return d
}

func set[T any](t testing.TB, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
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

// searching returns the default options in place of a race's.
func searching(race lloyd.Options) lloyd.Options {
	return lloyd.Options{Features: race.Features, K: race.K, MaxRounds: 300, Tolerance: 1e-4}
}

func TestConformance(t *testing.T) { devicetest.Run(t, open(t, gpu.CUDA)) }

func TestConformanceCasesReachEveryScreen(t *testing.T) {
	unreached := map[screen]bool{}
	for dims := 1; dims <= 1024; dims++ {
		unreached[screenFor(dims, false)] = true
	}
	for _, c := range devicetest.Cases() {
		delete(unreached, screenFor(c.Dims, false))
	}
	if len(unreached) > 0 {
		t.Errorf("no case is for %v", unreached)
	}
}

func TestStreaming(t *testing.T) {
	set(t, &mostRows, 700)
	d := open(t, gpu.CUDA)
	for _, dims := range []int{3, 5, 12} {
		devicetest.Case{Rows: 2000, Dims: dims, K: 20, Value: devicetest.Blobs, Weighted: dims != 3}.Check(t, d, 1)
	}
}

func TestSearchGivesTheCPUsModel(t *testing.T) {
	d := open(t, gpu.CUDA)
	for _, dims := range []int{3, 10} {
		points, o := devicetest.Race(600, dims, 4)
		o = searching(o)
		o.Restarts = 3
		sameFit(t, d, points, o)
	}
}

func TestFloat16GivesWayWhereItCannotTellCentroidsApart(t *testing.T) {
	tight := func(rng *rand.Rand, row, _ int) float64 { return float64(row%2*1000) + rng.NormFloat64() }
	for want, value := range map[bool]devicetest.Value{true: tight, false: devicetest.Blobs} {
		t.Run(fmt.Sprint(want), func(t *testing.T) {
			d := open(t, gpu.CUDA)
			devicetest.Case{Rows: 1000, Dims: 12, K: 20, Value: value}.Check(t, d, 1)
			if gaveWay := d.blurred.Load() != nil; gaveWay != want {
				t.Errorf("giving way is %v", gaveWay)
			}
		})
	}
}

func TestAFitUploadsEachValueOnceAndAsFloat32IfItCan(t *testing.T) {
	const rows, dims = 20_000, 3
	d := open(t, gpu.CUDA)
	points, o := devicetest.Race(rows, dims, 2)
	o.MaxRounds = 5
	sameFit(t, d, points, o)
	for _, valueBytes := range []int{4, 8} {
		before := fakecuda.Read(t)
		sameFit(t, d, points, o)
		after, size := fakecuda.Read(t), rows*dims*valueBytes
		if uploaded := after.Uploaded - before.Uploaded; uploaded < size || uploaded > size*11/10 {
			t.Errorf("%d bytes are uploaded for %d", uploaded, size)
		}
		if after.Allocations != before.Allocations || after.Modules != before.Modules {
			t.Errorf("another fit takes the driver from %+v to %+v", before, after)
		}
		points[0].Columns[2][rows-1] = 0.1
	}
}

func TestRecurringBlocksStayOnTheGPU(t *testing.T) {
	d := open(t, gpu.CUDA)
	points, _ := devicetest.Race(5000, 3, 1)
	largest := func() (float64, bool) {
		before := fakecuda.Read(t)
		r := d.Recurring().Load(points)
		defer r.Close()
		found, err := r.Largest()
		if err != nil {
			t.Fatal(err)
		}
		return found[1], fakecuda.Read(t).Uploaded > before.Uploaded
	}
	first, _ := largest()
	if again, uploaded := largest(); again != first || uploaded {
		t.Errorf("the same block gives %v after %v, and uploading is %v", again, first, uploaded)
	}
	points[0].Columns[1][77] = -50
	if changed, uploaded := largest(); changed != 50 || !uploaded {
		t.Errorf("a changed block gives %v, and uploading is %v", changed, uploaded)
	}
}

func TestLackOfMemoryShrinksTheBatch(t *testing.T) {
	c := devicetest.Case{Rows: 4000, Dims: 5, K: 10, Value: devicetest.Blobs, Weighted: true}
	t.Setenv("FAKE_CUDA_MEMORY", "160000")
	for _, claimed := range []string{"0", "1000000000"} {
		t.Run(claimed, func(t *testing.T) {
			t.Setenv("FAKE_CUDA_CLAIMED", claimed)
			before := fakecuda.Read(t)
			c.Check(t, open(t, gpu.CUDA), 1)
			if after := fakecuda.Read(t); after.Uploaded-before.Uploaded < 9*c.Rows*c.Dims*8 || claimed != "0" && after.Refusals == before.Refusals {
				t.Errorf("the driver went from %+v to %+v", before, after)
			}
		})
	}
}

func TestALossAtAnyLaunchFailsCUDAAndNotAuto(t *testing.T) {
	set(t, &timeOfTrip, 0)
	points, o := devicetest.Race(1000, 9, 4)
	o.MaxRounds = 3
	loseAfter := func(t *testing.T, launches int) {
		t.Setenv("FAKE_CUDA_LOSE_AT", fmt.Sprint(fakecuda.Read(t).Launches+launches))
	}
	for launch := 1; launch <= 10; launch++ {
		t.Run(fmt.Sprint("cuda/", launch), func(t *testing.T) {
			d := open(t, gpu.CUDA)
			loseAfter(t, launch)
			if _, err := lloyd.InMemory(t.Context(), d, points, o); err == nil || !strings.Contains(err.Error(), "cuda:0 (fake GPU) was lost") {
				t.Fatalf("got %v", err)
			}
			d.Close()
			sameFit(t, open(t, gpu.CUDA), points, o)
		})
		t.Run(fmt.Sprint("auto/", launch), func(t *testing.T) {
			d := open(t, gpu.Auto)
			loseAfter(t, launch)
			sameFit(t, d, points, o)
			if usage := d.Usage(); !strings.Contains(usage.Note(), "cuda:0 (fake GPU) was lost") {
				t.Errorf("got %+v", usage)
			}
		})
	}
}

func TestAutoMovesOnlyPointsThatRepayTheTrip(t *testing.T) {
	open(t, gpu.CUDA) // The GPU has started.
	points, o := devicetest.Race(1000, 3, 10)
	for want, trip := range map[string]time.Duration{"cpu": time.Second, "cuda": 0} {
		set(t, &timeOfTrip, trip)
		d, err := Open(gpu.Auto)
		if err != nil {
			t.Fatal(err)
		}
		sameFit(t, d, points, o)
		d.Close()
		if usage := d.Usage(); !strings.HasSuffix(usage.Device(), want) {
			t.Errorf("got %+v, want %s", usage, want)
		}
	}
}
