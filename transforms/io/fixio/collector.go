package fixio

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/series"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/io/internal/times"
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

// An origin tells where the rows of a decoded batch came from.
type origin interface {
	// describe returns a row's position and text, and whether its cells could not be told apart.
	describe(row int) (position int64, text string, broken bool)
	cell(r role, row int) string
}

// A collector applies rule 1 to decoded rows, and builds blocks of those that pass.
type collector struct {
	decoded
	ctx    context.Context //nolint:containedctx // lives for one chunk
	places *places
	yield  func(harvest)

	idFaults []track.Reason // by code
	spelt    []spelling     // by code
	overlong bool           // an id or a city is too long
	lastEast map[uint32]float64
	builder  lag.Builder[geo.Point]
	rejected *columnar.Batch
	census   *Census
}

type spelling struct {
	folded     string
	tag        uint32
	unreadable bool
	rows       int64
	zone       *parse.Zone // nil if there is none for the city

	note     track.Note // the last that one of its rows had
	notedTag uint32
}

func (c *collector) start(ctx context.Context, known *places, yield func(harvest)) {
	c.ctx, c.places, c.yield = ctx, known, yield
	c.reset()
}

func (c *collector) reset() {
	c.idTexts.Reset()
	c.cityTexts.Reset()
	c.builder.Reset()
	c.generation++
	c.idFaults, c.spelt, c.rejected, c.census = c.idFaults[:0], c.spelt[:0], nil, new(Census)
	c.overlong, c.lastEast = false, map[uint32]float64{}
}

// expect makes room for about so many more rows.
func (c *collector) expect(rows int64) {
	if c.yield != nil {
		c.builder.Grow(int(min(rows, int64(max(blockRows+blockRows/8-c.builder.Len(), 0)))))
	}
}

func (c *collector) id(row int) string { return string(bytes.TrimSpace(c.idTexts.At(int(c.ids[row])))) }

func (c *collector) city(row int) string {
	return string(bytes.TrimSpace(c.cityTexts.At(int(c.cities[row]))))
}

// settle turns the batch's positions into degrees and its times into UTC.
func (c *collector) settle(from origin) error {
	c.learnTexts()
	c.file.Layout.Coordinates.toDegrees(c.lats, c.lons)
	for row := 0; c.overlong && row < len(c.ids); row++ {
		if name := max(len(c.id(row)), len(c.city(row))); name > track.MostNameBytes && !c.unreadable[row] {
			position, line, _ := from.describe(row)
			return fmt.Errorf("the row at %d, %q, has an id or a city of more than 1,024 bytes; check --id-column and --city-column", position, text.Shorten(line, 60))
		}
	}
	if c.file.Layout.UTC || c.places.otherZone == time.UTC && len(c.places.zones) == 0 {
		return nil
	}
	for row, local := range c.local {
		switch city := &c.spelt[c.cities[row]]; {
		case !local || c.times[row] == parse.NoTime:
		case city.zone != nil:
			c.times[row] = city.zone.Instant(c.times[row])
		case !c.unreadable[row] && !city.unreadable:
			return fmt.Errorf("--timezone has no zone for the city %q; add one, or a zone by itself for all other rows", c.city(row))
		}
	}
	return nil
}

