// Package tracktest makes GPS fixes for tests: single tracks step by step, whole dirty fleets from a seed, and scenes
// whose true distance, stops and traffic are known.
package tracktest

import (
	"math"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/internal/sphere"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

// Epoch is when tracks start.
var Epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A Track builds the fixes of one id. Each method that adds a fix first moves the clock on by the interval.
type Track struct {
	now      geo.Fix
	interval time.Duration
	fixes    []geo.Fix
}

// Start returns a track with one fix, at Epoch, and an interval of ten seconds.
func Start(id string, lat, lon float64) *Track {
	first := geo.Fix{ID: id, Time: Epoch, Lat: lat, Lon: lon}
	return &Track{first, 10 * time.Second, []geo.Fix{first}}
}

// Every sets the interval.
func (t *Track) Every(interval time.Duration) *Track {
	t.interval = interval
	return t
}

// In sets the city of the fixes to come, and of the first if it is the only one so far.
func (t *Track) In(city string) *Track {
	if t.now.City = city; len(t.fixes) == 1 {
		t.fixes[0].City = city
	}
	return t
}

// Drive adds n fixes at a speed in km/h, on a bearing in degrees clockwise from north.
func (t *Track) Drive(n int, speed, bearing float64) *Track {
	for range n {
		t.now.Lat, t.now.Lon = sphere.Travel(t.now.Lat, t.now.Lon, bearing, speed*t.interval.Hours()*1e9)
		t.add(t.now.Lat, t.now.Lon)
	}
	return t
}

// Park adds n fixes at the same place.
func (t *Track) Park(n int) *Track { return t.Drive(n, 0, 0) }

// Silence lets time pass without a fix.
func (t *Track) Silence(d time.Duration) *Track {
	t.now.Time = t.now.Time.Add(d)
	return t
}

// Spike adds a wild fix so many kilometres to the north. The track goes on from where it was.
func (t *Track) Spike(km float64) *Track {
	return t.add(sphere.Travel(t.now.Lat, t.now.Lon, 0, km*1e9))
}

// Teleport adds a fix so many kilometres to the north. The track goes on from there.
func (t *Track) Teleport(km float64) *Track { return t.Drive(1, km/t.interval.Hours(), 0) }

// Blank adds n fixes without a position.
func (t *Track) Blank(n int) *Track {
	for range n {
		t.add(math.NaN(), math.NaN())
	}
	return t
}

// Duplicate repeats the last fix.
func (t *Track) Duplicate() *Track {
	t.fixes = append(t.fixes, t.fixes[len(t.fixes)-1])
	return t
}

func (t *Track) add(lat, lon float64) *Track {
	t.now.Time = t.now.Time.Add(t.interval)
	t.fixes = append(t.fixes, geo.Fix{ID: t.now.ID, Time: t.now.Time, Lat: lat, Lon: lon, City: t.now.City})
	return t
}

// Fixes returns the fixes so far, in order.
func (t *Track) Fixes() []geo.Fix { return slices.Clone(t.fixes) }
