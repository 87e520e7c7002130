package gpu_test

import (
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
)

func TestMain(m *testing.M) { fakecuda.Main(m) }

//go:generate sh cuda/ptx testdata/test.cu
//go:embed testdata/test.ptx
var ptx string

var (
	module = gpu.NewModule(ptx)
	scale  = module.Kernel("scale")
)

// open returns a session, and checks at the end of the test that closing it has freed everything.
func open(t *testing.T, c gpu.Choice) *gpu.Session {
	t.Helper()
	s, err := gpu.Open(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		if !fakecuda.Off() && fakecuda.Read(t).Held != 0 {
			t.Errorf("the driver is left with %+v", fakecuda.Read(t))
		}
	})
	return s
}

func onGPU(t *testing.T, s *gpu.Session, do func(q *gpu.Queue) error) {
	t.Helper()
	if err := s.Run(gpu.Work{OnGPU: do}); err != nil {
		t.Error(err)
	}
}

// double runs work that doubles so many numbers, checks them, and returns where it ended.
func double(t *testing.T, s *gpu.Session, n int, saving time.Duration) (where string, err error) {
	t.Helper()
	numbers, want, got := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range numbers {
		numbers[i], want[i] = float64(i), float64(2*i)
	}
	err = s.Run(gpu.Work{
		Saving: saving,
		OnGPU: func(q *gpu.Queue) error {
			where = "gpu"
			buffer := q.Upload(numbers)
			q.Launch(scale, gpu.ThreadEach(n), buffer, n, float32(-2), 0.0, -1)
			return q.Download(got, buffer)
		},
		OnCPU: func() error {
			where = "cpu"
			copy(got, want)
			return nil
		},
	})
	if err == nil && !slices.Equal(got, want) {
		t.Errorf("%d numbers come back wrong from the %s", n, where)
	}
	return where, err
}

func TestCopiesOfAnySizeArriveWhole(t *testing.T) {
	gpu.StageAtMost(t, 4096)
	s, rng := open(t, gpu.CUDA), rand.New(rand.NewPCG(1, 1))
	for range 30 {
		onGPU(t, s, func(q *gpu.Queue) error {
			var sent [][]uint16
			var buffers []gpu.Buffer
			for range 1 + rng.IntN(8) {
				values := make([]uint16, rng.IntN(1<<rng.IntN(14)))
				for i := range values {
					values[i] = uint16(rng.Uint32())
				}
				sent, buffers = append(sent, slices.Clone(values)), append(buffers, q.Upload(values))
				clear(values)
			}
			for i, want := range sent {
				got := make([]uint16, len(want))
				if err := q.Download(got, buffers[i]); err != nil || !slices.Equal(got, want) {
					return fmt.Errorf("%d values come back wrong: %w", len(want), err)
				}
			}
			return nil
		})
	}
}

func TestSessionsShareTheGPUAndItsBuffers(t *testing.T) {
	first := open(t, gpu.CUDA)
	var users sync.WaitGroup
	for user := range 9 {
		users.Go(func() {
			s, err := gpu.Open(gpu.CUDA)
			for n := 0; n < 20 && err == nil; n++ {
				_, err = double(t, s, 100*n+user, 0)
			}
			s.Close()
			if err != nil {
				t.Error(err)
			}
		})
	}
	users.Wait()
	_, _ = double(t, first, 5000, 0) // The next call reports any error.
	before := fakecuda.Read(t)
	_, err := double(t, first, 4000, 0)
	if after := fakecuda.Read(t); err != nil || after.Allocations != before.Allocations || after.Modules != before.Modules || after.Contexts != before.Contexts {
		t.Errorf("another batch takes the driver from %+v to %+v (%v)", before, after, err)
	}
}

