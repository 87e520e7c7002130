//go:build !noasm

package simd

import "golang.org/x/sys/cpu"

func acceleratedScreens() []*ScreenKernel {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA || !cpu.X86.HasPOPCNT {
		return nil
	}
	avx2 := &ScreenKernel{
		Name: "avx2",
		score: func(s *Screen, tile []float32, from int) {
			scoreAVX2(tile, s.weights, s.table, s.Candidates, from, &s.Votes[0], &s.Scores[0][0])
		},
		vote: func(s *Screen, old *[Tile]int32) (uint64, int) {
			return voteAVX2(s.Candidates, &s.Votes[0], &s.Scores[0][0], &s.gaps[0], &s.Voters[:1][0], &old[0])
		},
		growth:  func(s *Screen, radii *[Tile]float32) float32 { return growthAVX2(&s.Votes[0], &radii[0]) },
		measure: func(s *Screen, radii *[Tile]float32) { measureAVX2(&s.Votes[0], &radii[0]) },
		spend: func(slack, drift []float32, common float32, spent []int32) int {
			return spendAVX2(slack, drift, common, wear, &bitPlaces[0][0], spent)
		},
		slacken: func(gaps []float32, reach *[Tile]float32) { slackenAVX2(gaps, discount, &reach[0]) },
	}
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ {
		return []*ScreenKernel{avx2}
	}
	avx512 := *avx2
	avx512.Name = "avx512"
	avx512.score = func(s *Screen, tile []float32, from int) {
		scoreAVX512(tile, s.weights, s.table, s.Candidates, from, &s.Votes[0], &s.Scores[0][0])
	}
	avx512.vote = func(s *Screen, old *[Tile]int32) (uint64, int) {
		return voteAVX512(s.Candidates, &s.Votes[0], &s.Scores[0][0], &s.gaps[0], &s.Voters[:1][0], &old[0])
	}
	return []*ScreenKernel{&avx512, avx2}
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
