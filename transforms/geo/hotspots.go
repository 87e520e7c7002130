package geo

import (
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/mmcloughlin/geohash"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A HotSpot is a row of HotSpotsSchema: the travel through a geohash cell in one hour of the day, without gaps, teleports
// and stops. Each stride is shared among the cells on its straight line.
type HotSpot struct {
	Geohash    string  `columnar:"geohash"`
	Hour       int64   `columnar:"hour"`
	Vehicles   int64   `columnar:"vehicles"`
	Steps      int64   `columnar:"steps"` // the strides that cross it
	Seconds    float64 `columnar:"seconds"`
	MeanSpeed  float64 `columnar:"mean_speed"`  // km/h: distance over time
	StuckShare float64 `columnar:"stuck_share"` // of those, that are in halts
	South      float64 `columnar:"south"`
	West       float64 `columnar:"west"`
	North      float64 `columnar:"north"`
	East       float64 `columnar:"east"`
}

// HotSpotsSchema returns the columns of Outputs.HotSpots.
func HotSpotsSchema() columnar.Schema { return columnar.SchemaOf[HotSpot]() }

// HotSpots is Stops for a PCollection<HotSpot>.
func HotSpots[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, options ...lag.Option) beam.PCollection {
	s = s.Scope("geo.HotSpots")
	blocks, _ := Pack(s, rows, fixOf)
	return columnar.ToRows[HotSpot](s, Analyze(s, blocks, p, Tables{HotSpots: true}, options...).HotSpots)
}

type addGridsFn = tally.Fn[track.Grid, *track.Grid]

func geohashMesh(precision int) track.Mesh {
	return track.Mesh{XBits: (5*precision + 1) / 2, YBits: 5 * precision / 2}
}

// A region is a square of 128 by 128 cells. It is the key of the combiner, and bounds an accumulator.
type region struct {
	Corner int64
	ID     string // set while the traffic is of one id's time slices
}

type regionGrid struct {
	Region region
	Grid   track.Grid
}

func byRegion(g *track.Grid, id string) (parts []regionGrid) {
	places, last := map[int64]int{}, 0
	for i, traffic := range g.Spots {
		x, y, _ := traffic.Spot.Place()
		if corner := int64(track.SpotOf(x>>7, y>>7, 0)); len(parts) == 0 || parts[last].Region.Corner != corner {
			var known bool
			if last, known = places[corner]; !known {
				last, places[corner], parts = len(parts), len(parts), append(parts, regionGrid{Region: region{corner, id}})
				parts[last].Grid.Spots = make([]track.Traffic, 0, (len(g.Spots)-i)/(len(parts)*len(parts)))
			}
		}
		parts[last].Grid.Spots = append(parts[last].Grid.Spots, traffic)
	}
	return parts
}

// hotSpots adds up a PCollection<KV<region, *track.Grid>> of whole ids, and one of time slices.
func hotSpots(s beam.Scope, ofIDs, ofSlices beam.PCollection, precision int) (table, tallies beam.PCollection) {
	s = s.Scope("HotSpots")
	joined := beam.ParDo(s, asOneVehicle, combine.PerKey(s.Scope("JoinSlices"), &addGridsFn{}, ofSlices, combine.Auto()))
	return beam.ParDo2(s, &listSpotsFn{precision}, combine.PerKey(s, &addGridsFn{}, beam.Flatten(s, ofIDs, joined), combine.Auto()))
}

func asOneVehicle(r region, ofSlices *track.Grid) (region, *track.Grid) {
	g := &track.Grid{Spots: slices.Clone(ofSlices.Spots)}
	for i := range g.Spots {
		g.Spots[i].Vehicles = 1
	}
	return region{Corner: r.Corner}, g
}

type listSpotsFn struct{ Precision int }

func (fn *listSpotsFn) ProcessElement(_ region, g *track.Grid, table func(*columnar.Batch), tallies func(*Tally)) {
	b, mesh := columnar.NewBatch(HotSpotsSchema()), geohashMesh(fn.Precision)
	c := b.Columns
	for i := range c[1:4] {
		c[1+i].Ints = make([]int64, len(g.Spots))
	}
	for i := range c[4:] {
		c[4+i].Floats = make([]float64, len(g.Spots))
	}
	for row := range g.Spots {
		t := &g.Spots[row]
		low, high := mesh.Box(t.Spot)
		_, _, hour := t.Spot.Place()
		c[0].Text.AppendString(geohash.EncodeWithPrecision((low.Lat+high.Lat)/2, (low.Lon+high.Lon)/2, uint(fn.Precision)))
		c[1].Ints[row], c[2].Ints[row], c[3].Ints[row] = int64(hour), t.Vehicles, t.Steps
		for i, x := range [...]float64{float64(t.Millis) / 1000, t.Speed(), float64(t.Stuck) / float64(t.Steps), low.Lat, low.Lon, high.Lat, high.Lon} {
			c[4+i].Floats[row] = x
		}
	}
	table(b)
	tallies(&Tally{HotSpots: int64(len(g.Spots))})
}
