package simd

import (
	"math"
	"slices"
)

// A tile is two strips of points. A strip holds the first feature of each of its points, then the second, and so on.
const (
	Strip = 32
	Tile  = 2 * Strip
)

// Vote is added to a centroid's number to make its vote. A sum of votes below 2×Vote thus names a single centroid.
const Vote = 1 << 16

// A Screen finds, in float32, the centroids that may be the nearest to each point of a tile.
//
// A centroid's score is |c|² − 2p·c. It votes for a point if that is below the point's threshold, which is Gain × the
// lowest score + Margin × |p|² + Floor. Unlike the other kernels, screens round differently from each other: the
// threshold allows for that.
//
// A span of tiles can have a slack for each centroid: how much farther it is, at least, from each point than the point's
// radius, which is at most its distance from the nearest. A centroid with slack is passed over.
type Screen struct {
	// The assembly finds the fields up to Floor by their offsets.
	Votes               [Tile]int32   // of the last tile
	Thresholds          [Tile]float32 // of the last tile
	lowest, norms       [Tile]float32
	reach               [Tile]float32 // the span's greatest threshold + |p|²
	Gain, Margin, Floor float32

	Candidates []int32
	Scores     [][Tile]float32 // of the last tile, by candidate
	Voters     []int32         // the places among the candidates of those that voted in the last tile

	kernel         *ScreenKernel
	weights, table []float32
	gaps           []float32 // each candidate's least score − threshold in the span, or anything negative if it voted
	slack, still   []float32
	taken          float32 // from the slack for the growth of radii, or -1 before the span's first tile
}

// A ScreenKernel is one implementation of a Screen's loops.
type ScreenKernel struct {
	Name string
	// score scores the candidates from a place on, and sets the thresholds.
	score func(s *Screen, tile []float32, from int)
	// vote sets the votes, and lowers the gaps. It returns a bit for each vote that differs from old.
	vote func(s *Screen, old *[Tile]int32) (changed uint64, voters int)
	// growth returns the most by which a point's distance from the nearest candidate may pass its radius.
	growth func(s *Screen, radii *[Tile]float32) float32
	// measure sets the radii, and raises the reach.
	measure func(s *Screen, radii *[Tile]float32)
	// spend takes each centroid's drift and a common one from its slack. It lists those with none left, and gives them
	// an infinite one.
	spend func(slack, drift []float32, common float32, spent []int32) int
	// slacken turns the gaps, which are between squares, into slack.
	slacken func(gaps []float32, reach *[Tile]float32)
}

// ScreenKernels lists what this processor can run, best first.
var ScreenKernels = append(acceleratedScreens(), &portableScreen)

// Reset prepares the screen for some centroids. The table has |c|² and then −2c for each, and weights scale the terms
// of |p|².
func (s *Screen) Reset(kernel *ScreenKernel, weights, table []float32) {
	room := len(table)/(len(weights)+1) + 16 // kernels take several candidates at a time
	s.kernel, s.weights, s.table = kernel, weights, table
	s.Scores, s.gaps, s.still = slices.Grow(s.Scores[:0], room)[:room], slices.Grow(s.gaps[:0], room), slices.Grow(s.still[:0], room)
	s.Candidates, s.Voters = slices.Grow(s.Candidates[:0], room), slices.Grow(s.Voters[:0], room)
}

// Begin starts a span. Its slack, which is nil if it has none, and the centroids' drift since the last round are padded to
// a multiple of 8. Without drift, the slack is made anew.
func (s *Screen) Begin(slack, drift []float32) {
	s.slack, s.taken, s.reach, s.Candidates, s.gaps = slack, -1, [Tile]float32{}, s.Candidates[:0], s.gaps[:0]
	if drift != nil {
		s.spend(drift, 0)
		return
	}
	for c := range len(s.table) / (len(s.weights) + 1) {
		s.Candidates = append(s.Candidates, int32(c))
	}
	for c := range slack {
		slack[c] = float32(math.Inf(1))
	}
	s.admit()
}

func (s *Screen) spend(drift []float32, common float32) {
	old := len(s.Candidates)
	s.Candidates = s.Candidates[:old+s.kernel.spend(s.slack, drift[:len(s.slack)], common, s.Candidates[old:old+8])]
	s.admit()
}

// admit readies new candidates. One that the span's earlier tiles did not measure gets no slack.
func (s *Screen) admit() {
	gap, old, n := float32(math.MaxFloat32), len(s.gaps), len(s.Candidates)
	if s.taken >= 0 {
		gap = 0
	}
	s.gaps = s.gaps[:n]
	for i := old; i < n; i++ {
		s.gaps[i] = gap
	}
	padding := s.Candidates[n : n+2]
	padding[0], padding[1] = s.Candidates[0], s.Candidates[0]
}

// Run screens a tile, and returns a bit for each point whose votes differ from the given ones. If the span has slack,
// the radii are read and renewed.
func (s *Screen) Run(tile []float32, votes *[Tile]int32, radii *[Tile]float32) uint64 {
	tile = tile[:len(s.weights)*Tile]
	s.kernel.score(s, tile, 0)
	if s.slack != nil {
		growth, scored := s.kernel.growth(s, radii), len(s.Candidates)
		if !(growth < 1e30) {
			growth = 1e30
		}
		if growth > s.taken {
			s.spend(s.still[:len(s.slack)], (growth-max(s.taken, 0))*(2-wear))
			s.taken = growth
		}
		if len(s.Candidates) > scored {
			s.kernel.score(s, tile, scored)
		}
		s.kernel.measure(s, radii)
	}
	changed, voters := s.kernel.vote(s, votes)
	s.Voters = s.Voters[:voters]
	return changed
}

// End ends a span, and renews the slack of its candidates.
func (s *Screen) End() {
	if s.slack == nil {
		return
	}
	s.kernel.slacken(s.gaps[:(len(s.gaps)+7)&^7], &s.reach)
	slack, gaps := s.slack, s.gaps[:len(s.Candidates)]
	for i, c := range s.Candidates {
		slack[c] = gaps[i]
	}
}
