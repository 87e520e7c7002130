//go:build cuda

package gpu_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/gpu"
	_ "github.com/trackbeam/trackbeam/gpu/cuda"
	"github.com/trackbeam/trackbeam/internal/cpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/lloyd/devicetest"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
)

func TestMain(m *testing.M) { fakecuda.Main(m) }

func TestAutoGivesTheCPUsResultWhateverHappens(t *testing.T) {
	points, o := devicetest.Race(3000, 3, 10)
	want, err := lloyd.InMemory(t.Context(), cpu.Device{}, points, o)
	if err != nil {
		t.Fatal(err)
	}
	const round = 3000 * 60
	for _, c := range []struct {
		note, device string
		startAfter   int64
		fault        string
		loseAt       int
	}{
		{"too small", "cpu", 1e9, "", 0},
		{"finds no GPU", "cpu", round, "FAKE_CUDA_DEVICES=0", 0},
		{"too little memory", "cpu", round, "FAKE_CUDA_MEMORY=1000", 0},
		{"cuda:0 (fake GPU)", "cpu+cuda", 5 * round, "", 0},
		{"the CPU took over: cuda:0 (fake GPU) was lost", "cpu+cuda", round, "", 25},
	} {
		t.Run(c.note, func(t *testing.T) {
			gpu.StartAfter(t, c.startAfter)
			before := fakecuda.Read(t)
			if name, value, ok := strings.Cut(c.fault, "="); ok {
				t.Setenv(name, value)
			}
			t.Setenv("FAKE_CUDA_LOSE_AT", fmt.Sprint(before.Launches+c.loseAt))
			s, err := gpu.Open(gpu.Auto)
			if err != nil {
				t.Fatal(err)
			}
			got, err := lloyd.InMemory(t.Context(), s, points, o)
			s.Close()
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("the fit differs from the CPU's (%v)", err)
			}
			after, usage := fakecuda.Read(t), s.Usage()
			if usage.Device() != c.device || !strings.Contains(usage.Note(), c.note) || after.Held != 0 || usage.GPU != (after.Launches > before.Launches) {
				t.Errorf("got %+v, and the driver went from %+v to %+v", usage, before, after)
			}
		})
	}
}
