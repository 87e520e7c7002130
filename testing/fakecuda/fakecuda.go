// Package fakecuda builds a CUDA driver that runs the kernels on the CPU, for the tests of this module.
// src/libcuda.cc describes it, and the faults that it can be told to have.
package fakecuda

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Main compiles the driver, and runs the tests with it in this process and its children.
// It needs g++, and cuda.h on the include path.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "fakecuda")
	if err == nil {
		defer os.RemoveAll(dir)
		err = install(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func install(dir string) error {
	_, here, _, _ := runtime.Caller(0)
	here, library := filepath.Dir(here), filepath.Join(dir, "libcuda.so.1")
	out, err := exec.Command("g++", "-std=c++17", "-O2", "-ffp-contract=off", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE", "-Wall", "-Wno-unknown-pragmas", "-Werror",
		"-shared", "-fPIC", "-I", filepath.Join(here, "../../gpu/cuda/kernels"), "-o", library, filepath.Join(here, "src/libcuda.cc")).CombinedOutput()
	if err != nil {
		return fmt.Errorf("compiling the fake CUDA driver: %w\n%s", err, out)
	}
	if err := os.Setenv("FAKE_CUDA_LOG", filepath.Join(dir, "counts.json")); err != nil {
		return err
	}
	return os.Setenv("TRACKBEAM_LIBCUDA", library)
}

// Counts are what the driver has seen in the process that used it last.
type Counts struct {
	Launches, Allocations, Refusals, Contexts, Modules int
	Uploaded                                           int // bytes
	Held                                               int // bytes of memory, and streams, that have not been freed
}

// Read returns the driver's counts.
func Read(t testing.TB) (c Counts) {
	t.Helper()
	data, err := os.ReadFile(os.Getenv("FAKE_CUDA_LOG"))
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return c
}
