package track

import (
	"math"

	"github.com/trackbeam/trackbeam/internal/simd"
)

// A ruler bounds short distances on a flat map, which is several times as quick as measuring them.
type ruler struct {
	south, north float64
	// Within flatDegrees of those latitudes, a degree of longitude is between these shares of one of latitude.
	narrowest, widest float64
}

const (
	shortDegree, longDegree  = 111e9, 111.4e9
	nearDegrees, flatDegrees = 0.25, 0.5
)

// moveTo readies the ruler for distances from a latitude.
func (r *ruler) moveTo(lat float64) {
	if !(r.south < lat && lat < r.north) {
		r.rescale(lat)
	}
}

//go:noinline
func (r *ruler) rescale(lat float64) {
	const radian = math.Pi / 180
	r.south, r.north = lat-nearDegrees, lat+nearDegrees
	r.narrowest = max(math.Cos((math.Abs(lat)+nearDegrees+flatDegrees)*radian), 0)
	r.widest = math.Cos(max(math.Abs(lat)-nearDegrees-flatDegrees, 0) * radian)
}

// surelyWithin returns a square of flat degrees, by widest, up to which a distance is at most so many micrometres.
func surelyWithin(micrometres int64) float64 {
	degrees := min(float64(micrometres-1)*(1/longDegree), flatDegrees)
	return degrees * math.Abs(degrees)
}

// apart reports whether two fixes are more than so many micrometres from each other.
func (r *ruler) apart(p *Path, i, j int, micrometres int64) bool {
	r.moveTo(p.Lats[i])
	north, east := p.Lats[i]-p.Lats[j], p.Lons[i]-p.Lons[j]
	if most := east * r.widest; north*north+most*most < surelyWithin(micrometres) {
		return false
	}
	beyond, least := float64(micrometres+1)*(1/shortDegree), east*r.narrowest
	if north*north+least*least > beyond*beyond && north*north+east*east < flatDegrees*flatDegrees {
		return true
	}
	return p.between(i, j).Micrometres > micrometres
}

// surelyNear returns a number of fixes from the start of a run on that are all within so many micrometres of fix i.
func (r *ruler) surelyNear(p *Path, i int, fixes Run, micrometres int64) int {
	r.moveTo(p.Lats[i])
	return p.inRing(i, fixes, r.widest, -1, surelyWithin(micrometres))
}

// surelyFar is surelyNear for those that are further away.
func (r *ruler) surelyFar(p *Path, i int, fixes Run, micrometres int64) int {
	r.moveTo(p.Lats[i])
	beyond, flat := float64(micrometres+1)*(1/shortDegree), flatDegrees*r.narrowest
	return p.inRing(i, fixes, r.narrowest, beyond*beyond, flat*flat)
}

// inRing is simd.Ring.Holds around fix i.
func (p *Path) inRing(i int, fixes Run, scale, inner, outer float64) int {
	var ring simd.Ring // A literal would be copied just after it is written, which stalls.
	ring.X, ring.Y = p.Lats[i], p.Lons[i]
	ring.Scale, ring.Inner, ring.Outer = scale, inner, outer
	return ring.Holds(p.Lats[fixes.Lo:fixes.Hi], p.Lons[fixes.Lo:fixes.Hi])
}

// leastDistance returns a distance that none of some fixes is within of fix i.
func (r *ruler) leastDistance(p *Path, i int, fixes Run) int64 {
	r.moveTo(p.Lats[i])
	least := uint64(math.MaxUint64) // Squares order as their bits do, whose minimum is quicker.
	for k := fixes.Lo; k < fixes.Hi; k++ {
		north, east := p.Lats[k]-p.Lats[i], p.Lons[k]-p.Lons[i]
		if north*north+east*east >= flatDegrees*flatDegrees {
			return 0
		}
		east *= r.narrowest
		least = min(least, math.Float64bits(north*north+east*east))
	}
	return int64(math.Sqrt(math.Float64frombits(least))*shortDegree) - 1
}
