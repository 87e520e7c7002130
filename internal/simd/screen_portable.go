package simd

import "math"

var portableScreen = ScreenKernel{"go", scoreGo, voteGo, growthGo, measureGo, spendGo, slackenGo}

// These keep rounding from adding to a slack.
const (
	wear     = 1 - 0x1p-22
	discount = 0.999
)

func scoreGo(s *Screen, tile []float32, from int) {
	dims := len(s.weights)
	for lane := 0; lane < Tile && from == 0; lane++ {
		s.norms[lane], s.lowest[lane] = 0, float32(math.Inf(1))
		for d, weight := range s.weights {
			x := tile[(lane/Strip*dims+d)*Strip+lane%Strip]
			s.norms[lane] += x * weight * x
		}
	}
	for i := from; i < len(s.Candidates); i++ {
		row := s.table[int(s.Candidates[i])*(dims+1):][:dims+1]
		for lane := 0; lane < Tile; lane += 4 {
			a, b, c, d, at := row[0], row[0], row[0], row[0], lane/Strip*Strip*dims+lane%Strip
			for _, x := range row[1:] {
				p := tile[at : at+4 : at+4]
				a, b, c, d, at = a+x*p[0], b+x*p[1], c+x*p[2], d+x*p[3], at+Strip
			}
			*(*[4]float32)(s.Scores[i][lane:]) = [4]float32{a, b, c, d}
		}
		for lane, score := range &s.Scores[i] {
			if score < s.lowest[lane] {
				s.lowest[lane] = score
			}
		}
	}
	for lane, lowest := range &s.lowest {
		s.Thresholds[lane] = s.Gain*lowest + (s.Margin*s.norms[lane] + s.Floor)
	}
}

func voteGo(s *Screen, old *[Tile]int32) (changed uint64, voters int) {
	s.Votes, s.Voters = [Tile]int32{}, s.Voters[:0]
	for i, c := range s.Candidates {
		gap := float32(math.MaxFloat32)
		for lane, score := range &s.Scores[i] {
			if above := score - s.Thresholds[lane]; !(above >= 0) {
				s.Votes[lane], gap = s.Votes[lane]+Vote+c, -1
			} else if above < gap {
				gap = above
			}
		}
		if s.gaps[i] = min(s.gaps[i], gap); gap < 0 {
			s.Voters = append(s.Voters, int32(i))
		}
	}
	for lane, vote := range old {
		if vote != s.Votes[lane] {
			changed |= 1 << lane
		}
	}
	return changed, len(s.Voters)
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

func growthGo(s *Screen, radii *[Tile]float32) (growth float32) {
	for lane, radius := range radii {
		growth = max(growth, sqrt(s.Thresholds[lane]+s.norms[lane])-radius)
	}
	return growth
}

func measureGo(s *Screen, radii *[Tile]float32) {
	for lane, lowest := range &s.lowest {
		radii[lane] = sqrt(max(lowest+s.norms[lane]-(s.Thresholds[lane]-lowest), 0))
		s.reach[lane] = max(s.reach[lane], s.Thresholds[lane]+s.norms[lane])
	}
}

func spendGo(slack, drift []float32, common float32, spent []int32) int {
	spent = spent[:0]
	for c := range slack {
		if slack[c] = slack[c]*wear - (drift[c] + common); !(slack[c] > 0) {
			slack[c], spent = float32(math.Inf(1)), append(spent, int32(c))
		}
	}
	return len(spent)
}

func slackenGo(gaps []float32, reach *[Tile]float32) {
	var square float32
	for _, r := range reach {
		square = max(square, r)
	}
	for i, gap := range gaps {
		gaps[i] = discount * gap / (sqrt(square+gap) + sqrt(square))
	}
}
