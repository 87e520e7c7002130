package cpu

import (
	"math"

	"github.com/trackbeam/trackbeam/internal/simd"
)

// bounds pass over the centroids that cannot be the nearest to any point of a span of tiles.
//
// A centroid's slack is how much farther it is, at least, from each of the span's points than the point's own centroid.
// By the triangle inequality, a round takes from that at most the drifts of the two.
type bounds struct {
	tiles int       // in a span
	slack []float32 // by span and centroid; nil if there are no bounds
	drift []float32 // by centroid, in the screen's units; padded as Screen.Choose wants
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
		*b = bounds{tiles: 1 + k/(512+64*r.Dims())} // which keeps the slack to 32 bytes a point, and 4 a value
		return nil
	}
	if b.rounds++; r.tally == nil || k < fewestCentroids || r.n < fewestPerCluster*k {
		return nil
	}
	b.drift, b.fresh = resized(b.drift, (k+7)&^7), false
	for c := range k {
		drift := math.Sqrt(r.Square(centroids[c*r.Dims():], r.centroids[c*r.Dims():])) * r.Zoom
		b.drift[c] = float32(min(drift, 1e30)) * (1 + 0x1p-20)
	}
	// Bounds are of no use while a quarter of the points move in a round, and wear out as moves mix the tiles.
	if b.slack == nil && (b.rounds < 2 || b.lastMoves > int64(r.n)/4) || b.slack != nil && b.moves < int64(r.n)*5/4 {
		return nil
	}
	b.slack, b.fresh, b.moves = resized(b.slack, (len(r.index)+b.tiles-1)/b.tiles*len(b.drift)), true, 0
	return r.sort()
}

// span returns the number of tiles that share candidates.
func (b *bounds) span(unbounded int) int {
	if b.slack == nil {
		return unbounded
	}
	return b.tiles
}

// choose gives a screen the candidates of a span.
func (b *bounds) choose(s *simd.Screen, span int) {
	if b.slack == nil || b.fresh {
		s.ChooseAll()
	} else {
		s.Choose(b.slack[span*len(b.drift):][:len(b.drift)], b.drift)
	}
}

// renew takes the slack of the candidates that a screen has measured.
func (b *bounds) renew(s *simd.Screen, span int) {
	if b.slack == nil {
		return
	}
	slack := b.slack[span*len(b.drift):][:len(b.drift)]
	for c := len(s.Candidates); b.fresh && c < len(slack); c++ {
		slack[c] = float32(math.Inf(1))
	}
	s.Renew(slack)
}
