package track

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/sphere"
)

// A Cleaner applies the rules to one track after another, in memory that it reuses.
type Cleaner struct {
	Rules
	tagTable

	// Path is the kept fixes, and its Tags are the codes of their Cities. For a part of a track, it also holds fixes on
	// either side, and Kept is the part's own.
	Path
	Kept    Run
	Dropped []Dropped
	Filled  []Filled

	outcome   Outcome
	blanks    []int    // rows
	noted     []uint32 // the tag of each kept fix, if some have notes
	wrong     wrongFixes
	beats     sample
	dense     bool        // the beats or the marks may be fewer than the fixes
	breaks    []pathBreak // among the beats
	gaps      []bool      // by kept fix
	teleports []int       // kept fixes
	motion
}

// Around is all that a part of a track needs to know of the rest. It is zero for a whole track.
type Around struct {
	Stays                     *Fix   // the last fix before the part that is no duplicate
	PlacedBefore, PlacedAfter []Fix  // the fixes that rule 3 may look at
	KeptBefore, KeptAfter     []Fix  // the kept fixes that the later rules may look at
	City                      string // for fixes that come before the part's first city
}

// Dropped is a rejected row.
type Dropped struct {
	Row    int
	Reason Reason
	Step   Step // the way from the fix that stays to a duplicate, or the faster of the steps around a spike
}

// Far reports a duplicate that is too far from the fix that stays to be the same fix twice.
func (d Dropped) Far() bool { return d.Reason == DuplicateTime && d.Step.Micrometres > 100*metre }

// Filled is a blank fix that was given a position.
type Filled struct {
	Row int
	Point
	City uint32
}

// Clean applies rules 2 to 5 to rows that are in order.
func (c *Cleaner) Clean(rows []Row, tags []string, around *Around) {
	c.place(rows, around)
	c.wrong.find(&c.Rules, &c.Path)
	c.keep(rows, tags, around)
}

// place drops duplicates, sets blanks aside, and measures the path through the rest and its neighbours.
// It returns the last row that is no duplicate.
func (c *Cleaner) place(rows []Row, around *Around) (stays Row) {
	c.Dropped, c.blanks = c.Dropped[:0], c.blanks[:0]
	c.resize(len(around.PlacedBefore) + len(rows) + len(around.PlacedAfter))
	c.put(0, around.PlacedBefore, nil)
	n := len(around.PlacedBefore)
	last := &Row{Time: noFix}
	if around.Stays != nil {
		last = &Row{Time: around.Stays.Time, Value: around.Stays.Point}
	}
	for i, nextTry := 0, 1; i < len(rows); i++ {
		if i == nextTry {
			if usual := simd.Transpose(scratch.As[simd.Fix](rows), i, &c.Columns, n); usual > 0 {
				i, n, last = i+usual, n+usual, &rows[i+usual-1]
			}
			if nextTry = i + 4; i == len(rows) {
				break
			}
		}
		row := &rows[i]
		if row.Time == last.Time && !c.KeepDuplicates {
			c.dropDuplicate(i, row.Value, last.Value)
			continue
		}
		if last = row; row.Value.Blank() {
			c.blanks = append(c.blanks, i)
			continue
		}
		c.Rows[n], c.Times[n], c.Lats[n], c.Lons[n], c.Tags[n] = int32(i), row.Time, row.Value.Lat, row.Value.Lon, row.Tag
		n++
	}
	c.Kept = Run{len(around.PlacedBefore), n}
	c.put(n, around.PlacedAfter, nil)
	c.resize(n + len(around.PlacedAfter))
	c.measure(Run{0, c.len()})
	return *last
}

// noFix is a time that no row has.
const noFix = -1 << 63

// put writes a neighbour's fixes into the path. Without a numbering, they get no tags.
func (p *Path) put(at int, fixes []Fix, tags *numbering) {
	for k := range fixes {
		i, fix := at+k, &fixes[k]
		p.Rows[i], p.Times[i], p.Tags[i] = -1, fix.Time, 0
		p.Lats[i], p.Lons[i] = fix.Lat, fix.Lon
		if tags != nil && fix.Tag != "" {
			p.Tags[i] = tags.of(fix.Tag)
		}
	}
}

