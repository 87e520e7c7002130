package gpukmeans

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/lloyd/devicetest"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
)

// TestTheFakeGPUCatchesPlantedFaults spoils the committed PTX, to show that the other tests would notice.
func TestTheFakeGPUCatchesPlantedFaults(t *testing.T) {
	fakecuda.Read(t) // This skips a real GPU.
	type module struct {
		variable **gpu.Module
		ptx      string
	}
	points, single, half := module{&pointKernels, pointsPTX}, module{&singleKernels, singlePTX}, module{&halfKernels, halfPTX}
	kernels := []struct {
		module
		name string
		dims int
	}{
		{points, "largest", 3}, {points, "moments", 3}, {points, "inertia", 3}, {single, "assignThree", 3}, {single, "assignAny", 5},
		{half, "screen16", 9}, {half, "screen128", 70}, {half, "screenAny", 20}, {half, "place", 9},
	}
	faults := []struct{ name, pattern, replacement, want string }{
		{"no barrier", `bar\.sync\s+0;`, "", "race"},
		{"no barrier in a warp", `bar\.warp\.sync\s+-1;`, "", "race"},
		{"a barrier for half a warp", `bar\.warp\.sync\s+-1;`, "setp.lt.u32 %half, %laneid, 16; @%half $0", "race"},
		{"a plain store for an atomic", `(?:atom|red)\.shared\.\w+\.u64\s+(?:%rd\d+, )?(\[\S+\], \S+;)`, "st.shared.u64 $1", "race"},
		{"a load past the end", `(ld\.global\.nc\S+\s+[^\[]+\[%rd\d+)\]`, "$1+4194304]", "out of bounds"},
		{"a misaligned load", `(ld\.global\.nc\S+\s+[^\[]+\[%rd\d+)\]`, "$1+2]", "misaligned"},
	}
	for _, kernel := range kernels {
		start := strings.Index(kernel.ptx, ".entry "+kernel.name+"(")
		end := start + strings.Index(kernel.ptx[start:], "\n}\n")
		for _, fault := range faults {
			body, pattern := kernel.ptx[start:end], regexp.MustCompile(fault.pattern)
			spoil := func(from, to int) string {
				return kernel.ptx[:start+from] + pattern.ReplaceAllString(body[from:to], fault.replacement) + kernel.ptx[start+to:]
			}
			spans := pattern.FindAllStringIndex(body, -1)
			if len(spans) > 0 && fault.name != "no barrier" { // Each barrier of a block is needed. Other faults are planted everywhere at once.
				spans = [][]int{{0, len(body)}}
			}
			for i, span := range spans {
				t.Run(fmt.Sprint(kernel.name, "/", fault.name, "/", i), func(t *testing.T) {
					set(t, kernel.variable, gpu.NewModule(spoil(span[0], span[1])))
					if caught := faultOfAFit(t, kernel.dims); !strings.Contains(caught, fault.want) || !strings.Contains(caught, "kernel "+kernel.name) {
						t.Errorf("got %q, want %q", caught, fault.want)
					}
				})
			}
		}
	}
}

func faultOfAFit(t *testing.T, dims int) (fault string) {
	d := open(t, gpu.CUDA)
	points, o := devicetest.Race(300, dims, 20)
	o.MaxRounds = 1
	defer func() { fault = fmt.Sprint(recover()) }()
	_, err := lloyd.InMemory(t.Context(), d, points, o)
	t.Log(err)
	return ""
}

func TestModulesLoadOnDriversFrom450(t *testing.T) {
	for _, ptx := range []string{pointsPTX, singlePTX, halfPTX} {
		if !strings.Contains(ptx, "\n.version 6.5\n.target sm_75\n") {
			t.Errorf("a module starts with %.300s", ptx)
		}
	}
}
