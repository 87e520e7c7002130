package geo

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/trackbeam/trackbeam/internal/track"
)

// A Jam is a cell in which many vehicles are much slower at some hours than they are there at better ones. Its HotSpot is
// of the hour that loses most time, has no Geohash, and counts Vehicles only as far as 64.
type Jam struct {
	HotSpot
	FreeSpeed   float64 // km/h in the faster half of the cell's hours
	LostSeconds float64 // in all of its slow hours, among the strides that were sampled
}

const (
	leastJamVehicles, leastJamStrides = 5, 20
	jammedShare                       = 0.6 // of the free speed
)

// Jams returns the congested cells, from the one that loses most time. Judged is how many cells had the traffic to tell.
func (s *Sketch) Jams() (jams []Jam, judged int) {
	spots := sortedSpots(&s.Placed, func(t *track.Traffic) bool {
		return bits.OnesCount64(t.Hashes) >= leastJamVehicles && t.Steps >= leastJamStrides
	})
	var all track.Traffic
	for _, t := range spots {
		all.Add(t)
	}
	for len(spots) > 0 {
		n := 1
		for n < len(spots) && spots[n].Spot.Cell() == spots[0].Spot.Cell() {
			n++
		}
		if n > 1 {
			judged++
		}
		// A terminal or a depot is slow at its best, and the waiting there varies by the timetable.
		if jam := jamOf(spots[:n], halved(placedMesh, s.PlacedHalvings)); jam.LostSeconds > 0 && jam.FreeSpeed > jammedShare*all.Speed() {
			jams = append(jams, jam)
		}
		spots = spots[n:]
	}
	slices.SortStableFunc(jams, func(a, b Jam) int { return cmp.Compare(b.LostSeconds, a.LostSeconds) })
	return jams, judged
}

// jamOf compares the hours of one cell, which it sorts.
func jamOf(hours []*track.Traffic, mesh track.Mesh) (jam Jam) {
	slices.SortStableFunc(hours, func(a, b *track.Traffic) int { return cmp.Compare(b.Speed(), a.Speed()) })
	var free track.Traffic
	for _, t := range hours[:(len(hours)+1)/2] {
		free.Add(t)
	}
	jam.FreeSpeed = free.Speed()
	var worst float64
	for _, t := range hours {
		if t.Speed() >= jammedShare*jam.FreeSpeed {
			continue
		}
		lost := float64(t.Millis) / 1000 * (1 - t.Speed()/jam.FreeSpeed)
		jam.LostSeconds += lost
		if lost > worst {
			_, _, hour := t.Spot.Place()
			worst, jam.HotSpot = lost, hotSpotOf(t, mesh)
			jam.Hour, jam.Vehicles = int64(hour), int64(bits.OnesCount64(t.Hashes))
		}
	}
	return jam
}