func (c *Cleaner) dropDuplicate(row int, at, stays Point) {
	dropped := Dropped{Row: row, Reason: DuplicateTime}
	if !at.Blank() && !stays.Blank() {
		dropped.Step.Micrometres = at.MicrometresTo(stays)
	}
	c.Dropped = append(c.Dropped, dropped)
}

// keep turns the path of placed fixes, which have been judged, into that of kept ones, and applies rules 4 and 5 to it.
func (c *Cleaner) keep(rows []Row, tags []string, around *Around) {
	c.dropWrong()
	c.use(c.surround(tags, around))
	c.noted = c.noted[:0]
	if c.notes != nil {
		c.noted = append(c.noted, c.Tags...)
		for i, tag := range c.noted {
			c.Tags[i] = c.cities[tag]
		}
	}
	c.fillCities(around.City)
	c.findBreaks()
	c.fillBlanks(rows)
}

// dropWrong closes up the part's own fixes over those that rule 3 rejects.
func (c *Cleaner) dropWrong() {
	if !c.wrong.any() {
		return
	}
	own, to := c.Kept, c.Kept.Lo
	for i := own.Lo; i < own.Hi; {
		alike := c.wrong.alike(i, own.Hi)
		if reason := c.wrong.of(i); reason != None {
			c.drop(alike, reason)
		} else {
			c.move(alike, to)
			if to < i {
				c.measure(Run{to, to + 1})
			}
			to += alike.len()
		}
		i = alike.Hi
	}
	c.Kept.Hi = to
}

func (c *Cleaner) drop(fixes Run, reason Reason) {
	for i := fixes.Lo; i < fixes.Hi; i++ {
		c.Dropped = append(c.Dropped, Dropped{int(c.Rows[i]), reason, c.wrong.steps[i]})
	}
}

// surround puts the neighbours' kept fixes around the part's own, and returns the tags of them all.
func (c *Cleaner) surround(tags []string, around *Around) []string {
	own := Run{len(around.KeptBefore), len(around.KeptBefore) + c.Kept.len()}
	size := own.Hi + len(around.KeptAfter)
	c.resize(max(size, c.len()))
	c.move(c.Kept, own.Lo)
	c.resize(size)
	if c.Kept = own; own.len() == size && around.City == "" {
		return tags
	}
	all := numberingOf(tags)
	if around.City != "" {
		all.of(around.City)
	}
	c.put(0, around.KeptBefore, all)
	c.put(own.Hi, around.KeptAfter, all)
	c.measure(Run{0, own.Lo + 1})
	c.measure(Run{own.Hi, size})
	return all.texts
}

// fillCities gives each fix without a city the one before it. The first city is the track's own unless one is given.
func (c *Cleaner) fillCities(first string) {
	own := c.Tags[c.Kept.Lo:c.Kept.Hi]
	var city uint32
	if first != "" {
		city = uint32(slices.Index(c.Cities, first))
	}
	if c.Kept.Lo > 0 {
		c.Tags[c.Kept.Lo-1] = city
	}
	if len(c.Cities) == 1 || !slices.Contains(own, 0) {
		return
	}
	for i := 0; city == 0 && i < len(own); i++ {
		city = own[i]
	}
	for i, tag := range own {
		if tag != 0 {
			city = tag
		}
		own[i] = city
	}
}

func (c *Cleaner) fillBlanks(rows []Row) {
	c.Filled = c.Filled[:0]
	for _, blank := range c.blanks {
		row := &rows[blank]
		end := c.firstFrom(row.Time + 1)
		if end == 0 || end == c.len() || c.TooFast(c.Step(end)) || c.gaps[end] {
			c.Dropped = append(c.Dropped, Dropped{Row: blank, Reason: NoPosition})
			continue
		}
		filled := Filled{Row: blank, City: c.CityOf(row)}
		if filled.City == 0 {
			filled.City = c.Tags[end-1]
		}
		fraction := float64(row.Time-c.Times[end-1]) / float64(c.Step(end).Micros)
		filled.Lat, filled.Lon = sphere.Between(c.Lats[end-1], c.Lons[end-1], c.Lats[end], c.Lons[end], fraction)
		c.Filled = append(c.Filled, filled)
	}
}
