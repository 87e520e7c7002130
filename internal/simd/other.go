//go:build !amd64 || noasm

package simd

func accelerated() []kernels { return nil }

func acceleratedScreens() []*ScreenKernel { return nil }
