package geo

import (
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Stop is a row of StopsSchema: a time that a vehicle stayed in one place.
type Stop struct {
	City    *string   `columnar:"city"` // folded
	ID      string    `columnar:"id"`
	Start   time.Time `columnar:"start"`
	End     time.Time `columnar:"end"`
	Seconds float64   `columnar:"seconds"`
	Fixes   int64     `columnar:"fixes"`
	Km      float64   `columnar:"km"`  // the way in and out, without drift or gaps
	Lat     float64   `columnar:"lat"` // the mean of the fixes
	Lon     float64   `columnar:"lon"`
}

// A Trip is a row of TripsSchema: the movement between stops and gaps.
type Trip struct {
	City      *string   `columnar:"city"` // folded, at the start
	ID        string    `columnar:"id"`
	Start     time.Time `columnar:"start"`
	End       time.Time `columnar:"end"`
	Seconds   float64   `columnar:"seconds"`
	Fixes     int64     `columnar:"fixes"`
	Km        float64   `columnar:"km"`
	StartLat  float64   `columnar:"start_lat"`
	StartLon  float64   `columnar:"start_lon"`
	EndLat    float64   `columnar:"end_lat"`
	EndLon    float64   `columnar:"end_lon"`
	MeanSpeed float64   `columnar:"mean_speed"` // km/h
	TopSpeed  float64   `columnar:"top_speed"`  // that was held for two strides
}

// StopsSchema returns the columns of Outputs.Stops.
func StopsSchema() columnar.Schema { return columnar.SchemaOf[Stop]() }

// TripsSchema returns the columns of Outputs.Trips.
func TripsSchema() columnar.Schema { return columnar.SchemaOf[Trip]() }

// Stops cleans fixes as CleanSteps does, and returns a PCollection<Stop>. It does not list the rows that it turns away.
// Analyze gives those, and any of the tables, in one shuffle.
func Stops[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, options ...lag.Option) beam.PCollection {
	s = s.Scope("geo.Stops")
	blocks, _ := Pack(s, rows, fixOf)
	return columnar.ToRows[Stop](s, Analyze(s, blocks, p, Tables{Stops: true}, options...).Stops)
}

// Trips is Stops for a PCollection<Trip>.
func Trips[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, options ...lag.Option) beam.PCollection {
	s = s.Scope("geo.Trips")
	blocks, _ := Pack(s, rows, fixOf)
	return columnar.ToRows[Trip](s, Analyze(s, blocks, p, Tables{Trips: true}, options...).Trips)
}

// legTables collect the stops and trips that are wanted.
type legTables struct {
	Want         Tables
	Stops, Trips *columnar.Batch
}

func (t *legTables) add(id []byte, leg *track.Leg, tally *Tally) {
	b, schema, count := &t.Trips, TripsSchema, &tally.Trips
	if leg.Stop {
		b, schema, count = &t.Stops, StopsSchema, &tally.Stops
	}
	if !leg.Counts() || leg.Stop && !t.Want.Stops || !leg.Stop && !t.Want.Trips {
		return
	}
	if *count++; *b == nil {
		*b = columnar.NewBatch(schema())
	}
	c := (*b).Columns
	if leg.City == "" {
		c[0].AppendNull()
	} else {
		c[0].Text.AppendString(leg.City)
	}
	c[1].Text.Append(id)
	c[2].Ints, c[3].Ints, c[5].Ints = append(c[2].Ints, leg.From.Time), append(c[3].Ints, leg.To.Time), append(c[5].Ints, leg.Steps+1)
	c[4].Floats, c[6].Floats = append(c[4].Floats, float64(leg.To.Time-leg.From.Time)/1e6), append(c[6].Floats, leg.Timed.Km())
	rest := [...]float64{leg.From.Lat, leg.From.Lon, leg.To.Lat, leg.To.Lon, leg.Timed.Speed(), max(leg.TopSpeed, leg.Timed.Speed())}
	if leg.Stop {
		centre := leg.Centre()
		rest[0], rest[1] = centre.Lat, centre.Lon
	}
	for i := range c[7:] {
		c[7+i].Floats = append(c[7+i].Floats, rest[i])
	}
}

// joinLegsFn takes the legs at the ends of an id's time slices, which may go on in the next.
type joinLegsFn struct {
	Rules track.Rules
	Want  Tables
}

func (fn *joinLegsFn) ProcessElement(id string, parts func(**track.Leg) bool, tallies func(*Tally), stops, trips func(*columnar.Batch)) {
	var legs []track.Leg
	for part := range wire.Values(parts) {
		legs = append(legs, *part)
	}
	tables, tally := legTables{Want: fn.Want}, new(Tally)
	for _, leg := range fn.Rules.JoinLegs(legs) {
		tables.add([]byte(id), &leg, tally)
	}
	tallies(tally)
	emitRows(stops, tables.Stops)
	emitRows(trips, tables.Trips)
}
