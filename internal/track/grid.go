package track

import (
	"math/bits"
	"slices"
)

// A Spot is a cell of a grid over longitude and latitude, at an hour of the day.
type Spot uint64

const spotBits = 24 // for each of the column and the row

// SpotOf packs a column, a row and an hour.
func SpotOf(x, y uint32, hour int) Spot { return Spot(x)<<(spotBits+8) | Spot(y)<<8 | Spot(hour) }

// Place returns the column from 180° west, the row from the south pole, and the hour.
func (s Spot) Place() (x, y uint32, hour int) {
	return uint32(s >> (spotBits + 8)), uint32(s>>8) & (1<<spotBits - 1), int(uint8(s))
}

// Cell returns the spot without its hour.
func (s Spot) Cell() Spot { return s &^ 0xff }

// A Mesh is the size of a grid: 2^XBits columns and 2^YBits rows.
type Mesh struct{ XBits, YBits int }

func (m Mesh) columns() float64 { return float64(int64(1) << m.XBits) }

func (m Mesh) rows() float64 { return float64(int64(1) << m.YBits) }

// Box returns the corners of a spot's cell.
func (m Mesh) Box(s Spot) (southWest, northEast Point) {
	x, y, _ := s.Place()
	width, height := 360/m.columns(), 180/m.rows()
	southWest = Point{Lat: float64(y)*height - 90, Lon: float64(x)*width - 180}
	return southWest, Point{Lat: southWest.Lat + height, Lon: southWest.Lon + width}
}

// Traffic is the strides under way that cross a spot.
type Traffic struct {
	Spot                   Spot
	Vehicles, Steps, Stuck int64
	Millimetres, Millis    int64  // coarser than a track's, since a spot has all tracks'
	Hashes                 uint64 // a bit for the hash of each vehicle, in a grid whose cells may yet be joined
	visitor                int64
}

// Speed returns km/h.
func (t *Traffic) Speed() float64 { return float64(t.Millimetres) * kmh / float64(max(t.Millis, 1)) }

// Add adds the traffic of other vehicles.
func (t *Traffic) Add(o *Traffic) {
	t.Vehicles, t.Steps, t.Stuck = t.Vehicles+o.Vehicles, t.Steps+o.Steps, t.Stuck+o.Stuck
	t.Millimetres, t.Millis = t.Millimetres+o.Millimetres, t.Millis+o.Millis
	t.Hashes |= o.Hashes
}

// A Grid holds the traffic of some spots. The zero value is empty.
type Grid struct {
	Spots   []Traffic
	slots   []uint32 // open addressing: 1 + an index into Spots; made when it is first needed
	tracks  int64
	touched int64
}

// Reset empties the grid and keeps its memory.
func (g *Grid) Reset() {
	g.Spots = g.Spots[:0]
	clear(g.slots)
}

// At returns a spot's traffic, which holds until the next call.
func (g *Grid) At(spot Spot) *Traffic {
	if 2*len(g.Spots) >= len(g.slots) {
		g.Spots, g.slots = slices.Grow(g.Spots, len(g.Spots)), make([]uint32, 4<<bits.Len(uint(len(g.Spots)+64)))
		for i := range g.Spots {
			*g.slot(g.Spots[i].Spot) = uint32(i + 1)
		}
	}
	slot := g.slot(spot)
	if *slot == 0 {
		g.Spots = append(g.Spots, Traffic{})
		g.Spots[len(g.Spots)-1].Spot = spot
		*slot = uint32(len(g.Spots))
	}
	return &g.Spots[*slot-1]
}

func (g *Grid) home(spot Spot) uint64 {
	return uint64(spot) * 0x9e3779b97f4a7c15 >> bits.LeadingZeros64(uint64(len(g.slots)-1))
}

func (g *Grid) slot(spot Spot) *uint32 {
	mask := uint64(len(g.slots) - 1)
	i := g.home(spot)
	for g.slots[i] != 0 && g.Spots[g.slots[i]-1].Spot != spot {
		i = (i + 1) & mask
	}
	return &g.slots[i]
}

// Add adds the traffic of other vehicles.
func (g *Grid) Add(o *Grid) {
	if g.Spots == nil {
		g.Spots = slices.Clone(o.Spots)
		return
	}
	g.AddCoarser(o, 0, true)
}

func (s Spot) coarser(halvings int, byHour bool) Spot {
	x, y, hour := s.Place()
	return SpotOf(x>>halvings, y>>halvings, hour*int(count(byHour)))
}

// Coarsen halves the columns and rows so many times. It works in place, since no spot moves to a later one.
func (g *Grid) Coarsen(halvings int, byHour bool) {
	finer := g.Spots
	g.Reset()
	for _, traffic := range finer {
		g.At(traffic.Spot.coarser(halvings, byHour)).Add(&traffic)
	}
}

// AddCoarser adds the traffic of a grid whose columns and rows have been halved so many times less, by hour or all in hour 0.
func (g *Grid) AddCoarser(o *Grid, halvings int, byHour bool) {
	const atOnce = 64
	for part := range slices.Chunk(o.Spots, atOnce) {
		for i := 0; i < len(part) && len(g.slots) > 0 && len(g.Spots) > 0; i++ { // so that the waits for memory overlap
			g.touched += g.Spots[max(g.slots[g.home(part[i].Spot.coarser(halvings, byHour))], 1)-1].Steps
		}
		for i := range part {
			g.At(part[i].Spot.coarser(halvings, byHour)).Add(&part[i])
		}
	}
}
