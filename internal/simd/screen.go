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
// A centroid's score is |c|² − 2p·c. The centroid votes for a point if its score is below the point's threshold, which is
// Gain × the lowest score + Margin × |p|² + Floor. Unlike the other kernels, screens round differently from each other:
// the threshold allows for that.
type Screen struct {
	// The assembly finds the fields up to Floor by their offsets.
	Votes               [Tile]int32   // of the last tile
	Thresholds          [Tile]float32 // of the last tile
	Reach               [Tile]float32 // the greatest threshold + |p|² since the candidates were chosen
	_                   [Tile]float32 // |p|²
	Gain, Margin, Floor float32

	Dims       int
	Weights    []float32 // by feature, in |p|²
	Table      []float32 // for each centroid, |c|² and then −2c
	Candidates []int32

	Scores [][Tile]float32 // of the last tile, by candidate
	Voters []int32         // the places among the candidates of those that voted in the last tile
	Gaps   []float32       // each candidate's least score − threshold since it was chosen, or anything negative if it voted

	kernel ScreenKernel
}

// A ScreenKernel is one implementation of Screen.Run.
type ScreenKernel struct {
	Name string
	run  func(s *Screen, tile []float32, votes *[Tile]int32) (changed uint64, voters int)
}

// ScreenKernels lists what this processor can run, best first.
var ScreenKernels = append(acceleratedScreens(), ScreenKernel{"go", screenGo})

// Reset prepares the screen for a table of k centroids.
func (s *Screen) Reset(kernel ScreenKernel, weights, table []float32) {
	dims := len(weights)
	room := len(table)/(dims+1) + 8 // kernels take several candidates at a time
	s.kernel, s.Dims, s.Weights, s.Table = kernel, dims, weights, table
	s.Scores, s.Gaps = slices.Grow(s.Scores[:0], room)[:room], slices.Grow(s.Gaps[:0], room)
	s.Candidates, s.Voters = slices.Grow(s.Candidates[:0], room), slices.Grow(s.Voters[:0], room)
}

// ChooseAll makes every centroid a candidate.
func (s *Screen) ChooseAll() {
	s.Candidates = s.Candidates[:len(s.Table)/(s.Dims+1)]
	for c := range s.Candidates {
		s.Candidates[c] = int32(c)
	}
	s.begin()
}

// Choose takes from each centroid's slack its own drift, and the greatest drift of those that had none left. Those that
// have none now are the candidates. The slices are padded to a multiple of 8.
func (s *Screen) Choose(slack, drift []float32) {
	s.Candidates = s.Candidates[:best.spend(slack, drift[:len(slack)], s.Candidates[:len(slack)])]
	s.begin()
}

// Renew sets the slack of the candidates: how much farther each is, at least, from every point since they were chosen
// than the point's nearest centroid. A candidate that voted has none.
func (s *Screen) Renew(slack []float32) {
	best.slacken(s.Gaps[:(len(s.Gaps)+7)&^7], &s.Reach)
	for i, c := range s.Candidates {
		slack[c] = s.Gaps[i]
	}
}

func (s *Screen) begin() {
	n := len(s.Candidates)
	s.Gaps, s.Reach = s.Gaps[:n], [Tile]float32{}
	for i := range s.Gaps {
		s.Gaps[i] = math.MaxFloat32
	}
	_ = append(s.Candidates, s.Candidates[0], s.Candidates[0])
}

// Run screens a tile, and returns a bit for each point whose votes differ from the given ones.
func (s *Screen) Run(tile []float32, votes *[Tile]int32) uint64 {
	changed, voters := s.kernel.run(s, tile[:s.Dims*Tile], votes)
	s.Voters = s.Voters[:voters]
	return changed
}

func screenGo(s *Screen, tile []float32, votes *[Tile]int32) (changed uint64, voters int) {
	for i, c := range s.Candidates {
		row := s.Table[int(c)*(s.Dims+1):][:s.Dims+1]
		for lane := 0; lane < Tile; lane += 4 {
			a, b, c, d, at := row[0], row[0], row[0], row[0], lane/Strip*Strip*s.Dims+lane%Strip
			for _, x := range row[1:] {
				p := tile[at : at+4 : at+4]
				a, b, c, d, at = a+x*p[0], b+x*p[1], c+x*p[2], d+x*p[3], at+Strip
			}
			*(*[4]float32)(s.Scores[i][lane:]) = [4]float32{a, b, c, d}
		}
	}
	for lane := range Tile {
		norm, lowest := float32(0), float32(math.Inf(1))
		for d := range s.Dims {
			x := tile[(lane/Strip*s.Dims+d)*Strip+lane%Strip]
			norm += x * s.Weights[d] * x
		}
		for i := range s.Candidates {
			if score := s.Scores[i][lane]; score < lowest {
				lowest = score
			}
		}
		s.Thresholds[lane], s.Votes[lane] = s.Gain*lowest+(s.Margin*norm+s.Floor), 0
		s.Reach[lane] = max(s.Reach[lane], s.Thresholds[lane]+norm)
	}
	s.Voters = s.Voters[:0]
	for i, c := range s.Candidates {
		gap := float32(math.MaxFloat32)
		for lane, score := range &s.Scores[i] {
			if above := score - s.Thresholds[lane]; !(above >= 0) {
				s.Votes[lane], gap = s.Votes[lane]+Vote+c, -1
			} else if above < gap {
				gap = above
			}
		}
		if s.Gaps[i] = min(s.Gaps[i], gap); gap < 0 {
			s.Voters = append(s.Voters, int32(i))
		}
	}
	for lane, vote := range votes {
		if vote != s.Votes[lane] {
			changed |= 1 << lane
		}
	}
	return changed, len(s.Voters)
}
