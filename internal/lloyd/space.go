package lloyd

import (
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// A Space says how to measure and add up points. Each slice has a value for each feature.
type Space struct {
	Factor []float64 // scales a difference
	Grid   []float64 // the power of two that brings the largest value to 62 bits

	// Devices screen in float32, on (value − Origin) × Lens. Origin and Zoom affect only how fast that is.
	Origin []float64
	Zoom   float64 // scales a distance to the screen's units
	// Middle takes the place of Origin in float16, where rounding is no reason to leave the points uncentred.
	Middle []float64
}

// spaceAround returns a space for finding the nearest of the given centroids.
func spaceAround(centroids, factor []float64) *Space {
	s, k := &Space{Factor: factor, Origin: make([]float64, len(factor))}, len(centroids)/len(factor)
	values := make([]float64, k)
	for d := range s.Origin {
		for c := range values {
			values[c] = centroids[c*len(factor)+d]
		}
		slices.Sort(values)
		s.Origin[d] = values[k/2] // unlike the mean, not drawn away by an outlier's cluster
	}
	s.Middle = s.Origin
	var widest float64
	for centroid := range slices.Chunk(centroids, len(factor)) {
		widest = max(widest, s.Square(centroid, s.Origin))
	}
	s.zoomTo(widest)
	return s
}

// zoomTo keeps squares of about the given size far from the ends of float32's range.
func (s *Space) zoomTo(square float64) {
	if s.Zoom = 1; square > 0 {
		s.Zoom = min(max(1/math.Sqrt(square), 1e-100), 1e100)
	}
}

// Lens returns a power of two near the feature's Factor × Zoom. It rounds nothing, so a value that came as a float32 is
// still itself on the screen.
func (s *Space) Lens(feature int) float64 {
	_, exponent := math.Frexp(s.Factor[feature] * s.Zoom)
	if s.Factor[feature] == 0 {
		return 0
	}
	return math.Ldexp(1, exponent)
}

// Dims returns the number of features.
func (s *Space) Dims() int { return len(s.Factor) }

// Square returns the squared distance between two points. Every device agrees with it to the last bit.
func (s *Space) Square(a, b []float64) (square float64) {
	a, b = a[:len(s.Factor)], b[:len(s.Factor)]
	for d, factor := range s.Factor {
		delta := (a[d] - b[d]) * factor
		square += float64(delta * delta)
	}
	return square
}

// AddSquares adds one feature's part of Square to the squares of some points, given the feature of their centroids.
func (s *Space) AddSquares(feature int, values []float64, clusters []int32, centroids, squares []float64) {
	factor, dims := s.Factor[feature], s.Dims()
	clusters, squares, centroids = clusters[:len(values)], squares[:len(values)], centroids[feature:]
	for i, x := range values {
		delta := (x - centroids[int(clusters[i])*dims]) * factor
		squares[i] += float64(delta * delta)
	}
}

// Means returns the mean of each cluster, or its old centroid if it is empty.
func (s *Space) Means(sums *Sums, old []float64) []float64 {
	const valuesAtOnce = 8 << 10
	means, dims := make([]float64, len(old)), s.Dims()
	step := max(valuesAtOnce/dims, 1)
	_ = cores.Each((len(sums.Weights)+step-1)/step, func(i int) error { // which cannot fail
		for c := i * step; c < min((i+1)*step, len(sums.Weights)); c++ {
			mean := means[c*dims:][:dims]
			if sums.Weights[c] == 0 {
				copy(mean, old[c*dims:])
				continue
			}
			for d, total := range sums.Totals[c*dims:][:dims] {
				mean[d] = total.Mean(sums.Weights[c]) / s.Grid[d]
			}
		}
		return nil
	})
	return means
}

// A Table is centroids as devices screen with them, in float32.
//
// A centroid's score for a point p is |c|² − 2p·c. However that sum is ordered or fused, the nearest centroid's score is
// below Gain × the lowest score + Margin × |p|² + Floor. So only where two pass that test must a device turn to Square.
type Table struct {
	Rows                []float32 // for each centroid, |c|² and then −2c, weighted
	Weights             []float32 // by feature: what Lens leaves out of a product
	Gain, Margin, Floor float32
}

// Table prepares centroids for screening.
func (s *Space) Table(centroids []float64) Table {
	// A score is off by at most (dims+5) roundings of |c|² + 2|p||c|, which is under 5|p|² + 3|p−c|². Two scores are
	// compared, and the threshold has roundings of its own.
	slip := 2.1 * float32(s.Dims()+7) * 0x1p-24
	t := Table{make([]float32, len(centroids)/s.Dims()*(s.Dims()+1)), make([]float32, s.Dims()), 1 + 3*slip, 8 * slip, 1e-30}
	rest := make([]float64, s.Dims())
	for d, factor := range s.Factor {
		rest[d], _ = math.Frexp(factor * s.Zoom)
		t.Weights[d] = float32(rest[d] * rest[d])
	}
	for row := range slices.Chunk(t.Rows, s.Dims()+1) {
		var norm float64
		for d, factor := range s.Factor {
			z := (centroids[d] - s.Origin[d]) * (factor * s.Zoom)
			row[1+d], norm = float32(-2*z*rest[d]), norm+z*z
		}
		if row[0], centroids = float32(norm), centroids[s.Dims():]; !(norm < 1e16) { // a score could overflow
			clear(t.Rows)
			t.Floor = float32(math.Inf(1))
			break
		}
	}
	return t
}

// SpaceOfModel returns the space in which to assign points to a model's centroids.
func SpaceOfModel(centroids, deviations []float64) *Space {
	factors := make([]float64, len(deviations))
	for d, deviation := range deviations {
		factors[d] = Factor(deviation)
	}
	return spaceAround(centroids, factors)
}
