package track

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/sphere"
)

// farDuplicate is the distance, in micrometres, beyond which two fixes at one time cannot be the same fix twice.
const farDuplicate = 100e6

// A Cleaner applies the rules to one track after another, in memory that it reuses.
type Cleaner struct {
	Rules

	// Kept is the indexes into the path of the track's own kept fixes. For a time slice, the path also holds the kept
	// fixes on either side.
	Kept Run
	Path
	Cities  []string // by code
	Dropped []Dropped
	Filled  []Filled

	outcome Outcome
	unusual int // what nextUnusual last told Sum
	blanks  []int
	spikes  []int // indexes into the path
	stops   []span
	ends    []Row // of a time slice
	widened Path  // of a time slice, with the fixes around it
}

// A Path is fixes with positions, in columns.
type Path struct {
	simd.Columns         // whose Rows are indexes into the track, and whose Tags are codes of Cities
	lengths      []int64 // of the step that ends in each fix
}

// Dropped is a rejected row.
type Dropped struct {
	Row    int
	Reason Reason
	Step   Step // the way from the fix that stays to a duplicate, or the faster of a spike's two steps
}

// Far reports a duplicate that is more than 100 m from the fix that stays.
func (d Dropped) Far() bool { return d.Reason == DuplicateTime && d.Step.Micrometres > farDuplicate }

// Filled is a blank fix that was given a position.
type Filled struct {
	Row int
	Point
	City uint32
}

// Point returns the position of fix i.
func (p *Path) Point(i int) Point { return Point{Lat: p.Lats[i], Lon: p.Lons[i]} }

// Step returns the step that ends in fix i, which must not be the first.
func (p *Path) Step(i int) Step { return Step{p.lengths[i], p.Times[i] - p.Times[i-1]} }

func (p *Path) resize(n int) {
	if cap(p.Rows) < n {
		size := n + n/4
		p.Rows, p.Times, p.lengths = make([]int32, size), make([]int64, size), make([]int64, size)
		p.Lats, p.Lons, p.Tags = make([]float64, size), make([]float64, size), make([]uint32, size)
	}
	p.Rows = p.Rows[:n] // one by one, each sets only a length
	p.Times = p.Times[:n]
	p.Lats = p.Lats[:n]
	p.Lons = p.Lons[:n]
	p.Tags = p.Tags[:n]
	p.lengths = p.lengths[:n]
}

func (p *Path) put(i int, fix *Fix) {
	p.Rows[i], p.Times[i], p.Lats[i], p.Lons[i], p.Tags[i] = -1, fix.Time, fix.Lat, fix.Lon, 0
}

func (p *Path) measure(i int) {
	if i > 0 && i < len(p.Rows) {
		p.lengths[i] = p.Point(i - 1).MicrometresTo(p.Point(i))
	}
}

// Clean applies rules 2 to 5 to rows that are in order, and finds their stops. Around is zero unless they are a time slice.
func (c *Cleaner) Clean(rows []Row, cities []string, around *Around) {
	c.place(rows, around)
	c.findSpikes()
	c.dropSpikes()

	c.Kept.Lo, c.Kept.Hi = 0, len(c.Rows)
	if around.PlacedBefore != nil {
		c.put(0, around.KeptBefore)
		c.Kept.Lo++
	}
	if around.PlacedAfter != nil {
		c.Kept.Hi--
		c.put(c.Kept.Hi, around.KeptAfter)
		c.measure(c.Kept.Hi)
	}
	c.measure(c.Kept.Lo)

	c.fillCities(cities, around.City)
	c.fillBlanks(rows)
	c.findStops(around)
}

// place drops duplicates, sets blanks aside, and measures the path through the rest and its neighbours.
// It returns the last row that is no duplicate.
func (c *Cleaner) place(rows []Row, around *Around) (stays Row) {
	c.Dropped, c.blanks = c.Dropped[:0], c.blanks[:0]
	c.resize(len(rows) + 2)
	n := 0
	if around.PlacedBefore != nil {
		c.put(0, around.PlacedBefore)
		n++
	}
	last := &Row{Time: rows[0].Time - 1}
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
	if around.PlacedAfter != nil {
		c.put(n, around.PlacedAfter)
		n++
	}
	if c.resize(n); n > 1 {
		sphere.Steps(c.Lats, c.Lons, c.lengths[1:])
	}
	return *last
}

