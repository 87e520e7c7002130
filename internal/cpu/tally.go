package cpu

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// A tally is the clusters' sums, in shares that cores take turns with. Only their total means anything.
type tally struct {
	k, dims int
	shares  chan *lloyd.Sums // nil for one that has not been needed
}

func newTally(k, dims int) *tally {
	const mostTotals = 16 << 20
	t := &tally{k, dims, make(chan *lloyd.Sums, max(min(cores.Count(), mostTotals/(k*dims)), 1))}
	for range cap(t.shares) {
		t.shares <- nil
	}
	return t
}

func (t *tally) withShare(do func(*lloyd.Sums)) {
	share := <-t.shares
	defer func() { t.shares <- share }()
	if share == nil {
		share = lloyd.NewSums(t.k, t.dims)
	}
	do(share)
}

func (t *tally) sum() *lloyd.Sums {
	sum := lloyd.NewSums(t.k, t.dims)
	for range cap(t.shares) {
		share := <-t.shares
		if t.shares <- share; share != nil {
			sum.Add(share)
		}
	}
	return sum
}

// recount makes the tally from the votes.
func (r *resident) recount() error {
	dims, clusters := r.Dims(), r.votes
	if r.rows != nil {
		clusters = scratch.Make[int32](r.n)
		if err := r.clustersByRow(clusters); err != nil {
			return err
		}
	}
	r.tally = newTally(len(r.centroids)/dims, dims)
	return cores.Each(len(r.pieces), func(i int) error {
		piece := r.pieces[i]
		clusters := clusters[piece.First:][:piece.Len()]
		r.tally.withShare(func(s *lloyd.Sums) {
			weights, sums := piece.Weights, s.Weights
			for row, c := range clusters {
				weight := int64(1)
				if weights != nil {
					weight = weights[row]
				}
				sums[c&(simd.Vote-1)] += weight
			}
			for d, values := range piece.Columns {
				addColumn(s.Totals[d:], dims, clusters, values, piece.Weights, r.Grid[d])
			}
		})
		return nil
	})
}

func addColumn(totals []exact.Int, stride int, clusters []int32, values []float64, weights []int64, grid float64) {
	for row, x := range values[:len(clusters)] {
		weight := int64(1)
		if weights != nil {
			weight = weights[row]
		}
		total := &totals[int(clusters[row]&(simd.Vote-1))*stride]
		*total = total.Plus(term(x, grid, weight))
	}
}

// A move is a point's change of cluster.
type move struct {
	place    int32
	from, to uint16
}

func (t *tally) apply(r *resident, moves []move) {
	if len(moves) == 0 {
		return
	}
	t.withShare(func(s *lloyd.Sums) {
		// Fetching many points before using any lets the waits for memory overlap.
		const fetched = 2048
		var buffer [fetched]float64
		grid := r.Grid[:t.dims]
		for some := range slices.Chunk(moves, max(fetched/t.dims, 1)) {
			points := buffer[:0]
			for _, m := range some {
				points = r.appendPoint(points, int(m.place))
			}
			for i, m := range some {
				weight := int64(1)
				if r.pieces[0].Weights != nil {
					piece, row := r.locate(int(m.place))
					weight = piece.Weights[row]
				}
				s.Weights[m.from] -= weight
				s.Weights[m.to] += weight
				shift(s.Totals[int(m.from)*t.dims:], s.Totals[int(m.to)*t.dims:], points[i*t.dims:], grid, weight)
			}
		}
	})
}

func shift(from, to []exact.Int, point, grid []float64, weight int64) {
	from, to, point = from[:len(grid)], to[:len(grid)], point[:len(grid)]
	for d, scale := range grid {
		t := term(point[d], scale, weight)
		from[d], to[d] = from[d].Minus(t), to[d].Plus(t)
	}
}

func term(x, grid float64, weight int64) exact.Int {
	if weight == 1 {
		return exact.Of(int64(x * grid))
	}
	return exact.Product(int64(x*grid), weight)
}
