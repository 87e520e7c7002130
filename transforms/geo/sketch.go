package geo

import (
	"cmp"
	"slices"

	"github.com/trackbeam/trackbeam/internal/track"
)

// A Sketch is a map of speeds that is small whatever the input: its cells are the finest, from about 150 m, of which
// there are at most 12,000. It counts the strides that a HotSpot does, or a sample of them.
type Sketch struct {
	Halvings int // of the number of columns and rows
	Grid     track.Grid
	Hours    [24]track.Traffic

	// These are the same for Jams: cells from about 600 m by hour, with only the strides that are brief enough to be placed.
	PlacedHalvings int
	Placed         track.Grid
}

const mostSketchCells = 12_000

var (
	sketchMesh = geohashMesh(7)
	placedMesh = halved(sketchMesh, 2)
)

func halved(m track.Mesh, times int) track.Mesh {
	return track.Mesh{XBits: m.XBits - times, YBits: m.YBits - times}
}

func sketchOf(g, placed *track.Grid) *Sketch {
	// The sum of this and nothing joins the hours of a cell.
	s := &Sketch{Grid: track.Grid{Spots: slices.Clone(g.Spots)}, Placed: track.Grid{Spots: slices.Clone(placed.Spots)}}
	for i := range g.Spots {
		_, _, hour := g.Spots[i].Spot.Place()
		s.Hours[hour].Add(&g.Spots[i])
	}
	return s
}

// Add adds o to s.
func (s *Sketch) Add(o *Sketch) {
	for hour := range s.Hours {
		s.Hours[hour].Add(&o.Hours[hour])
	}
	layer{&s.Grid, &s.Halvings, false}.add(&o.Grid, o.Halvings)
	layer{&s.Placed, &s.PlacedHalvings, true}.add(&o.Placed, o.PlacedHalvings)
}

// A layer is a grid that grows coarser to stay small.
type layer struct {
	grid     *track.Grid
	halvings *int
	byHour   bool
}

func (l layer) add(o *track.Grid, halvings int) {
	if *l.halvings < halvings {
		l.coarsen(halvings)
	}
	l.grid.AddCoarser(o, *l.halvings-halvings, l.byHour)
	for len(l.grid.Spots) > mostSketchCells {
		l.coarsen(*l.halvings + 1)
	}
}

func (l layer) coarsen(halvings int) {
	l.grid.Coarsen(halvings-*l.halvings, l.byHour)
	*l.halvings = halvings
}

// sortedSpots returns those of a grid that are wanted. Sorting pointers spares moving the traffic about.
func sortedSpots(g *track.Grid, wanted func(*track.Traffic) bool) (spots []*track.Traffic) {
	for i := range g.Spots {
		if wanted(&g.Spots[i]) {
			spots = append(spots, &g.Spots[i])
		}
	}
	slices.SortFunc(spots, func(a, b *track.Traffic) int { return cmp.Compare(a.Spot, b.Spot) })
	return spots
}

func hotSpotOf(t *track.Traffic, mesh track.Mesh) HotSpot {
	low, high := mesh.Box(t.Spot)
	return HotSpot{
		Steps: t.Steps, Seconds: float64(t.Millis) / 1000, MeanSpeed: t.Speed(), StuckShare: float64(t.Stuck) / float64(t.Steps),
		South: low.Lat, West: low.Lon, North: high.Lat, East: high.Lon,
	}
}

// Cells returns the cells from the south-west, without a Geohash, Hour or Vehicles.
func (s *Sketch) Cells() []HotSpot {
	cells := make([]HotSpot, 0, len(s.Grid.Spots))
	for _, t := range sortedSpots(&s.Grid, func(*track.Traffic) bool { return true }) {
		cells = append(cells, hotSpotOf(t, halved(sketchMesh, s.Halvings)))
	}
	return cells
}
