package lloyd

import (
	"math"
)

// buckets is the size of a Survey's table. A row that makes up more than one in as many is all but sure to be noticed.
const buckets = 4096

// A Survey is what a first look at the points finds.
type Survey struct {
	Largest []float64 // magnitude, by feature
	// Leaders holds, for each bucket of hashes, the only row that can be the majority there. A sample that left such a
	// row to chance could miss most of the data.
	Leaders []leader
}

// A leader is the state of Boyer and Moore's majority vote.
type leader struct {
	Hash       uint64
	Lead, Rows int64
}

func (l *leader) add(o leader) {
	switch l.Rows += o.Rows; {
	case l.Hash == o.Hash:
		l.Lead += o.Lead
	case l.Lead >= o.Lead:
		l.Lead -= o.Lead
	default:
		l.Hash, l.Lead = o.Hash, o.Lead-l.Lead
	}
}

func leadersOf(hashes []uint64) []leader {
	leaders := make([]leader, buckets)
	for _, hash := range hashes {
		leaders[hash%buckets].add(leader{hash, 1, 1})
	}
	return leaders
}

// Largest returns the greatest magnitude among the values, or NaN if there is one.
func Largest(values []float64) float64 {
	var a, b uint64 // magnitudes are in the order of their bits
	for ; len(values) >= 2; values = values[2:] {
		a, b = max(a, math.Float64bits(values[0])<<1), max(b, math.Float64bits(values[1])<<1)
	}
	for _, x := range values {
		a = max(a, math.Float64bits(x)<<1)
	}
	return math.Float64frombits(max(a, b) >> 1)
}

func (s *Survey) add(o *Survey) {
	if len(s.Largest) == 0 {
		s.Largest = make([]float64, len(o.Largest))
	}
	if len(s.Leaders) == 0 {
		s.Leaders = make([]leader, len(o.Leaders))
	}
	for d, largest := range o.Largest {
		s.Largest[d] = max(s.Largest[d], largest)
	}
	for i, l := range o.Leaders {
		s.Leaders[i].add(l)
	}
}

// hashRows gives equal rows equal hashes, which otherwise look random.
func hashRows(b Block, seed uint64) []uint64 {
	mix := func(x uint64) uint64 {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15
		x = (x ^ x>>29) * 0xd6e8feb86659fd93
		return x ^ x>>32
	}
	hashes := make([]uint64, b.Len())
	for _, column := range b.Columns {
		for i, x := range column[:len(hashes)] {
			hashes[i] = mix((hashes[i] + seed + 1) ^ math.Float64bits(x+0)) // adding 0 makes -0 into 0
		}
	}
	return hashes
}
