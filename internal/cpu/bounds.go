package cpu

import (
	"math"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// bounds pass over the centroids that cannot be the nearest to any point of a span of tiles.
//
// By the triangle inequality, a round takes from a centroid's slack at most its own drift, and the most that a point's
// distance from its nearest centroid has grown. The screen measures the second, since it is far less than a bound would be.
type bounds struct {
	tiles int       // in a span
	slack []float32 // by span and centroid; nil if there are no bounds
	radii []float32 // by place
	drift []float32 // by centroid, in the screen's units; padded to a multiple of 8
	fresh bool      // slack is yet to be filled in

	rounds    int   // with this number of centroids
	moves     int64 // since the points were sorted
	lastMoves int64 // in the last round
}

// prepareBounds gets the bounds ready for a move to the given centroids, and sorts the points when that will pay.
func (r *resident) prepareBounds(centroids []float64) error {
	const fewestCentroids, fewestPerCluster = 8, 16
	b, k := &r.bounds, len(centroids)/r.Dims()
	if len(centroids) != len(r.centroids) {
		// A span is long enough to repay its upkeep, and to keep the slack to 32 bytes a point and 4 a value.
		*b = bounds{tiles: 1 + 8/r.Dims() + k/(512+64*r.Dims())}
		return nil
	}
	if b.rounds++; r.tally == nil || k < fewestCentroids || r.n < fewestPerCluster*k {
		return nil
	}
	b.drift, b.fresh = scratch.Resize(b.drift, (k+7)&^7), false
	for c := range k {
		drift := math.Sqrt(r.Square(centroids[c*r.Dims():], r.centroids[c*r.Dims():])) * r.Zoom
		b.drift[c] = float32(min(drift, 1e30)) * (1 + 0x1p-20)
	}
	// Bounds are of no use while a quarter of the points move in a round, and wear out as moves mix the tiles.
	if b.slack == nil && (b.rounds < 2 || b.lastMoves > int64(r.n)/4) || b.slack != nil && b.moves < int64(r.n)*5/4 {
		return nil
	}
	b.slack, b.fresh, b.moves = scratch.Resize(b.slack, (len(r.index)+b.tiles-1)/b.tiles*len(b.drift)), true, 0
	b.radii = scratch.Resize(b.radii, len(r.votes))
	return r.sort()
}

// span returns the number of tiles that share candidates.
func (b *bounds) span(unbounded int) int {
	if b.slack == nil {
		return unbounded
	}
	return b.tiles
}

func (b *bounds) begin(s *simd.Screen, span int) {
	switch {
	case b.slack == nil:
		s.Begin(nil, nil)
	case b.fresh:
		s.Begin(b.slack[span*len(b.drift):][:len(b.drift)], nil)
	default:
		s.Begin(b.slack[span*len(b.drift):][:len(b.drift)], b.drift)
	}
}

func (b *bounds) radiiOf(t int) *[tile]float32 {
	if b.slack == nil {
		return nil
	}
	return (*[tile]float32)(b.radii[t*tile:])
}
