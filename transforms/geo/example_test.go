package geo_test

import (
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

type Ping struct {
	Truck    string
	Minute   int
	Lat, Lon float64
}

func fixOf(p Ping) geo.Fix {
	return geo.Fix{ID: p.Truck, Time: time.Unix(int64(p.Minute)*60, 0), Lat: p.Lat, Lon: p.Lon}
}

func init() { geo.Register(fixOf) }

func pings(s beam.Scope) beam.PCollection {
	return beam.Create(s, Ping{"t1", 0, 48.85, 2.35}, Ping{"t1", 1, 51.5, -0.1}, Ping{"t1", 2, 48.86, 2.35}, Ping{"t1", 3, 0, 0})
}

func ExampleCleanSteps() {
	for _, step := range beamtest.Collect[geo.Step[Ping]](func(s beam.Scope) beam.PCollection {
		steps, _ := geo.CleanSteps(s, pings(s), fixOf, geo.DefaultParams())
		return steps
	}) {
		fmt.Printf("%.2f km in %v, at %.0f km/h, bearing %.0f°\n", step.Km, step.Duration, step.Speed, step.Bearing)
	}
	// Output: 1.11 km in 2m0s, at 33 km/h, bearing 0°
}

func ExampleDropSpikes() {
	fmt.Println(beamtest.Collect[geo.Rejected[Ping]](func(s beam.Scope) beam.PCollection {
		_, rejected := geo.DropSpikes(s, pings(s), fixOf, geo.DefaultParams())
		return rejected
	}))
	// Output: [{{t1 1 51.5 -0.1} spike} {{t1 3 0 0} null_island}]
}
