package readme

import (
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

type Ping struct {
	Van      string
	At       time.Time
	Lat, Lon float64
}

func TestSteps(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	first, second, lost := Ping{"a", start, 1, 1}, Ping{"a", start.Add(time.Hour), 2, 1}, Ping{"b", start, 0, 0}
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		steps, rejected := Steps(p.Scope, beam.Create(p.Scope, second, lost, first))
		beamtest.Near(p, steps, 1e-3, geo.Step[Ping]{Row: second, From: geo.Point{Lat: 1, Lon: 1}, Km: 111.195, Duration: time.Hour, Speed: 111.195, Gap: true})
		beamtest.Equal(p, rejected, geo.Rejected[Ping]{Row: lost, Reason: "null_island"})
	})
}
