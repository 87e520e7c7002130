package lloyd

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A Clustering is centroids, and how the points divide among them.
type Clustering struct {
	Centroids []float64
	Sums      *Sums
	Inertia   float64 // the weighted sum of squared distances
	Rounds    int
}

// A dataset is points on the host and on a device.
type dataset struct {
	*Space
	points   Points
	resident Resident

	// What nearest last found, by point.
	clusters []int32
	squares  []float64
}

func load(device Device, points Points) *dataset {
	return &dataset{points: points, resident: device.Load(points)}
}

func (d *dataset) setSpace(space *Space) {
	d.Space = space
	d.resident.SetSpace(space)
}

func (d *dataset) close() { d.resident.Close() }

// pieceRows is the unit of parallel work on the host.
const pieceRows = 1 << 15

// nearest fills in clusters and squares.
func (d *dataset) nearest(centroids []float64) error {
	if d.squares == nil {
		n := d.points.Len()
		d.clusters, d.squares = scratch.Make[int32](n), scratch.Make[float64](n)
	}
	return d.resident.Nearest(centroids, d.clusters, d.squares)
}

// A stop says when Lloyd's rounds end.
type stop struct {
	rounds int
	shift  float64 // the centroids' squared moves in a round, added up
}

// converge runs Lloyd's rounds. No cluster of the result is empty.
func (d *dataset) converge(ctx context.Context, centroids []float64, until stop) (*Clustering, error) {
	for round, shift := 0, math.Inf(1); ; round++ {
		sums, err := d.resident.Round(centroids)
		for err == nil && slices.Contains(sums.Weights, 0) {
			if centroids, err = d.relocate(centroids, sums); err == nil {
				sums, err = d.resident.Round(centroids)
			}
			shift = math.Inf(1)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if shift <= until.shift || round >= until.rounds {
			inertia, err := d.resident.Inertia(centroids)
			if err != nil {
				return nil, err
			}
			return &Clustering{centroids, sums, inertia.Float(), round}, nil
		}
		means := d.Means(sums, centroids)
		centroids, shift = means, d.shift(centroids, means)
	}
}

func (s *Space) shift(from, to []float64) (sum float64) {
	for i := 0; i < len(from); i += s.Dims() {
		sum += s.Square(from[i:], to[i:])
	}
	return sum
}

// relocate moves the centroids of empty clusters to the points that are farthest from any. Once every point has a
// centroid on it, the rest are dropped.
func (d *dataset) relocate(centroids []float64, sums *Sums) ([]float64, error) {
	if err := d.nearest(centroids); err != nil {
		return nil, err
	}
	farthest := newSample(len(sums.Weights))
	farthest.Limit = -math.SmallestNonzeroFloat64
	for _, piece := range d.points.Pieces(pieceRows) {
		ranks := d.squares[piece.First:][:piece.Len()]
		for i := range ranks {
			ranks[i] = -ranks[i]
		}
		farthest.offer(piece.Block, hashRows(piece.Block, 0), ranks, nil)
	}
	farthest.sort()
	moved, spare := make([]float64, 0, len(centroids)), farthest.Rows
	for c, weight := range sums.Weights {
		if weight > 0 {
			moved = append(moved, centroids[c*d.Dims():][:d.Dims()]...)
		} else if len(spare) > 0 {
			moved, spare = append(moved, spare[0].Values...), spare[1:]
		}
	}
	return moved, nil
}
