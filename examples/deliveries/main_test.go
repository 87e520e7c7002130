package main

import (
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

func TestLoadedKm(t *testing.T) {
	// At 36 km/h, each ten-second step is 100 m. The spike is the sixth ping.
	var pings []Ping
	for _, fix := range tracktest.Start("north", 38.72, -9.14).Drive(4, 36, 90).Spike(50).Drive(6, 36, 0).Fixes() {
		pings = append(pings, Ping{fix.ID, fix.Time, fix.Lat, fix.Lon, 1})
	}
	beamtest.Run(t, func(p *beamtest.Pipeline) { // on the direct runner, then on Prism
		km, rejected := LoadedKm(p.Scope, beam.CreateList(p.Scope, pings))
		beamtest.Near(p, km, 1e-6, beamtest.KV[string, float64]{Key: "north", Value: 1})
		beamtest.Equal(p, rejected, geo.Rejected[Ping]{Row: pings[5], Reason: "spike"})
	})
}
