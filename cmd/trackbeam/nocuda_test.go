//go:build !cuda

package main

import "testing"

func TestCUDANeedsItsBuild(t *testing.T) {
	refused(t, "no CUDA device", "run", "--input", sample, "--device=cuda")
	refusedByLauncher(t, "is built without CUDA", "--gpu=nvidia-l4")
}
