package simd

import "math"

// EarthMicrometres is the radius of the sphere on which distances are measured.
const EarthMicrometres = 6371e9

// LongArc stands for the length of a step that is too long for the series in Arc.
const LongArc = -1

const (
	halfRadian = math.Pi / 360
	// maxHalfAngle limits a step to about 0.57° of latitude and of longitude. The terms that Arc drops then come to
	// less than 1e-17 of its length.
	maxHalfAngle = 0.005
	// Adding rounder to a small positive number leaves the nearest integer in the low bits.
	rounder = 1 << 52
)

// The Taylor series of cos x, of sin x / x and of asin x / x, in x², highest power first.
const (
	cos10 = 1.0 / 2432902008176640000
	cos9  = -1.0 / 6402373705728000
	cos8  = 1.0 / 20922789888000
	cos7  = -1.0 / 87178291200
	cos6  = 1.0 / 479001600
	cos5  = -1.0 / 3628800
	cos4  = 1.0 / 40320
	cos3  = -1.0 / 720
	cos2  = 1.0 / 24
	cos1  = -1.0 / 2
	sin2  = 1.0 / 120
	sin1  = -1.0 / 6
	asin3 = 15.0 / 336
	asin2 = 3.0 / 40
	asin1 = 1.0 / 6
)

// Arcs sets out[i] to the Arc from point i to point i+1.
func Arcs(lat, lon []float64, out []int64) {
	if len(out) > 0 {
		best.arcs(lat[:len(out)+1], lon[:len(out)+1], out)
	}
}

func arcsGo(lat, lon []float64, out []int64) {
	for i := range out {
		out[i] = Arc(lat[i], lon[i], lat[i+1], lon[i+1])
	}
}

// Arc returns the Haversine distance of a short step in micrometres, or LongArc.
// It needs one cosine, not two, since cos a · cos b = cos² ((a+b)/2) − sin² ((a−b)/2).
func Arc(lat1, lon1, lat2, lon2 float64) int64 {
	u, v, mid := (lat2-lat1)*halfRadian, (lon2-lon1)*halfRadian, (lat2+lat1)*halfRadian
	u2, v2, x := u*u, v*v, mid*mid
	if !(u2 <= maxHalfAngle*maxHalfAngle && v2 <= maxHalfAngle*maxHalfAngle) {
		return LongArc
	}
	cos := term(term(term(term(term(cos10, x, cos9), x, cos8), x, cos7), x, cos6), x, cos5)
	cos = term(term(term(term(term(cos, x, cos4), x, cos3), x, cos2), x, cos1), x, 1)
	sinU, sinV := term(term(sin2, u2, sin1), u2, 1)*u, term(term(sin2, v2, sin1), v2, 1)*v
	north := float64(sinU * sinU)
	h := term(float64(cos*cos)-north, sinV*sinV, north)
	angle := term(term(term(asin3, h, asin2), h, asin1), h, 1) * math.Sqrt(h)
	return int64(math.Float64bits(term(angle, 2*EarthMicrometres, rounder)) - math.Float64bits(rounder))
}

// term is one step of Horner's rule.
func term(sum, x, coefficient float64) float64 { return float64(sum*x) + coefficient }
