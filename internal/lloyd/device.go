// Package lloyd fits K-Means on any device.
//
// A result depends on the points and the options alone: not on the order of the points, their blocks, the cores or the
// device. The nearest centroid is the one that Space.Square says, however a device finds it, and all sums are exact.
package lloyd

import "github.com/trackbeam/trackbeam/internal/exact"

// A Block is rows of finite features, in columns and in their own units.
type Block struct {
	Columns [][]float64
	Weights []int64 // nil if each row counts once
}

// Len returns the number of rows.
func (b Block) Len() int { return len(b.Columns[0]) }

// Weight returns how many times a row counts.
func (b Block) Weight(row int) int64 {
	if b.Weights == nil {
		return 1
	}
	return b.Weights[row]
}

// Weigh multiplies a number for each row by the row's weight.
func (b Block) Weigh(numbers []float64) {
	for row, weight := range b.Weights {
		numbers[row] *= float64(weight)
	}
}

// AppendRow appends a row's features to dst.
func (b Block) AppendRow(dst []float64, row int) []float64 {
	for _, column := range b.Columns {
		dst = append(dst, column[row])
	}
	return dst
}

// Slice returns the rows from lo up to hi.
func (b Block) Slice(lo, hi int) Block {
	out := Block{Columns: make([][]float64, len(b.Columns))}
	for d, column := range b.Columns {
		out.Columns[d] = column[lo:hi]
	}
	if b.Weights != nil {
		out.Weights = b.Weights[lo:hi]
	}
	return out
}

// Points are the rows of some blocks, one block after another. Either all blocks have weights or none has.
type Points []Block

// Len returns the number of points.
func (p Points) Len() (n int) {
	for _, b := range p {
		n += b.Len()
	}
	return n
}

// Slice returns the points from lo up to hi.
func (p Points) Slice(lo, hi int) (out Points) {
	for _, b := range p {
		if from, to := max(lo, 0), min(hi, b.Len()); from < to {
			out = append(out, b.Slice(from, to))
		}
		lo, hi = lo-b.Len(), hi-b.Len()
	}
	return out
}

// A Piece is a block, and the number of its first row among all points.
type Piece struct {
	Block
	First int
}

// Pieces cuts the points wherever a block ends and at every multiple of size.
func (p Points) Pieces(size int) (pieces []Piece) {
	first := 0
	for _, b := range p {
		for lo := 0; lo < b.Len(); {
			n := min(b.Len()-lo, size-first%size)
			pieces = append(pieces, Piece{b.Slice(lo, lo+n), first})
			lo, first = lo+n, first+n
		}
	}
	return pieces
}

// A Device does the arithmetic of K-Means. It may be used concurrently.
type Device interface {
	// Load takes at least one point, which the caller does not change until it has closed the result.
	Load(Points) Resident
}

// Resident points are on a device, for one goroutine at a time.
// Centroids lie one after another in a slice, and a point that is equally near to several belongs to the first.
type Resident interface {
	// Largest returns each feature's greatest magnitude.
	Largest() ([]float64, error)
	// Moments returns exact.MomentsOf each feature, on a Space.Grid.
	Moments(grid []float64) ([]exact.Moments, error)

	// SetSpace is called once, before any of the next three. The caller does not change the space afterwards.
	SetSpace(*Space)
	// Round assigns each point to a centroid and adds up each cluster. The space must have a Grid.
	Round(centroids []float64) (*Sums, error)
	// Nearest gives each point's cluster and its squared distance from the centroid.
	Nearest(centroids []float64, clusters []int32, squares []float64) error
	// Inertia returns the sum of those squares, each times its point's weight.
	Inertia(centroids []float64) (*exact.Sum, error)

	// Close frees the device's copy of the points.
	Close()
}

// Sums are the outcome of one round.
type Sums struct {
	Weights []int64     // by cluster
	Totals  []exact.Int // by cluster and feature: of weight × int64(value × Space.Grid)
}

// NewSums returns the sums of no points.
func NewSums(k, dims int) *Sums { return &Sums{make([]int64, k), make([]exact.Int, k*dims)} }

// Add adds the sums of other points.
func (s *Sums) Add(o *Sums) {
	for c, weight := range o.Weights {
		s.Weights[c] += weight
	}
	for i, total := range o.Totals {
		s.Totals[i] = s.Totals[i].Plus(total)
	}
}
