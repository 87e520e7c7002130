// Command deliveries is a pipeline on a struct of its own: it cleans the pings of some vans and adds up how far each drove.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A Ping is what a van's tracker sends.
type Ping struct {
	Van      string
	At       time.Time
	Lat, Lon float64
	Parcels  int
}

func fixOf(p Ping) geo.Fix { return geo.Fix{ID: p.Van, Time: p.At, Lat: p.Lat, Lon: p.Lon} }

func loadedKm(step geo.Step[Ping], emit func(string, float64)) {
	if step.Row.Parcels > 0 && !step.Teleport {
		emit(step.Row.Van, step.Km)
	}
}

func sum(a, b float64) float64 { return a + b }

func printTotal(van string, km float64) { fmt.Printf("%s drove %.2f km with a load\n", van, km) }

func printRejected(r geo.Rejected[Ping]) { fmt.Printf("%s sent a bad ping: %s\n", r.Row.Van, r.Reason) }

func init() {
	geo.Register(fixOf)
	register.Function2x0(loadedKm)
	register.Function2x1(sum)
	register.Function2x0(printTotal)
	register.Function1x0(printRejected)
}

// LoadedKm returns the kilometres that each van drove with parcels on board, and the pings that could not be right.
func LoadedKm(s beam.Scope, pings beam.PCollection) (km, rejected beam.PCollection) {
	steps, rejected := geo.CleanSteps(s, pings, fixOf, geo.DefaultParams())
	return combine.PerKey(s, sum, beam.ParDo(s, loadedKm, steps), combine.Auto()), rejected
}

func main() {
	flag.Parse()
	beam.Init()
	p, s := beam.NewPipelineWithRoot()
	minute := func(n int) time.Time { return time.Date(2026, 3, 2, 9, n, 0, 0, time.UTC) }
	km, rejected := LoadedKm(s, beam.Create(s,
		Ping{"north", minute(2), 38.74, -9.14, 3},
		Ping{"north", minute(0), 38.72, -9.14, 3},
		Ping{"north", minute(1), 48.85, 2.35, 3},
		Ping{"north", minute(3), 38.75, -9.14, 0},
		Ping{"south", minute(0), 0, 0, 1},
	))
	beam.ParDo0(s, printTotal, km)
	beam.ParDo0(s, printRejected, rejected)
	if err := beamx.Run(context.Background(), p); err != nil {
		log.Fatal(err)
	}
}
