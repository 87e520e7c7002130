package fixio

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/series"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A block is cut at these sizes. The rows fit a shared cache, and no element grows large.
const (
	blockRows      = 1 << 18
	blockTextBytes = 16 << 20
)

// Much of a block's cost is for each id, so one with fewer rows than this for each grows up to stretch times as large.
const rowsPerID, stretch = 6, 4

// A harvest is what a collector makes of some rows.
type harvest struct {
	block    *geo.Block
	rejected *columnar.Batch
	census   *Census
}

// decoded is a batch of rows as each format delivers it.
type decoded struct {
	ids, cities []uint32 // codes in the collector's dictionaries
	times       []int64
	lats, lons  []float64
	unreadable  []bool
}

// An origin tells where the rows of a decoded batch came from.
type origin interface {
	// describe returns a row's position and text, and whether its cells could not be told apart.
	describe(row int) (position int64, text string, broken bool)
}

// A collector applies rule 1 to decoded rows, and builds blocks of those that pass.
type collector struct {
	ctx   context.Context //nolint:containedctx // lives for one chunk
	zone  *parse.Zone
	yield func(harvest)
	file  *File

	decoded
	idTexts, cityTexts text.Dictionary
	generation         int // of the dictionaries

	idFaults []track.Reason // by code
	spelt    []spelling     // by code
	builder  lag.Builder[geo.Point]
	rejected *columnar.Batch
	census   *Census
}

type spelling struct {
	tag        uint32
	unreadable bool
	rows       int64
}

func (c *collector) start(ctx context.Context, location *time.Location, yield func(harvest)) {
	c.ctx, c.zone, c.yield = ctx, parse.NewZone(location), yield
	c.reset()
}

func (c *collector) reset() {
	c.idTexts.Reset()
	c.cityTexts.Reset()
	c.generation++
	c.idFaults, c.spelt, c.rejected, c.census = c.idFaults[:0], c.spelt[:0], nil, new(Census)
}

// expect makes room for about so many more rows.
func (c *collector) expect(rows int64) {
	c.builder.Grow(int(min(rows, int64(max(blockRows+blockRows/8-c.builder.Len(), 0)))))
}

// begin readies c.decoded for n rows, and fills the columns that the file lacks.
func (c *collector) begin(n int) {
	c.ids, c.cities, c.times = resize(c.ids, n), resize(c.cities, n), resize(c.times, n)
	c.lats, c.lons, c.unreadable = resize(c.lats, n), resize(c.lons, n), resize(c.unreadable, n)
	clear(c.unreadable)
	if c.file.Layout.Places[idRole] < 0 {
		fill(c.ids, c.idTexts.Code([]byte(c.file.ID)))
	}
	if c.file.Layout.Places[cityRole] < 0 {
		fill(c.cities, c.cityTexts.Code([]byte(c.file.City)))
	}
}