func TestOneCallerTakesOneLane(t *testing.T) {
	const staging = 1 << 20
	gpu.StageAtMost(t, staging)
	s := open(t, gpu.CUDA)
	for range 10 {
		if _, err := double(t, s, 10, 0); err != nil {
			t.Fatal(err)
		}
	}
	if held := fakecuda.Read(t).Held; held/(2*staging) != 1 {
		t.Errorf("%d bytes are held", held)
	}
}

func TestMistakesAreErrorsThatNameThemAndSpareTheGPU(t *testing.T) {
	var stale gpu.Buffer
	var ended *gpu.Queue
	s, one := open(t, gpu.Auto), gpu.ThreadEach(1)
	onGPU(t, s, func(q *gpu.Queue) error {
		stale, ended = q.Alloc[float64](1), q
		return nil
	})
	for want, mistake := range map[string]func(q *gpu.Queue, b gpu.Buffer){
		"has none of that name":       func(q *gpu.Queue, _ gpu.Buffer) { q.Launch(module.Kernel("absent"), one) },
		"takes 5 arguments":           func(q *gpu.Queue, b gpu.Buffer) { q.Launch(scale, one, b, 1) },
		"argument 1, of type []":      func(q *gpu.Queue, _ gpu.Buffer) { q.Launch(scale, one, []float64{1}, 1, float32(1), 0.0, 1) },
		"argument 3, of type float64": func(q *gpu.Queue, b gpu.Buffer) { q.Launch(scale, one, b, 1, 1.0, 0.0, 1) },
		"argument 4, of type int":     func(q *gpu.Queue, b gpu.Buffer) { q.Launch(scale, one, b, 1, float32(1), 0, 1) },
		"argument 5, of type int64":   func(q *gpu.Queue, b gpu.Buffer) { q.Launch(scale, one, b, 1, float32(1), 0.0, int64(1)<<31) },
		"of 2000 threads": func(q *gpu.Queue, b gpu.Buffer) {
			q.Launch(scale, gpu.Grid{Blocks: 1, Threads: 2000}, b, 1, float32(1), 0.0, 1)
		},
		"is of an earlier Run":       func(q *gpu.Queue, _ gpu.Buffer) { q.Clear(stale) },
		"was never made":             func(q *gpu.Queue, _ gpu.Buffer) { q.Clear(gpu.Buffer{}) },
		"16 bytes are copied":        func(q *gpu.Queue, b gpu.Buffer) { q.Copy(b, []float64{1, 2}) },
		"float32 values are copied":  func(q *gpu.Queue, b gpu.Buffer) { _ = q.Download([]float32{1}, b) },
		"argument 5, of type uint64": func(q *gpu.Queue, b gpu.Buffer) { q.Launch(scale, one, b, uint32(1), float32(1), 0.0, uint64(1)<<32) },
		"of -1 values":               func(q *gpu.Queue, _ gpu.Buffer) { q.Alloc[byte](-1) },
	} {
		err := s.Run(gpu.Work{OnGPU: func(q *gpu.Queue) error {
			mistake(q, q.Alloc[float64](1))
			return nil
		}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := ended.Reserve(1); err == nil || !strings.Contains(err.Error(), "after its Run") {
		t.Errorf("got %v", err)
	}
	own := errors.New("own")
	if err := s.Run(gpu.Work{OnGPU: func(*gpu.Queue) error { return own }}); !errors.Is(err, own) {
		t.Errorf("got %v", err)
	}
	if where, err := double(t, s, 10, 0); where != "gpu" || err != nil {
		t.Errorf("afterwards, work runs on the %s (%v)", where, err)
	}
}

func TestReservedAndShelvedBuffersOutlastARun(t *testing.T) {
	s, want := open(t, gpu.CUDA), []int32{4, 5, 6}
	var kept gpu.Buffer
	check := func(q *gpu.Queue) error {
		q.Upload([]int32{7, 7, 7}) // This would take the memory if it were free.
		got := make([]int32, len(want))
		if err := q.Download(got, kept); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("got %v: %w", got, err)
		}
		return nil
	}
	onGPU(t, s, func(q *gpu.Queue) (err error) {
		kept, err = q.Reserve(12)
		q.Copy(kept, want)
		return err
	})
	onGPU(t, s, check)
	kept.Shelve("weights")
	onGPU(t, s, func(q *gpu.Queue) error {
		q.Upload([]int32{8, 8, 8})
		_, other := q.Unshelve("others")
		kept, _ = q.Unshelve("weights")
		if _, again := q.Unshelve("weights"); other || again {
			t.Error("a buffer is found that is not on the shelf")
		}
		q.Clear(kept.Slice(0, 0))
		kept.Free() // The Run still has it.
		return check(q)
	})
}

func TestTheShelfKeepsTheNewestThatWasWrittenWhole(t *testing.T) {
	s := open(t, gpu.CUDA)
	shelve := func(value byte, size int, then func(*gpu.Queue) error) (got []byte) {
		_ = s.Run(gpu.Work{OnGPU: func(q *gpu.Queue) error { // What matters is what it leaves.
			b, err := q.Reserve(size)
			err = errors.Join(err, then(q))
			q.Copy(b, slices.Repeat([]byte{value}, size))
			b.Shelve("table")
			return err
		}})
		onGPU(t, s, func(q *gpu.Queue) error {
			b, _ := q.Unshelve("table")
			defer b.Shelve("table")
			got = make([]byte, b.Size())
			return q.Download(got, b)
		})
		return got
	}
	nothing, giveUp := func(*gpu.Queue) error { return nil }, func(*gpu.Queue) error { return errors.New("own") }
	fail := func(q *gpu.Queue) error {
		q.Launch(scale, gpu.ThreadEach(1))
		return nil
	}
	got := [][]byte{shelve(1, 4, nothing), shelve(2, 4, nothing), shelve(3, 3, nothing), shelve(4, 4, fail), shelve(5, 4, giveUp)}
	if want := "[[1 1 1 1] [2 2 2 2] [3 3 3] [] []]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCloseWaitsForRunsAndRefusesLaterOnes(t *testing.T) {
	s := open(t, "")
	var closing sync.WaitGroup
	onGPU(t, s, func(q *gpu.Queue) error {
		b := q.Upload([]int32{5})
		closing.Go(s.Close)
		time.Sleep(10 * time.Millisecond) // This only makes it likelier that a Close which does not wait is caught.
		return q.Download([]int32{0}, b)
	})
	closing.Wait()
	if _, err := double(t, s, 1, 0); err == nil || !strings.Contains(err.Error(), "after its Close") {
		t.Errorf("got %v", err)
	}
	if err := open(t, gpu.CPU).Run(gpu.Work{}); err == nil || !strings.Contains(err.Error(), "no OnCPU") {
		t.Errorf("got %v", err)
	}
}

func TestTheFakeGPUCatchesAnOverrunIntoPooledMemory(t *testing.T) {
	fakecuda.Read(t) // This skips a real GPU.
	s := open(t, gpu.CUDA)
	if _, err := double(t, s, 256, 0); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if caught := fmt.Sprint(recover()); !strings.Contains(caught, "out of bounds") {
			t.Errorf("got %s", caught)
		}
	}()
	onGPU(t, s, func(q *gpu.Queue) error {
		q.Launch(scale, gpu.ThreadEach(200), q.Alloc[float64](200), 256, float32(1), 0.0, 1)
		return nil
	})
}

func TestTheShelfGivesWayAndReserveLeavesRoom(t *testing.T) {
	fakecuda.Read(t) // This skips a real GPU.
	t.Setenv("FAKE_CUDA_MEMORY", "100000")
	onGPU(t, open(t, gpu.CUDA), func(q *gpu.Queue) error {
		if _, err := q.Reserve(80_000); !errors.Is(err, gpu.ErrNoMemory) {
			t.Errorf("reserving most of the memory gives %v", err)
		}
		for label := range 5 {
			b, err := q.Reserve(30_000)
			if err != nil {
				return err
			}
			b.Shelve(label)
		}
		_, oldest := q.Unshelve(0)
		if _, newest := q.Unshelve(4); oldest || !newest {
			t.Errorf("the oldest is kept: %v, and the newest: %v", oldest, newest)
		}
		return nil
	})
}

func TestFaultsFailCUDAAndSendAutoToTheCPU(t *testing.T) {
	for note, fault := range map[string]func() (name, value string){
		"too little memory":          func() (string, string) { return "FAKE_CUDA_MEMORY", "1000" },
		"cuda:0 (fake GPU) was lost": func() (string, string) { return "FAKE_CUDA_LOSE_AT", fmt.Sprint(fakecuda.Read(t).Launches + 2) },
	} {
		for _, choice := range []gpu.Choice{gpu.CUDA, gpu.Auto} {
			t.Run(fmt.Sprint(choice, "/", note), func(t *testing.T) {
				fakecuda.Read(t) // This skips a real GPU.
				t.Setenv(fault())
				s := open(t, choice)
				for range 2 {
					where, err := double(t, s, 1000, 0)
					if choice == gpu.CUDA && (err == nil || !strings.Contains(err.Error(), note)) {
						t.Errorf("got %v", err)
					}
					if choice == gpu.Auto && (err != nil || where != "cpu" || !strings.Contains(s.Usage().Note(), note)) {
						t.Errorf("work ran on the %s, with %+v (%v)", where, s.Usage(), err)
					}
				}
				s.Close()
				if _, err := double(t, open(t, gpu.CUDA), 10, 0); err != nil {
					t.Errorf("a retry gives %v", err)
				}
			})
		}
	}
}

func TestAModuleThatDoesNotLoadSendsAutoToTheCPU(t *testing.T) {
	broken := gpu.NewModule(".entry broken() {").Kernel("broken")
	s, ranOnCPU := open(t, gpu.Auto), false
	err := s.Run(gpu.Work{
		OnGPU: func(q *gpu.Queue) error {
			q.Launch(broken, gpu.ThreadEach(1))
			return nil
		},
		OnCPU: func() error {
			ranOnCPU = true
			return nil
		},
	})
	if err != nil || !ranOnCPU || !strings.Contains(s.Usage().Note(), "does not load the module of kernel broken") {
		t.Errorf("got %v, with %+v", err, s.Usage())
	}
}

func TestFaultsAtSetUp(t *testing.T) {
	fakecuda.Read(t) // This skips a real GPU.
	for want, fault := range map[string][3]string{
		"finds no GPU":      {"FAKE_CUDA_DEVICES", "0", ":3"},
		"there is no GPU 3": {"FAKE_CUDA_DEVICES", "2", ":3"},
		"too little memory": {"FAKE_CUDA_MEMORY", "10", ""},
	} {
		t.Run(want, func(t *testing.T) {
			t.Setenv(fault[0], fault[1])
			if _, err := gpu.Open(gpu.CUDA + gpu.Choice(fault[2])); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			s := open(t, gpu.Auto+gpu.Choice(fault[2]))
			if where, err := double(t, s, 10, 0); err != nil || where != "cpu" || !strings.Contains(s.Usage().Note(), want) {
				t.Errorf("work ran on the %s, with %+v (%v)", where, s.Usage(), err)
			}
		})
	}
}

func TestAutoStartsTheGPUWhenTheSavingsRepayThat(t *testing.T) {
	start, s := gpu.AsIfNew(), open(t, gpu.Auto)
	var got []string
	for _, saving := range []time.Duration{start / 2, -start, start / 4, start / 4, -1, 1} {
		where, err := double(t, s, 10, saving)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, where)
	}
	if want := strings.Fields("cpu cpu cpu gpu cpu gpu"); !slices.Equal(got, want) || s.Usage().Device() != "cpu+cuda" {
		t.Errorf("work ran on %v, with %+v", got, s.Usage())
	}
}
