package oracle

import (
	"math"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// Stopped says of each of a track's steps whether it is in a stop.
func (r Rules) Stopped(steps []Step) []bool {
	stopped := make([]bool, len(steps))
	for first := range steps {
		for last := first; last < len(steps) && Km(steps[first].From, steps[last].To)*1000 <= r.StopRadius; last++ {
			if steps[last].To.Time.Sub(steps[first].From.Time) >= r.StopDuration {
				for i := first; i <= last; i++ {
					stopped[i] = true
				}
				break
			}
		}
	}
	return stopped
}

// Legs returns the stops and trips among one track's steps.
func (r Rules) Legs(steps []Step) (stops []geo.Stop, trips []geo.Trip) {
	stopped := r.Stopped(steps)
	for lo, hi := 0, 0; lo < len(steps); lo = max(hi, lo+1) {
		var km, top float64
		var took time.Duration
		from := steps[lo].From
		lat, east := from.Lat, 0.0
		for hi = lo; hi < len(steps) && stopped[hi] == stopped[lo] && (stopped[hi] || !steps[hi].Gap); hi++ {
			s := steps[hi]
			if lat, east = lat+s.To.Lat, east+math.Remainder(s.To.Lon-from.Lon, 360); !s.Gap && !s.Teleport {
				km, took, top = km+s.Km, took+s.Duration, max(top, s.Km/s.Duration.Hours())
			}
		}
		var city *string
		if steps[lo].To.City != "" {
			city = &steps[lo].To.City
		}
		to, fixes := steps[max(hi-1, lo)].To, int64(hi-lo+1)
		if seconds := to.Time.Sub(from.Time).Seconds(); stopped[lo] {
			stops = append(stops, geo.Stop{
				City: city, ID: from.ID, Start: from.Time, End: to.Time, Seconds: seconds, Fixes: fixes, Km: km,
				Lat: lat / float64(fixes), Lon: math.Remainder(from.Lon+east/float64(fixes), 360),
			})
		} else if km > 0 {
			trips = append(trips, geo.Trip{
				City: city, ID: from.ID, Start: from.Time, End: to.Time, Seconds: seconds, Fixes: fixes, Km: km,
				StartLat: from.Lat, StartLon: from.Lon, EndLat: to.Lat, EndLon: to.Lon, MeanSpeed: km / took.Hours(), TopSpeed: top,
			})
		}
	}
	return stops, trips
}
