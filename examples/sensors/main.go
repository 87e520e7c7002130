// Command sensors has no GPS in it: it fills the holes in some temperature readings and reports sudden changes.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Reading has a temperature of NaN if the sensor gave none.
type Reading struct {
	Sensor  string
	At      time.Time
	Celsius float64
}

func bySensor(r Reading) (string, time.Time) { return r.Sensor, r.At }

func carryOver(r, earlier Reading) Reading {
	if math.IsNaN(r.Celsius) {
		r.Celsius = earlier.Celsius
	}
	return r
}

func printJumps(p lag.Pair[Reading]) {
	if delta := p.Row.Celsius - p.Other.Celsius; p.Found && math.Abs(delta) > 5 {
		fmt.Printf("%s changed by %+.1f °C at %s\n", p.Row.Sensor, delta, p.Row.At.Format("15:04"))
	}
}

func init() {
	lag.Register(bySensor)
	beam.RegisterFunction(carryOver)
	register.Function1x0(printJumps)
}

func main() {
	flag.Parse()
	beam.Init()
	p, s := beam.NewPipelineWithRoot()
	hour := func(n int) time.Time { return time.Date(2026, 3, 2, n, 0, 0, 0, time.UTC) }
	readings := beam.Create(s,
		Reading{"freezer", hour(3), -9.5}, Reading{"freezer", hour(1), -18}, Reading{"freezer", hour(2), math.NaN()},
		Reading{"cellar", hour(1), 12}, Reading{"cellar", hour(2), 12.5},
	)
	filled := lag.FillForward(s, readings, bySensor, carryOver)
	beam.ParDo0(s, printJumps, lag.Lag(s, filled, bySensor, 1))
	if err := beamx.Run(context.Background(), p); err != nil {
		log.Fatal(err)
	}
}
