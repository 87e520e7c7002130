// Package fakecuda gives tests a GPU on any machine. It runs kernels' own PTX on the CPU, and panics at an access that is
// out of bounds or misaligned, and at a race between threads. It has the usual instructions, but no calls of functions,
// which pow and printf need.
//
//	func TestMain(m *testing.M) { fakecuda.Main(m) }
//
// It reads these variables at each call, so that a test can bring about a fault:
//
//	FAKE_CUDA_DEVICES  how many GPUs there are (1)
//	FAKE_CUDA_MEMORY   bytes that can be allocated (1 GiB)
//	FAKE_CUDA_CLAIMED  bytes that it reports on top of those, as if another process took them just afterwards (0)
//	FAKE_CUDA_LOSE_AT  the launch, as Counts.Launches numbers them, at which the GPU is lost (never)
//	FAKE_CUDA_IDLE     1 makes it skip all copies and kernels, to time the host alone
//
// With FAKE_CUDA=off, the same tests run on the machine's real GPU, if they are built with the tag cuda.
package fakecuda

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/trackbeam/trackbeam/internal/driver"
	"github.com/trackbeam/trackbeam/internal/fakegpu"
)

// Main runs the tests with the fake GPU.
func Main(m *testing.M) {
	if Off() {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "fakecuda")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("FAKE_CUDA_LOG", filepath.Join(dir, "counts.json")); err != nil {
		panic(err)
	}
	if err := install(dir); err != nil {
		panic(err)
	}
	driver.Reused = fakegpu.Driver.Reuse
	m.Run()
}

// Off reports whether the tests run on a real GPU.
func Off() bool { return os.Getenv("FAKE_CUDA") == "off" }

// Counts are what the driver has seen in the process that used it last.
type Counts struct {
	Launches, Allocations, Refusals, Contexts, Modules int
	Uploaded                                           int // bytes
	Held                                               int // bytes of memory, and streams and events, that have not been freed
}

// Read returns the driver's counts. On a real GPU it skips the test.
func Read(t testing.TB) (c Counts) {
	t.Helper()
	if Off() {
		t.Skip("needs the fake GPU")
	}
	data, err := os.ReadFile(os.Getenv("FAKE_CUDA_LOG"))
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return c
}
