//go:build !amd64 || noasm

package simd

func accelerated() []kernels { return nil }

func acceleratedScreens() []*ScreenKernel { return nil }

func transposeAVX2(*int64, int, []int32, []int64, []float64, []float64, []uint32) int { return 0 }

func plausibleAVX2([]int64, []float64, []float64, int64, *int64) int { return 0 }

func clocksAVX2([]byte, *uint32, uint64, uint64, uint64, *byte, int64, []int64) int { return 0 }

func usualStepsAVX2(_, _ []int64, _, _ int64) int { return 0 }

func suspectStepsAVX2(*int64, []int64, *float64, *int32, *int32) int { return 0 }

func ringAVX2(_, _ []float64, _ *float64) int { return 0 }

func narrowAVX2([]float32, []float64) uint64 { return 0 }

func withinAVX2([]int64, int64, int64) int { return 0 }

func longStepsAVX2([]int64, int64) int { return 0 }

func alikeAVX2([]uint32) int { return 0 }

func scatterAVX2(_, _ *int64, _ []uint32, _ *uint32) {}
