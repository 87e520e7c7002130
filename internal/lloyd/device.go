// Package lloyd fits K-Means on any device. Its results depend on the points and the options alone: not on the order
// of the points, nor on the number of cores.
package lloyd

import (
	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// Points are rows of finite features, in columns.
type Points struct {
	Columns [][]float64
	Weights []float64 // nil if each row counts once
}

// Len returns the number of points.
func (p Points) Len() int { return len(p.Columns[0]) }

func (p Points) weight(i int) float64 {
	if p.Weights == nil {
		return 1
	}
	return p.Weights[i]
}

func (p Points) appendRow(dst []float64, i int) []float64 {
	for _, column := range p.Columns {
		dst = append(dst, column[i])
	}
	return dst
}

// A Device does the arithmetic of K-Means.
type Device interface {
	// Name identifies the device in summaries.
	Name() string
	// Load makes points ready for any number of rounds. The caller does not change them until it closes the result.
	Load(Points) (Resident, error)
}

// Resident points are on a device. Their methods may be called concurrently.
// Centroids lie one after another in a slice, and a point that is equally near to several belongs to the first.
type Resident interface {
	// Round assigns each point to a centroid and adds up each cluster.
	Round(centroids []float64) (Sums, error)
	// Nearest gives each point's cluster and its squared distance from the centroid.
	Nearest(centroids []float64, clusters []int32, squares []float64) error
	// Close frees the device's copy of the points.
	Close()
}

// Sums are the outcome of one round. All are weighted.
type Sums struct {
	Weights []float64 // by cluster
	Totals  []float64 // by cluster and feature
	Inertia float64   // the sum of squared distances
}

// CPU is the device that every machine has.
type CPU struct{}

// Name returns "cpu".
func (CPU) Name() string { return "cpu" }

// Load uses the points where they are.
func (CPU) Load(points Points) (Resident, error) { return inMemory{points}, nil }

type inMemory struct{ Points }

const (
	// chunk is the unit of work and of summation. It is fixed, so that sums do not depend on the number of cores.
	chunk = 8192
	tile  = 512
)

func (inMemory) Close() {}

// eachChunk calls do in parallel for the chunks of n rows.
func eachChunk(n int, do func(chunk, lo, hi int)) error {
	return cores.Each(chunks(n), func(i int) error {
		do(i, i*chunk, min((i+1)*chunk, n))
		return nil
	})
}

func chunks(n int) int { return (n + chunk - 1) / chunk }

func (p inMemory) Nearest(centroids []float64, clusters []int32, squares []float64) error {
	return eachChunk(p.Len(), func(_, lo, hi int) { simd.Nearest(p.Columns, lo, centroids, clusters[lo:hi], squares[lo:hi]) })
}

func (p inMemory) Round(centroids []float64) (Sums, error) {
	parts := make([]Sums, chunks(p.Len()))
	if err := eachChunk(p.Len(), func(i, lo, hi int) { parts[i] = p.sum(centroids, lo, hi) }); err != nil {
		return Sums{}, err
	}
	total := parts[0]
	for _, part := range parts[1:] {
		total.Inertia += part.Inertia
		addTo(total.Weights, part.Weights)
		addTo(total.Totals, part.Totals)
	}
	return total, nil
}

func addTo(sum, part []float64) {
	for i, v := range part {
		sum[i] += v
	}
}

func (p inMemory) sum(centroids []float64, lo, hi int) Sums {
	dims := len(p.Columns)
	counts, totals, inertia := make([]float64, len(centroids)/dims), make([]float64, len(centroids)), 0.0
	var clusters [tile]int32
	var squares [tile]float64
	for ; lo < hi; lo += tile {
		n := min(tile, hi-lo)
		simd.Nearest(p.Columns, lo, centroids, clusters[:n], squares[:n])
		for i, cluster := range clusters[:n] {
			weight, total := p.weight(lo+i), totals[int(cluster)*dims:][:dims]
			counts[cluster] += weight
			inertia += float64(weight * squares[i])
			for d, column := range p.Columns {
				total[d] += float64(weight * column[lo+i])
			}
		}
	}
	return Sums{counts, totals, inertia}
}
