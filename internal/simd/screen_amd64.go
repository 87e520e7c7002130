//go:build !noasm

package simd

import "golang.org/x/sys/cpu"

func acceleratedScreens() (kernels []ScreenKernel) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		kernels = append(kernels, ScreenKernel{"avx512", func(s *Screen, tile []float32, votes *[Tile]int32) (uint64, int) {
			return screenAVX512(tile, s.Weights, s.Table, s.Candidates, &s.Votes[0], &s.Scores[0][0], &s.Gaps[0], &s.Voters[:1][0], &votes[0])
		}})
	}
	return append(kernels, ScreenKernel{"avx2", func(s *Screen, tile []float32, votes *[Tile]int32) (uint64, int) {
		return screenAVX2(tile, s.Weights, s.Table, s.Candidates, &s.Votes[0], &s.Scores[0][0], &s.Gaps[0], &s.Voters[:1][0], &votes[0])
	}})
}

// bitPlaces lists, for each byte, the places of its set bits.
var bitPlaces = func() (table [256][8]byte) {
	for b := range table {
		places := table[b][:0]
		for place := range byte(8) {
			if b>>place&1 == 1 {
				places = append(places, place)
			}
		}
	}
	return table
}()

func spendByEights(slack, drift []float32, spent []int32) int {
	return spendAVX2(slack, drift, wear, &bitPlaces[0][0], spent)
}

func slackenByEights(gaps []float32, reach *[Tile]float32) { slackenAVX2(gaps, discount, &reach[0]) }
