package geo_test

import (
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/tracktest"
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

func ExampleStops() {
	day := tracktest.Start("van", 48.85, 2.35).Drive(30, 40, 90).Park(60).Drive(30, 40, 0).Fixes()
	for _, stop := range beamtest.Collect[geo.Stop](func(s beam.Scope) beam.PCollection {
		return geo.Stops(s, beam.CreateList(s, day), geo.Itself, geo.DefaultParams())
	}) {
		fmt.Printf("%s stopped for %v at %.3f, %.3f\n", stop.ID, stop.End.Sub(stop.Start), stop.Lat, stop.Lon)
	}
	// Output: van stopped for 10m0s at 48.850, 2.396
}

func ExampleTrips() {
	day := tracktest.Start("van", 48.85, 2.35).Drive(30, 40, 90).Park(60).Drive(30, 60, 0).Fixes()
	for _, trip := range beamtest.Collect[geo.Trip](func(s beam.Scope) beam.PCollection {
		return geo.Trips(s, beam.CreateList(s, day), geo.Itself, geo.DefaultParams())
	}) {
		fmt.Printf("%.1f km at %.0f km/h\n", trip.Km, trip.MeanSpeed)
	}
	// Unordered output:
	// 3.3 km at 40 km/h
	// 5.0 km at 60 km/h
}

func ExampleHotSpots() {
	day := tracktest.Start("van", 48.85, 2.35).Drive(1, 9, 90).Fixes()
	for _, spot := range beamtest.Collect[geo.HotSpot](func(s beam.Scope) beam.PCollection {
		return geo.HotSpots(s, beam.CreateList(s, day), geo.Itself, geo.DefaultParams())
	}) {
		fmt.Printf("%s at %d o'clock: %.0f km/h\n", spot.Geohash, spot.Hour, spot.MeanSpeed)
	}
	// Output: u09tvk at 0 o'clock: 9 km/h
}
