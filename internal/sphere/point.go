package sphere

import (
	"cmp"
	"math"
)

// A Point is a position in degrees. A missing coordinate is NaN.
type Point struct{ Lat, Lon float64 }

// Blank reports whether a coordinate is missing.
func (p Point) Blank() bool { return math.IsNaN(p.Lat + p.Lon) }

// Compare orders points by latitude and then longitude, with blank ones last.
func (p Point) Compare(o Point) int {
	switch {
	case p.Blank() == o.Blank():
		return cmp.Or(cmp.Compare(p.Lat, o.Lat), cmp.Compare(p.Lon, o.Lon))
	case p.Blank():
		return 1
	}
	return -1
}

// MicrometresTo returns the Haversine distance to o.
func (p Point) MicrometresTo(o Point) int64 { return Distance(p.Lat, p.Lon, o.Lat, o.Lon) }
