package geo

import (
	"cmp"
	"slices"

	"github.com/trackbeam/trackbeam/internal/track"
)

// A Sketch is a map of speeds that is small whatever the input: its cells are the finest, from about 150 m, of which
// there are at most 12,000. It counts the steps that a HotSpot does, or a sample of them.
type Sketch struct {
	Halvings int // of the number of columns and rows
	Grid     track.Grid
	Hours    [24]track.Traffic
}

const mostSketchCells = 12_000

var sketchMesh = geohashMesh(7)

func sketchOf(g *track.Grid) *Sketch {
	s := &Sketch{Grid: track.Grid{Spots: slices.Clone(g.Spots)}} // the sum of it and nothing joins the hours of a cell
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
	if s.Halvings < o.Halvings {
		s.coarsen(o.Halvings)
	}
	for s.take(o); len(s.Grid.Spots) > mostSketchCells; {
		s.coarsen(s.Halvings + 1)
	}
}

func (s *Sketch) coarsen(halvings int) {
	finer := *s
	s.Halvings, s.Grid = halvings, track.Grid{}
	s.take(&finer)
}

func (s *Sketch) take(o *Sketch) {
	shift := s.Halvings - o.Halvings
	for i := range o.Grid.Spots {
		x, y, _ := o.Grid.Spots[i].Spot.Place()
		s.Grid.At(track.SpotOf(x>>shift, y>>shift, 0)).Add(&o.Grid.Spots[i])
	}
}

// Cells returns the cells from the south-west, without a Geohash, Hour or Vehicles.
func (s *Sketch) Cells() []HotSpot {
	mesh := track.Mesh{XBits: sketchMesh.XBits - s.Halvings, YBits: sketchMesh.YBits - s.Halvings}
	var cells []HotSpot
	for _, t := range slices.SortedFunc(slices.Values(s.Grid.Spots), func(a, b track.Traffic) int { return cmp.Compare(a.Spot, b.Spot) }) {
		low, high := mesh.Box(t.Spot)
		cells = append(cells, HotSpot{"", 0, 0, t.Steps, float64(t.Millis) / 1000, t.Speed(), float64(t.Stuck) / float64(t.Steps), low.Lat, low.Lon, high.Lat, high.Lon})
	}
	return cells
}
