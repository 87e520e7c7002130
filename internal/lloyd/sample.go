package lloyd

import (
	"cmp"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A Sample keeps the distinct rows of lowest rank, and counts their copies. Where a row's rank follows from its values,
// the sample is the same however the rows are ordered or split.
type Sample struct {
	Size  int
	Limit float64 // no row of a higher rank is wanted
	Rows  []drawn

	places map[uint64]int // by hash
}

type drawn struct {
	Rank   float64
	Hash   uint64
	Copies int64
	Values []float64
	Leader bool // kept whatever its rank
}

func newSample(size int) *Sample { return &Sample{Size: size, Limit: math.Inf(1)} }

// offer considers the rows of a block.
func (s *Sample) offer(b Block, hashes []uint64, ranks []float64, leaders []leader) {
	for i, rank := range ranks {
		if leads := leaders != nil && leaders[hashes[i]%buckets].Hash == hashes[i]; leads || rank <= s.Limit {
			if row := s.count(drawn{rank, hashes[i], 1, nil, leads}); row != nil {
				row.Values = b.AppendRow(make([]float64, 0, len(b.Columns)), i)
			}
		}
	}
}

func (s *Sample) add(o *Sample) {
	for _, row := range o.Rows {
		if row.Leader || row.Rank <= s.Limit {
			s.count(row)
		}
	}
}

// count adds copies of a row, and returns its place if it is new.
func (s *Sample) count(row drawn) *drawn {
	if len(s.Rows) >= 2*s.Size+buckets {
		s.trim()
	}
	if s.places == nil {
		s.places = make(map[uint64]int, 2*len(s.Rows))
		for i := range s.Rows {
			s.places[s.Rows[i].Hash] = i
		}
	}
	if i, known := s.places[row.Hash]; known {
		s.Rows[i].Copies += row.Copies
		return nil
	}
	s.places[row.Hash], s.Rows = len(s.Rows), append(s.Rows, row)
	return &s.Rows[len(s.Rows)-1]
}

// trim keeps the leaders, and one row more than Size of the others.
func (s *Sample) trim() {
	ranks := make([]float64, 0, len(s.Rows))
	for i := range s.Rows {
		if !s.Rows[i].Leader {
			ranks = append(ranks, s.Rows[i].Rank)
		}
	}
	if len(ranks) <= s.Size {
		return
	}
	s.Limit, s.places = scratch.Nth(ranks, s.Size), nil
	s.Rows = slices.DeleteFunc(s.Rows, func(row drawn) bool { return !row.Leader && row.Rank > s.Limit })
	if s.Size < len(s.Rows)-buckets-1 { // many rows share the last rank
		s.sort()
		others := 0
		s.Rows = slices.DeleteFunc(s.Rows, func(row drawn) bool {
			if !row.Leader {
				others++
			}
			return !row.Leader && others > s.Size+1
		})
	}
}

// sort orders the rows by rank and hash. It moves small keys, and each row once.
func (s *Sample) sort() {
	const placeBits = 24 // a sample has fewer rows
	keys := make([]uint64, len(s.Rows))
	for i := range s.Rows {
		keys[i] = math.Float64bits(s.Rows[i].Rank)>>placeBits<<placeBits | uint64(i)
	}
	slices.Sort(keys)
	sorted := make([]drawn, len(keys), cap(s.Rows))
	for i, key := range keys {
		sorted[i] = s.Rows[key%(1<<placeBits)]
	}
	slices.SortFunc(sorted, func(a, b drawn) int { // which has next to nothing left to do
		if a.Rank != b.Rank {
			return cmp.Compare(a.Rank, b.Rank)
		}
		return cmp.Compare(a.Hash, b.Hash)
	})
	s.Rows, s.places = sorted, nil
}

// lot is a row's random number, above 0 and up to 1.
func lot(hash uint64) float64 { return float64(int64(hash>>12)+1) * 0x1p-52 }

// rankByChance ranks each row by its lot over its importance. Half of the importance comes from the distance from the
// mean, so that a lone outlier, which may deserve a cluster, is not missed.
func (f *Fit) rankByChance(b Block, hashes []uint64) []float64 {
	ranks := make([]float64, b.Len())
	for d, column := range b.Columns {
		mean, factor := f.Mean[d], f.Space.Factor[d]
		for i, x := range column[:len(ranks)] {
			delta := (x - mean) * factor
			ranks[i] += float64(delta * delta)
		}
	}
	variance := max(f.variance(), 1e-300)
	for i, square := range ranks {
		ranks[i] = lot(hashes[i]) * (variance / (variance + square))
	}
	return ranks
}

// oneRow is the weight of a sampled row that stands only for itself. It leaves room for fractions.
const oneRow = 16

// points returns weighted rows, in order of rank, that stand for all that were offered.
func (s *Sample) points(leaders []leader) Block {
	sure := func(row drawn) bool { return row.Copies > 1 && 2*row.Copies > leaders[row.Hash%buckets].Rows }
	s.sort()
	cutoff, others := math.Inf(1), 0
	rows := slices.DeleteFunc(s.Rows, func(row drawn) bool {
		if sure(row) {
			return false
		}
		if others++; others == s.Size+1 {
			cutoff = row.Rank
		}
		return others > s.Size
	})
	b := Block{Columns: make([][]float64, len(rows[0].Values)), Weights: make([]int64, len(rows))}
	for d := range b.Columns {
		b.Columns[d] = make([]float64, len(rows))
	}
	for i, row := range rows {
		chance := 1.0
		if !sure(row) {
			chance = min(cutoff*lot(row.Hash)/row.Rank, 1)
		}
		b.Weights[i] = int64(math.Round(oneRow * float64(row.Copies) / chance))
		for d, x := range row.Values {
			b.Columns[d][i] = x + 0
		}
	}
	return b
}
