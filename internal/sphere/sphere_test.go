package sphere

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestDistanceIsHaversineToAMicrometre(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		size := math.Pow10(2 - rng.IntN(9))
		lat1, lon1 := []float64{90, 89.99, -89.5, rng.Float64()*180 - 90}[min(rng.IntN(12), 3)], rng.Float64()*360-180
		lat2, lon2 := max(-90, min(90, lat1+rng.NormFloat64()*size)), math.Remainder(lon1+rng.NormFloat64()*size, 360)
		h := math.Pow(math.Sin((lat2-lat1)*radian/2), 2) + math.Cos(lat1*radian)*math.Cos(lat2*radian)*math.Pow(math.Sin((lon2-lon1)*radian/2), 2)
		want := 2 * 6371e9 * math.Asin(math.Sqrt(min(h, 1)))
		got := Distance(lat1, lon1, lat2, lon2)
		if !(math.Abs(float64(got)-want) <= 0.6+1e-12*want) {
			t.Fatalf("Distance(%v, %v, %v, %v) = %d, want %v", lat1, lon1, lat2, lon2, got, want)
		}
	}
}

func TestBearingAndBetween(t *testing.T) {
	for _, c := range []struct{ lat1, lon1, lat2, lon2, bearing, midLat, midLon float64 }{
		{0, 0, 10, 0, 0, 5, 0},
		{0, 179, 0, -177, 90, 0, -179},
		{10, 5, -10, 5, 180, 0, 5},
		{0, 1e-6, 0, -1e-6, 270, 0, 0},
		{45, 0, 45, 90, 54.735610317245346, 54.735610317245346, 45},
		{3, 4, 3, 4, 0, 3, 4},
	} {
		lat, lon := Between(c.lat1, c.lon1, c.lat2, c.lon2, 0.5)
		if bearing := Bearing(c.lat1, c.lon1, c.lat2, c.lon2); !(math.Abs(bearing-c.bearing)+math.Abs(lat-c.midLat)+math.Abs(lon-c.midLon) < 1e-9) {
			t.Errorf("%+v: got bearing %v and middle %v, %v", c, bearing, lat, lon)
		}
	}
}
