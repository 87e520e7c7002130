package simd

// A Ring is the points of a flat map, whose second axis is scaled, that have a square of their distance from a centre
// strictly between two others.
type Ring struct{ X, Y, Scale, Inner, Outer float64 }

// Holds returns a number of points from the first on that are all in the ring. It may leave out up to three more that are.
func (r *Ring) Holds(x, y []float64) int {
	n := 0
	if fours := len(x) &^ 3; accelerate && fours > 0 {
		if n = ringAVX2(x[:fours], y[:fours], &r.X); n > 0 {
			return n
		}
	}
	for y = y[:len(x)]; n < len(x); n++ {
		dx, dy := r.X-x[n], (r.Y-y[n])*r.Scale
		if square := float64(dx*dx) + float64(dy*dy); !(r.Inner < square && square < r.Outer) {
			break
		}
	}
	return n
}
