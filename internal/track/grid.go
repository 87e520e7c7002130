package track

import (
	"math"
	"math/bits"
	"slices"
	"time"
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

// Traffic is the steps that end in a spot, without gaps, teleports and those in stops.
type Traffic struct {
	Spot                   Spot
	Vehicles, Steps, Stuck int64
	Millimetres, Millis    int64 // coarser than a track's, since a spot has all tracks'
	visitor                int64
}

// Speed returns km/h.
func (t *Traffic) Speed() float64 { return float64(t.Millimetres) * kmh / float64(max(t.Millis, 1)) }

// Add adds the traffic of other vehicles.
func (t *Traffic) Add(o *Traffic) {
	t.Vehicles, t.Steps, t.Stuck = t.Vehicles+o.Vehicles, t.Steps+o.Steps, t.Stuck+o.Stuck
	t.Millimetres, t.Millis = t.Millimetres+o.Millimetres, t.Millis+o.Millis
}

func (t *Traffic) count(step Step, stuck bool) {
	t.Steps, t.Stuck = t.Steps+1, t.Stuck+count(stuck)
	t.Millimetres, t.Millis = t.Millimetres+int64((uint64(step.Micrometres)+500)/1000), t.Millis+int64((uint64(step.Micros)+500)/1000)
}

// A Grid holds the traffic of some spots. The zero value is empty.
type Grid struct {
	Spots  []Traffic
	slots  []uint32 // open addressing: 1 + an index into Spots; made when it is first needed
	tracks int64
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
		g.Spots = append(g.Spots, Traffic{Spot: spot})
		*slot = uint32(len(g.Spots))
	}
	return &g.Spots[*slot-1]
}

func (g *Grid) slot(spot Spot) *uint32 {
	mask := uint64(len(g.slots) - 1)
	i := uint64(spot) * 0x9e3779b97f4a7c15 >> bits.LeadingZeros64(mask)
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
	for i := range o.Spots {
		g.At(o.Spots[i].Spot).Add(&o.Spots[i])
	}
}

// A Clock tells the hour of the day in a location.
type Clock struct {
	Location    *time.Location
	from, until int64 // the times that share the last hour
	hour        int
}

func (c *Clock) hourAt(micros int64) int {
	if micros < c.from || micros >= c.until {
		c.find(micros)
	}
	return c.hour
}

// find keeps to a quarter of an hour, since clocks change on those.
func (c *Clock) find(micros int64) {
	const quarter = 900e6
	t := time.UnixMicro(micros).In(c.Location)
	c.hour, c.from = t.Hour(), micros-(int64(t.Minute()%15*60+t.Second())*1e6+int64(t.Nanosecond()/1000))
	c.until = c.from + quarter
}

// A Survey says which steps go onto which grid.
type Survey struct {
	Mesh
	OneIn uint64 // 1 takes every step; more, a sample by the track and the time
}

var nowhere = Traffic{Spot: math.MaxUint64}

// skipped returns how many of the first times a sample leaves out. Inlined, its loop would be short of registers.
//
//go:noinline
func skipped(times []int64, track, threshold uint64) int {
	for i, micros := range times {
		if (uint64(micros)^track)*0x9e3779b97f4a7c15 <= threshold {
			return i
		}
	}
	return len(times)
}

// Spread adds the last track's steps to a grid. There is a clock for each of its cities.
func (c *Cleaner) Spread(g *Grid, s Survey, track uint64, clocks func(city uint32) *Clock) {
	g.tracks++
	columns, rows := s.columns(), s.rows()
	rules, threshold, at := &c.Rules, math.MaxUint64/s.OneIn, &nowhere
	var clock *Clock
	city := uint32(math.MaxUint32)
	for steps, stopped := range c.stretches {
		times := c.Times[:steps.Hi+1]
		for i := steps.Lo + 1; i < len(times) && !stopped; i++ {
			if s.OneIn > 1 {
				if i += skipped(times[i:], track, threshold); i == len(times) {
					break
				}
			}
			step := c.Step(i)
			if rules.TooFast(step) || rules.Gap(step) {
				continue
			}
			if c.Tags[i] != city {
				city, clock = c.Tags[i], clocks(c.Tags[i])
			}
			x, y := min(int64((c.Lons[i]+180)/360*columns), int64(columns)-1), min(int64((c.Lats[i]+90)/180*rows), int64(rows)-1)
			if spot := SpotOf(uint32(x), uint32(y), clock.hourAt(times[i])); spot != at.Spot {
				at = g.At(spot)
				at.Vehicles, at.visitor = at.Vehicles+count(at.visitor != g.tracks), g.tracks
			}
			at.count(step, rules.Stuck(step))
		}
	}
}
