package track

import (
	"math"
	"time"
)

// A Clock tells the hour of the day in a location. Without one, it goes by the offset in which each time was written.
type Clock struct {
	Location    *time.Location
	from, until int64 // the times that share the last hour
	hour        int
}

func (c *Clock) hourAt(micros int64, offset int32) int {
	const hour, day = 60 * minute, 24 * 60 * minute
	if c.Location == nil {
		local := micros + int64(offset)*second
		return int((local - cellEnd(local, day) + day) / hour)
	}
	if micros < c.from || micros >= c.until {
		const quarter = 15 * minute // on which clocks change
		c.hour = time.UnixMicro(micros).In(c.Location).Hour()
		c.until = cellEnd(micros, quarter)
		c.from = c.until - quarter
	}
	return c.hour
}

// A Survey says which strides go onto which grid.
type Survey struct {
	Mesh
	OneIn uint64 // 1 takes every stride; more, a sample by the track and the time
	// Placed, if set, also gets the strides that are brief enough to tell where their time was spent, on PlacedMesh.
	Placed     *Grid
	PlacedMesh Mesh
}

// longestPlaced is the longest step that is taken to tell where a vehicle was slow.
const longestPlaced = 2*minute + 10*second

// Spread adds the strides under way of what was last measured to a grid. There is a clock for each of its cities.
func (c *Cleaner) Spread(g *Grid, s Survey, track uint64, clocks func(city uint32) *Clock) {
	g.tracks++
	beats, own, strides := &c.beats, c.measured, c.strides[c.first:]
	threshold := math.MaxUint64 / s.OneIn
	var clock *Clock
	city := uint32(math.MaxUint32)
	for to := own.Lo; ; to++ {
		to += skipped(beats.Times[min(to, own.Hi):own.Hi], track, threshold)
		for len(strides) > 0 && int(strides[0].to) < to {
			strides = strides[1:]
		}
		if len(strides) == 0 {
			return
		}
		stride := strides[0]
		if stride.kind == several && int(stride.from) < to {
			stride = c.lone(to)
		}
		if int(stride.to) != to || stride.kind&notUnderWay != 0 {
			continue
		}
		if beats.Tags[to] != city {
			city, clock = beats.Tags[to], clocks(beats.Tags[to])
		}
		hour := clock.hourAt(beats.Times[to], c.note(beats.inWhole(to)).Offset)
		way := crossing{&stride, beats.Point(int(stride.from)), beats.Point(to), hour}
		g.cross(s.Mesh, &way, 0)
		if s.Placed != nil && (stride.kind&sparse == 0 || stride.Micros <= longestPlaced) {
			s.Placed.cross(s.PlacedMesh, &way, 1<<(track>>58))
		}
	}
}

// skipped returns how many of the first times a sample leaves out. Inlined, its loop would be short of registers.
//
//go:noinline
func skipped(times []int64, track, threshold uint64) int {
	lot := func(micros int64) uint64 { return (uint64(micros) ^ track) * 0x9e3779b97f4a7c15 }
	rest := times
	for len(rest) >= 4 && min(lot(rest[0]), lot(rest[1]), lot(rest[2]), lot(rest[3])) > threshold {
		rest = rest[4:]
	}
	for len(rest) > 0 && lot(rest[0]) > threshold {
		rest = rest[1:]
	}
	return len(times) - len(rest)
}

// A crossing is a stride with its place and hour.
type crossing struct {
	*stride
	start, end Point
	hour       int
}

// cross shares a stride among the cells on its straight line, in equal pieces of about a cell each.
func (g *Grid) cross(m Mesh, way *crossing, hash uint64) {
	const mostPieces = 64
	columns, rows := m.columns(), m.rows()
	east := way.end.Lon - way.start.Lon
	if math.Abs(east) > 180 {
		east = math.Remainder(east, 360)
	}
	x, y := (way.start.Lon+180)/360*columns+columns, (way.start.Lat+90)/180*rows // The first stays positive west of the date line.
	dx, dy := float64(east/360*columns), float64((way.end.Lat-way.start.Lat)/180*rows)
	pieces := min(1+int64(max(math.Abs(dx), math.Abs(dy))), mostPieces)

	millimetres, millis := (way.Micrometres+500)/1000, (way.Micros+500)/1000
	var at *Traffic
	for ; pieces > 0; pieces-- {
		halfX, halfY := dx/float64(2*pieces), dy/float64(2*pieces)
		column, row := int64(x+halfX)&(int64(columns)-1), min(int64(y+halfY), int64(rows)-1)
		if spot := SpotOf(uint32(column), uint32(row), way.hour); at == nil || spot != at.Spot {
			at = g.At(spot)
			at.Vehicles += count(at.visitor != g.tracks)
			at.visitor = g.tracks
			at.Hashes |= hash
			at.Steps++
			at.Stuck += count(way.kind&halted != 0)
		}
		length, took := millimetres/pieces, millis/pieces
		at.Millimetres += length
		at.Millis += took
		millimetres, millis = millimetres-length, millis-took
		x, y, dx, dy = x+2*halfX, y+2*halfY, dx-2*halfX, dy-2*halfY
	}
}
