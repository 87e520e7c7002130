package track

import "math"

// A ruler bounds short distances on a flat map, which is several times as quick as measuring them.
type ruler struct {
	// Within a degree of this latitude, one of longitude is between these shares of one of latitude.
	near, narrowest, widest float64
}

const shortDegree, longDegree, flatDegrees = 111e9, 111.4e9, 0.5

func (r *ruler) moveTo(lat float64) {
	if math.Abs(lat-r.near) > flatDegrees || r.widest == 0 {
		r.rescale(lat)
	}
}

func (r *ruler) rescale(lat float64) {
	const radian = math.Pi / 180
	r.near = lat
	r.narrowest = max(math.Cos((math.Abs(lat)+1.1)*radian), 0)
	r.widest = math.Cos(max(math.Abs(lat)-1.1, 0) * radian)
}

func (r *ruler) roughlyApart(a, b Point, micrometres int64) (apart, known bool) {
	r.moveTo(a.Lat)
	north, east := a.Lat-b.Lat, a.Lon-b.Lon
	if north*north+east*east >= flatDegrees*flatDegrees {
		return false, false
	}
	within, most := float64(micrometres-1)*(1/longDegree), east*r.widest
	if north*north+most*most < within*math.Abs(within) {
		return false, true
	}
	beyond, least := float64(micrometres+1)*(1/shortDegree), east*r.narrowest
	return true, north*north+least*least > beyond*beyond
}

// leastDistance returns a distance that none of some fixes is within of fix i.
func (r *ruler) leastDistance(p *Path, i int, fixes Run) int64 {
	r.moveTo(p.Lats[i])
	least := flatDegrees * flatDegrees
	for k := fixes.Lo; k < fixes.Hi; k++ {
		north, east := p.Lats[k]-p.Lats[i], p.Lons[k]-p.Lons[i]
		if north*north+east*east >= flatDegrees*flatDegrees {
			return 0
		}
		east *= r.narrowest
		least = min(least, north*north+east*east)
	}
	return int64(math.Sqrt(least)*shortDegree) - 1
}
