// Package sphere measures and interpolates along great circles of a sphere with a radius of 6371 km.
// Angles are in degrees. Lengths are whole micrometres, so that their sums do not depend on order.
package sphere

import (
	"math"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

const radian = math.Pi / 180

// Distance returns the Haversine distance between two points.
func Distance(lat1, lon1, lat2, lon2 float64) int64 {
	if length := simd.Arc(lat1, lon1, lat2, lon2); length != simd.LongArc {
		return length
	}
	north, east := math.Sin((lat2-lat1)*radian/2), math.Sin((lon2-lon1)*radian/2)
	h := north*north + math.Cos(lat1*radian)*math.Cos(lat2*radian)*(east*east)
	return int64(math.Round(2 * simd.EarthMicrometres * math.Asin(math.Sqrt(min(h, 1)))))
}

// Steps sets out[i] to the Distance from point i to point i+1.
func Steps(lat, lon []float64, out []int64) {
	simd.Arcs(lat, lon, out)
	for i, length := range out {
		if length == simd.LongArc {
			out[i] = Distance(lat[i], lon[i], lat[i+1], lon[i+1])
		}
	}
}

// Pairs returns the Distance from each even point to the one after it, in the memory of old. That is several times as quick
// as measuring them one by one.
func Pairs(lat, lon []float64, old []int64) []int64 {
	lengths := scratch.Resize(old, max(len(lat)-1, 0))
	simd.Arcs(lat, lon, lengths)
	for i := 0; i < len(lengths); i += 2 {
		if lengths[i] == simd.LongArc {
			lengths[i] = Distance(lat[i], lon[i], lat[i+1], lon[i+1])
		}
		lengths[i/2] = lengths[i]
	}
	return lengths[:len(lat)/2]
}

// Bearing returns the direction in which the great circle from the first point to the second sets off:
// clockwise from north, in [0, 360).
func Bearing(lat1, lon1, lat2, lon2 float64) float64 {
	sin1 := math.Sin(lat1 * radian)
	sinEast, cosEast := math.Sincos((lon2 - lon1) * radian)
	cos2 := math.Cos(lat2 * radian)
	north := math.Sin((lat2-lat1)*radian) + sin1*cos2*(1-cosEast) // keeps its digits on short steps
	return math.Mod(math.Atan2(sinEast*cos2, north)/radian+360, 360)
}

// Between returns the point that lies the given fraction of the way from the first point to the second.
func Between(lat1, lon1, lat2, lon2, fraction float64) (lat, lon float64) {
	return Travel(lat1, lon1, Bearing(lat1, lon1, lat2, lon2), fraction*float64(Distance(lat1, lon1, lat2, lon2)))
}

// Travel returns where the great circle that sets off on a bearing is after so many micrometres.
func Travel(lat, lon, bearing, micrometres float64) (float64, float64) {
	if micrometres == 0 {
		return lat, lon
	}
	sinLat, cosLat := math.Sincos(lat * radian)
	east, north := math.Sincos(bearing * radian)
	sin, cos := math.Sincos(micrometres / simd.EarthMicrometres)
	x, y, z := cos*cosLat-sin*north*sinLat, sin*east, cos*sinLat+sin*north*cosLat // with x in the starting meridian
	return math.Atan2(z, math.Hypot(x, y)) / radian, math.Remainder(lon+math.Atan2(y, x)/radian, 360)
}