func fill(codes []uint32, code uint32) {
	for i := range codes {
		codes[i] = code
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// parseCells decodes the column of a role from text.
func (c *collector) parseCells(r role, cells text.Cells) {
	switch r {
	case idRole:
		c.idTexts.Codes(cells, c.ids)
	case cityRole:
		c.cityTexts.Codes(cells, c.cities)
	case timeRole:
		c.zone.Times(cells, c.times, c.unreadable)
	default:
		parse.Degrees(cells, c.degrees(r), c.unreadable)
	}
}

func (c *collector) degrees(r role) []float64 {
	if r == latRole {
		return c.lats
	}
	return c.lons
}

// collect takes the rows of c.decoded.
func (c *collector) collect(from origin) error {
	c.learnTexts()
	for i := 0; c.file.Layout.DateColumn != "" && i < len(c.times); i++ {
		if uint64(c.times[i]) < 240000e6 { // beside a date, this is a clock such as 134500, and not the first days of 1970
			c.times[i], c.unreadable[i] = parse.NoTime, true
		}
	}
	for next := 0; next < len(c.ids); {
		passed, reason := c.pass(next)
		if next += passed; reason != track.None {
			c.reject(next, reason, from)
			next++
		}
	}
	c.census.file(c.file.Path).Rows += int64(len(c.ids))
	if c.full() {
		return cmp.Or(c.flush(), c.ctx.Err())
	}
	return c.ctx.Err()
}

func (c *collector) full() bool {
	const bytesInHand = 80 // for each row of a block that is being built
	most := min(stretch*blockRows, spill.From(c.ctx).Workspace(cores.Count())/bytesInHand)
	return c.builder.Len() >= max(blockRows, min(rowsPerID*c.idTexts.Len(), int(most))) ||
		len(c.idTexts.Data)+len(c.cityTexts.Data) >= blockTextBytes || c.rejected != nil && c.rejected.Size() >= blockTextBytes
}

// pass adds the rows from lo to the block until one fails rule 1. It returns how many passed, and why the next did not.
func (c *collector) pass(lo int) (n int, reason track.Reason) {
	ids, idFaults, spelt := c.ids[lo:], c.idFaults, c.spelt
	times, lats, lons := c.times[lo:][:len(ids)], c.lats[lo:][:len(ids)], c.lons[lo:][:len(ids)]
	rows, keys := c.builder.Spare(len(ids))
	rows, cities, unreadable := rows[:len(ids)], c.cities[lo:][:len(ids)], c.unreadable[lo:][:len(ids)]
	for ; n < len(ids); n++ {
		city, point := &spelt[cities[n]], geo.Point{Lat: lats[n] + 0, Lon: lons[n] + 0} // adding 0 makes -0 into 0
		if reason = track.Fault(unreadable[n], city.unreadable, idFaults[ids[n]], times[n], point); reason != track.None {
			break
		}
		city.rows++
		rows[n].Time, rows[n].Tag, rows[n].Value = times[n], city.tag, point
	}
	copy(keys, ids[:n])
	c.builder.Keep(n)
	return n, reason
}

// learnTexts trims and judges the ids and cities that are new, once each.
func (c *collector) learnTexts() {
	for code := len(c.idFaults); code < c.idTexts.Len(); code++ {
		id, fault := bytes.TrimSpace(c.idTexts.At(code)), track.None
		if !utf8.Valid(id) {
			fault = track.Unreadable
		} else if len(id) == 0 {
			fault = track.MissingID
		}
		c.builder.Key(id) // its codes count up like the dictionary's
		c.idFaults = append(c.idFaults, fault)
	}
	for code := len(c.spelt); code < c.cityTexts.Len(); code++ {
		if name := c.cityTexts.At(code); utf8.Valid(name) {
			c.spelt = append(c.spelt, spelling{tag: c.builder.Tag(track.FoldCity(string(name)))})
		} else {
			c.spelt = append(c.spelt, spelling{unreadable: true})
		}
	}
}

func (c *collector) reject(i int, reason track.Reason, from origin) {
	row := reject.Row{
		Reason: reason, Time: c.times[i], Point: geo.Point{Lat: c.lats[i], Lon: c.lons[i]}, File: c.file.Path,
		ID: string(bytes.TrimSpace(c.idTexts.At(int(c.ids[i])))), City: string(bytes.TrimSpace(c.cityTexts.At(int(c.cities[i])))),
	}
	var broken bool
	row.Position, row.Text, broken = from.describe(i)
	c.rejected = row.AppendTo(c.rejected)

	file := c.census.file(c.file.Path)
	r := file.Rejected[reason.String()]
	if r.Rows++; r.Rows == 1 {
		r.Position, r.Text, r.Advice = row.Position, files.Shorten(row.Text, 120), advise(&row, broken, c.file)
	}
	file.Rejected[reason.String()] = r
}

func (c *collector) flush() error {
	for code, s := range c.spelt {
		if name := bytes.TrimSpace(c.cityTexts.At(code)); s.rows > 0 && len(name) > 0 {
			c.census.spell(string(name), s.rows)
		}
	}
	block, err := series.BuildWithin(spill.From(c.ctx), &c.builder)
	if err != nil {
		return err
	}
	h := harvest{block, c.rejected, c.census}
	c.reset()
	progress.Report(c.ctx, progress.RowsRead, int64(h.block.Len()))
	c.yield(h)
	return nil
}

// advise names the likely cause of many rows like this one.
func advise(row *reject.Row, broken bool, file *File) string {
	columns := file.Columns
	column := func(r role) string { return fmt.Sprintf("%q (%s)", *columns.of(r), r.flag()) }
	switch {
	case broken:
		return "its cells do not line up with the header; check the file's delimiters and quotes"
	case !utf8.ValidString(row.ID + row.City):
		return "its text is not UTF-8; save the file in that encoding"
	case row.Reason == track.MissingID:
		return "check that the id is in " + column(idRole)
	case row.Time == parse.NoTime && file.Layout.DateColumn != "":
		return fmt.Sprintf("join %q and %s into one column of ISO 8601 times", file.Layout.DateColumn, column(timeRole))
	case row.Time == parse.NoTime:
		return "check that " + column(timeRole) + " holds ISO 8601 times or time since 1970"
	case row.Reason == track.OutOfRange && math.Abs(row.Lat) <= 180 && math.Abs(row.Lon) <= 90:
		return fmt.Sprintf("latitude and longitude look swapped; try --lat-column %q --lon-column %q", columns.Lon, columns.Lat)
	}
	return "check that " + column(latRole) + " and " + column(lonRole) + " hold decimal degrees"
}