func (c *Cleaner) dropDuplicate(row int, at, stays Point) {
	dropped := Dropped{Row: row, Reason: DuplicateTime}
	if !at.Blank() && !stays.Blank() {
		dropped.Step.Micrometres = at.MicrometresTo(stays)
	}
	c.Dropped = append(c.Dropped, dropped)
}

// nextUnusual returns the first fix from i on whose step may be too fast or a gap, or else the number of fixes.
func (c *Cleaner) nextUnusual(i int) int {
	if i >= len(c.Times) {
		return len(c.Times)
	}
	return i + simd.UsualSteps(c.Times[i-1:], c.lengths[i:], c.surelySlow(), c.MaxGap)
}

func (c *Cleaner) findSpikes() {
	c.spikes = c.spikes[:0]
	for end, judged := c.nextUnusual(1), 0; end < len(c.Times); end = c.nextUnusual(end + 1) {
		if !c.TooFast(c.Step(end)) {
			continue
		}
		for i := max(end-1, judged+1); i <= end && i < len(c.Times)-1; i++ { // only the ends of a fast step can be spikes
			if judged = i; c.spike(c.Step(i), c.Step(i+1), c.Point(i-1), c.Point(i+1)) {
				c.spikes = append(c.spikes, i)
			}
		}
	}
}

func (c *Cleaner) dropSpikes() {
	if len(c.spikes) == 0 {
		return
	}
	for _, spike := range c.spikes {
		step := c.Step(spike)
		if out := c.Step(spike + 1); out.Speed() > step.Speed() {
			step = out
		}
		c.Dropped = append(c.Dropped, Dropped{int(c.Rows[spike]), Spike, step})
	}
	for k, spike := range c.spikes {
		to, lo, hi := spike-k, spike+1, len(c.Rows)
		if k+1 < len(c.spikes) {
			hi = c.spikes[k+1]
		}
		copy(c.Rows[to:], c.Rows[lo:hi])
		copy(c.Times[to:], c.Times[lo:hi])
		copy(c.Lats[to:], c.Lats[lo:hi])
		copy(c.Lons[to:], c.Lons[lo:hi])
		copy(c.Tags[to:], c.Tags[lo:hi])
		copy(c.lengths[to:], c.lengths[lo:hi])
		if lo < hi {
			c.measure(to)
		}
	}
	c.resize(len(c.Rows) - len(c.spikes))
}

// fillCities gives each fix without a city the one before it. The first city is the track's own unless one is given.
func (c *Cleaner) fillCities(cities []string, first string) {
	var city uint32
	if c.Cities = cities; first != "" {
		if !slices.Contains(cities, first) {
			c.Cities = append(slices.Clip(cities), first)
		}
		city = uint32(slices.Index(c.Cities, first))
	} else if len(cities) == 1 {
		return
	}
	if !slices.Contains(c.Tags, 0) {
		return
	}
	for i := 0; city == 0 && i < len(c.Tags); i++ {
		city = c.Tags[i]
	}
	for i, own := range c.Tags {
		if own != 0 {
			city = own
		}
		c.Tags[i] = city
	}
}

func (c *Cleaner) fillBlanks(rows []Row) {
	c.Filled = c.Filled[:0]
	for _, blank := range c.blanks {
		row := &rows[blank]
		end, _ := slices.BinarySearch(c.Times, row.Time+1)
		if end == 0 || end == len(c.Times) || c.TooFast(c.Step(end)) || c.Gap(c.Step(end)) {
			c.Dropped = append(c.Dropped, Dropped{Row: blank, Reason: NoPosition})
			continue
		}
		filled := Filled{Row: blank, City: row.Tag}
		if filled.City == 0 {
			filled.City = c.Tags[end-1]
		}
		fraction := float64(row.Time-c.Times[end-1]) / float64(c.Step(end).Micros)
		filled.Lat, filled.Lon = sphere.Between(c.Lats[end-1], c.Lons[end-1], c.Lats[end], c.Lons[end], fraction)
		c.Filled = append(c.Filled, filled)
	}
}
