package oracle

import (
	"math"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// Legs returns the stops and trips among one track's steps, which are those of JobSteps.
func (r Rules) Legs(steps []Step) (stops []geo.Stop, trips []geo.Trip) {
	stopped, strides := r.Stopped(steps), r.Strides(steps)
	for lo, hi := 0, 0; lo < len(steps); lo = max(hi, lo+1) {
		hi = lo
		for hi < len(steps) && stopped[hi] == stopped[lo] && (stopped[hi] || !steps[hi].Gap) {
			hi++
		}
		if hi == lo {
			continue
		}
		from, to := steps[lo].From, steps[hi-1].To
		way, top := sum(strides, from.Time, to.Time)
		var city *string
		if steps[lo].To.City != "" {
			city = &steps[lo].To.City
		}
		seconds, fixes := to.Time.Sub(from.Time).Seconds(), int64(hi-lo+1)
		if stopped[lo] {
			lat, lon := r.centre(steps[lo:hi])
			stops = append(stops, geo.Stop{City: city, ID: from.ID, Start: from.Time, End: to.Time, Seconds: seconds, Fixes: fixes, Km: way.Km, Lat: lat, Lon: lon})
		} else if way.Km > 0 {
			trips = append(trips, geo.Trip{
				City: city, ID: from.ID, Start: from.Time, End: to.Time, Seconds: seconds, Fixes: fixes, Km: way.Km,
				StartLat: from.Lat, StartLon: from.Lon, EndLat: to.Lat, EndLon: to.Lon, MeanSpeed: way.speed(), TopSpeed: max(top, way.speed()),
			})
		}
	}
	return stops, trips
}

// sum adds up the strides but gaps that end after one time and by another, and finds the top speed of two in a row.
func sum(strides []Stride, after, until time.Time) (way Step, top float64) {
	speed := func(s Stride) float64 { return s.Km / s.Duration.Hours() }
	for i, s := range strides {
		if s.Gap || !s.To.Time.After(after) || s.To.Time.After(until) {
			continue
		}
		way.add(s)
		if i > 0 && s.UnderWay() && strides[i-1].UnderWay() && strides[i-1].To.Time.Equal(s.From.Time) {
			top = max(top, min(speed(s), speed(strides[i-1])))
		}
	}
	return way, top
}

// centre returns the mean position of a stop's fixes. One at which a tracker woke some way off counts as the one before it.
func (r Rules) centre(steps []Step) (lat, lon float64) {
	from := steps[0].From
	lat, east := from.Lat, 0.0
	for _, step := range steps {
		fix := step.To
		if step.Duration >= r.duration() && step.Km > r.radius() {
			fix = step.From
		}
		lat += fix.Lat
		east += math.Remainder(fix.Lon-from.Lon, 360)
	}
	fixes := float64(len(steps) + 1)
	return lat / fixes, math.Remainder(from.Lon+east/fixes, 360)
}