// collect takes the rows of c.decoded.
func (c *collector) collect(from origin) error {
	if err := c.settle(from); err != nil {
		return err
	}
	c.census.file(c.file.Path).Rows += int64(len(c.ids))
	for next := 0; next < len(c.ids); {
		passed, reason := c.pass(next)
		if next += passed; reason != track.None {
			if err := c.reject(next, reason, from); err != nil {
				return err
			}
			next++
		}
	}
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

// pass adds some rows from lo on to the block. It returns how many, and why the next failed rule 1 if it did.
func (c *collector) pass(lo int) (n int, reason track.Reason) {
	const inCache, untilNextTry = 256, 4
	rows, keys := c.builder.Spare(min(len(c.ids)-lo, inCache))
	for n < len(rows) && reason == track.None {
		at, end := lo+n, lo+len(rows)
		plausible := simd.Plausible(c.times[at:end], c.lats[at:], c.lons[at:], parse.NoTime, scratch.As[simd.Fix](rows[n:]))
		n += c.tag(rows[n:n+c.undoubted(at, plausible)], at)
		for end := min(n+untilNextTry, len(rows)); n < end; n++ {
			at := lo + n
			city, point := &c.spelt[c.cities[at]], geo.Point{Lat: c.lats[at] + 0, Lon: c.lons[at] + 0} // adding 0 makes -0 into 0
			if reason = track.Fault(c.unreadable[at] || city.unreadable, c.idFaults[c.ids[at]], c.times[at], point, c.doubts[at]); reason != track.None {
				break
			}
			city.rows++
			rows[n].Time, rows[n].Tag, rows[n].Value = c.times[at], city.tag, point
		}
	}
	if len(c.offsets)+len(c.segments) > 0 {
		c.addNotes(rows[:n], lo)
	}
	copy(keys, c.ids[lo:][:n])
	c.builder.Keep(n)
	return n, reason
}

// undoubted returns how many of some rows come before the first that a quality column speaks against.
func (c *collector) undoubted(at, rows int) int {
	if len(c.file.Layout.Quality) == 0 {
		return rows
	}
	n := 0
	for n < rows && c.doubts[at+n] == track.None {
		n++
	}
	return n
}

// addNotes puts the rows' notes in their tags.
func (c *collector) addNotes(rows []track.Row, at int) {
	for i := range rows {
		city, note := &c.spelt[c.cities[at+i]], c.noteOf(at+i)
		if note == (track.Note{}) {
			continue
		}
		if note != city.note {
			city.note, city.notedTag = note, c.builder.Tag(note.Tag(city.folded))
			c.census.Offsets = c.census.Offsets || note.Offset != 0
		}
		rows[i].Tag = city.notedTag
	}
}

// tag gives rows their cities until one has a fault in its text, and returns how many had none.
func (c *collector) tag(rows []track.Row, at int) int {
	ids, cities, unreadable, idFaults, spelt := c.ids[at:][:len(rows)], c.cities[at:][:len(rows)], c.unreadable[at:][:len(rows)], c.idFaults, c.spelt
	for i := range rows {
		city := &spelt[cities[i]]
		if unreadable[i] || city.unreadable || idFaults[ids[i]] != track.None {
			return i
		}
		city.rows++
		rows[i].Tag = city.tag
	}
	return len(rows)
}

// garbled reports whether text was read in the wrong encoding.
func (c *collector) garbled(s []byte) bool {
	return !utf8.Valid(s) || c.file.Encoding != "" && bytes.ContainsRune(s, utf8.RuneError)
}

// learnTexts trims and judges the ids and cities that are new, once each.
func (c *collector) learnTexts() {
	for code := len(c.idFaults); code < c.idTexts.Len(); code++ {
		id, fault := c.idTexts.At(code), track.None
		if !c.idTexts.Visible(code) {
			if id = bytes.TrimSpace(id); c.garbled(id) {
				fault = track.Unreadable
			} else if len(id) == 0 {
				fault = track.MissingID
			}
		}
		if len(id) > 4 && id[1] == '.' && roundedID.Match(id) {
			c.census.RoundedID = max(c.census.RoundedID, string(id))
		}
		c.builder.Key(id) // its codes count up like the dictionary's
		c.idFaults, c.overlong = append(c.idFaults, fault), c.overlong || len(id) > track.MostNameBytes
	}
	for code := len(c.spelt); code < c.cityTexts.Len(); code++ {
		name, s := c.cityTexts.At(code), spelling{unreadable: true}
		if !c.garbled(name) {
			city := track.FoldCity(c.places.name(string(name)))
			s = spelling{folded: city, tag: c.builder.Tag(city)}
			if location := cmp.Or(c.places.zones[city], c.places.otherZone); location != nil {
				s.zone = parse.NewZone(location)
			}
		}
		c.spelt, c.overlong = append(c.spelt, s), c.overlong || len(name) > track.MostNameBytes
	}
}

func (c *collector) reject(i int, reason track.Reason, from origin) error {
	row := reject.Row{Reason: reason, Time: c.times[i], Lat: c.lats[i], Lon: c.lons[i], File: c.file.Path, ID: c.id(i), City: c.city(i)}
	var broken bool
	row.Position, row.Text, broken = from.describe(i)
	if l := &c.file.Layout; c.file.Format == CSV && strings.Trim(row.Text, " \t\"\x00\x1a"+string(c.file.Dialect.Delimiter)) == "" {
		c.census.file(c.file.Path).Rows-- // as a spreadsheet saves an empty row
		return nil
	} else if l.OrderFromData && row.Time == parse.NoTime && !broken && times.Contradicts(l.Time, []byte(c.timeText(from, i))) {
		return fmt.Errorf("the dates mix orders: others are %s, and %q is not; make them alike, or give --date-order to reject those of the other", l.Time.Order, c.timeText(from, i))
	}
	if reason == track.Unreadable && c.file.Format == CSV && c.startsOtherTable(row.Text, from, i) {
		return fmt.Errorf("has a second header with its columns in another order, %q; split the file there", text.Shorten(row.Text, 80))
	}
	c.rejected = row.AppendTo(c.rejected)
	c.note(&row, i, from, broken)
	return nil
}

func (c *collector) flush() error {
	for code, s := range c.spelt {
		if name := bytes.TrimSpace(c.cityTexts.At(code)); s.rows > 0 && len(name) > 0 {
			c.census.spell(c.places.name(string(name)), s.rows)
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
