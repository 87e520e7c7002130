package cpu

import (
	"sync"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// byFeature measures each feature of each piece, and merges the results feature by feature.
func byFeature[T any](pieces []lloyd.Piece, measure func(feature int, values []float64) T, merge func(into *T, part T)) ([]T, error) {
	var mu sync.Mutex
	all := make([]T, len(pieces[0].Columns))
	err := cores.Each(len(pieces), func(i int) error {
		parts := make([]T, len(all))
		for feature, values := range pieces[i].Columns {
			parts[feature] = measure(feature, values)
		}
		mu.Lock()
		defer mu.Unlock()
		for feature, part := range parts {
			merge(&all[feature], part)
		}
		return nil
	})
	return all, err
}

func (r *resident) Largest() ([]float64, error) {
	measure := func(_ int, values []float64) float64 { return lloyd.Largest(values) }
	return byFeature(r.pieces, measure, func(into *float64, part float64) { *into = max(*into, part) })
}

func (r *resident) Moments(grid []float64) ([]exact.Moments, error) {
	measure := func(feature int, values []float64) exact.Moments { return exact.MomentsOf(values, grid[feature]) }
	return byFeature(r.pieces, measure, (*exact.Moments).Add)
}

func (r *resident) Nearest(centroids []float64, clusters []int32, squares []float64) error {
	if err := r.assign(centroids); err != nil {
		return err
	}
	if err := r.clustersByRow(clusters); err != nil {
		return err
	}
	return cores.Each(len(r.pieces), func(i int) error {
		piece := r.pieces[i]
		r.measure(piece, clusters, squares[piece.First:][:piece.Len()])
		return nil
	})
}

func (r *resident) Inertia(centroids []float64) (*exact.Sum, error) {
	if err := r.assign(centroids); err != nil {
		return nil, err
	}
	clusters := scratch.Make[int32](r.n)
	if err := r.clustersByRow(clusters); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	total := new(exact.Sum)
	err := cores.Each(len(r.pieces), func(i int) error {
		piece, w := r.pieces[i], workers.Get().(*worker)
		defer workers.Put(w)
		w.squares = scratch.Resize(w.squares, piece.Len())
		r.measure(piece, clusters, w.squares)
		piece.Weigh(w.squares)
		var sum exact.Sum
		sum.AddAll(w.squares)
		mu.Lock()
		defer mu.Unlock()
		total.Add(&sum)
		return nil
	})
	return total, err
}

// measure sets the squares of a piece, given the clusters of all points.
func (r *resident) measure(piece lloyd.Piece, clusters []int32, squares []float64) {
	clear(squares)
	for feature, values := range piece.Columns {
		r.AddSquares(feature, values, clusters[piece.First:], r.centroids, squares)
	}
}

func (r *resident) clustersByRow(clusters []int32) error {
	return eachRange(r.n, 1<<16, func(lo, hi int) {
		for i, vote := range r.votes[lo:hi] {
			row := lo + i
			if r.rows != nil {
				row = int(r.rows[row])
			}
			clusters[row] = vote - simd.Vote
		}
	})
}
