package report

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/trackbeam/trackbeam/internal/text"
)

//go:embed page.html page.css page.js libraries/*.js libraries/*.css libraries/*.LICENSE
var assets embed.FS

// A Run is what the report says apart from the Digest.
type Run struct {
	Summary      any // a *pipeline.Summary, which the template reads
	Findings     []string
	Features     []string
	StopRadius   float64
	StopDuration time.Duration
	Timezone     string
	SketchOneIn  uint64
}

// A page is what the template shows.
type page struct {
	Run
	*Digest
	Cities, CellMetres int
	MostCities         int
	Jams, JudgedCells  int
	Data               template.JS
}

// data is what the page's script draws.
type data struct {
	Sample, Best, Worst []Row
	Cities              []cityRow
	Cells               [][5]int64 // south and west in millionths of a degree, tenths of a km/h, steps, and per cent of them stuck
	CellSize            [2]float64
	Speed               float64
	Jams                []jam
	Hours               [24]*float64
}

type cityRow struct {
	City                   string
	Rows, Congested, Fixes int64
	Km, Moving, Stopped    float64
}

// A jam is a geo.Jam as the page shows it.
type jam struct {
	Lat, Lon, Speed, FreeSpeed, LostMinutes float64
	Hour                                    int64
}

var parsed = sync.OnceValues(func() (*template.Template, error) {
	return template.New("page.html").Funcs(functions).ParseFS(assets, "page.html")
})

// Render returns the HTML file.
func Render(run Run, d *Digest) ([]byte, error) {
	go parsed() //nolint:errcheck // meanwhile; the result is taken below
	p := &page{Run: run, Digest: d, Cities: len(d.Cities), MostCities: mostCities}
	shown := data{Sample: d.Sample, Best: d.Best, Worst: d.Worst}
	for _, name := range slices.SortedFunc(maps.Keys(d.Cities), func(a, b string) int {
		return cmp.Or(cmp.Compare(d.Cities[b].Fixes, d.Cities[a].Fixes), strings.Compare(a, b))
	})[:min(len(d.Cities), mostCities)] {
		c := d.Cities[name]
		shown.Cities = append(shown.Cities, cityRow{cmp.Or(text.Shorten(name, 48), "(no city)"), c.Rows, c.Congested, c.Fixes, float64(c.Metres) / 1000, rounded(c.MovingSpeed(), 2), rounded(c.StoppedShare(), 3)})
	}
	p.addMap(&shown)
	encoded, err := json.Marshal(shown) // which escapes < and >
	if err != nil {
		return nil, err
	}
	p.Data = template.JS(encoded) //nolint:gosec // see above
	layout, err := parsed()
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(make([]byte, 0, len(encoded)+512<<10))
	err = layout.Execute(out, p)
	return out.Bytes(), err
}

func (p *page) addMap(shown *data) {
	const leastSteps, metresPerDegree = 10, 111_195
	cells := p.Sketch.Cells()
	whole := func(x float64) int64 { return int64(math.Round(x)) } // which encodes in half the time
	shown.Cells = slices.Grow(shown.Cells, len(cells))
	var km, seconds float64
	for _, c := range cells {
		km, seconds = km+c.MeanSpeed*c.Seconds, seconds+c.Seconds
		shown.Cells = append(shown.Cells, [5]int64{whole(c.South * 1e6), whole(c.West * 1e6), whole(c.MeanSpeed * 10), c.Steps, whole(c.StuckShare * 100)})
		shown.CellSize = [2]float64{c.North - c.South, c.East - c.West}
	}
	shown.Speed, p.CellMetres = km/max(seconds, 1e-9), int(math.Round(shown.CellSize[0]*metresPerDegree/10)*10)
	p.addJams(shown)
	slowest, hours := -1, 0
	for hour := range p.Sketch.Hours {
		if t := &p.Sketch.Hours[hour]; t.Steps >= leastSteps {
			if shown.Hours[hour], hours = new(rounded(t.Speed(), 1)), hours+1; slowest < 0 || t.Speed() < *shown.Hours[slowest] {
				slowest = hour
			}
		}
	}
	if hours > 2 {
		p.Findings = append(p.Findings, fmt.Sprintf("The slowest hour is from %02d:00 (%s), at %.1f km/h.", slowest, p.Timezone, *shown.Hours[slowest]))
	}
}

func (p *page) addJams(shown *data) {
	const mostJams = 10
	jams, judged := p.Sketch.Jams()
	p.Jams, p.JudgedCells = len(jams), judged
	for _, j := range jams[:min(len(jams), mostJams)] {
		shown.Jams = append(shown.Jams, jam{(j.South + j.North) / 2, (j.West + j.East) / 2, j.MeanSpeed, j.FreeSpeed, j.LostSeconds * float64(p.SketchOneIn) / 60, j.Hour})
	}
	if len(jams) > 0 {
		worst := shown.Jams[0]
		p.Findings = append(p.Findings, fmt.Sprintf("Most time is lost near %.4f, %.4f. From %02d:00 vehicles make %.1f km/h there, against %.1f km/h at better hours.",
			worst.Lat, worst.Lon, worst.Hour, worst.Speed, worst.FreeSpeed))
	}
}

func asset(name string) string {
	contents, _ := assets.ReadFile(name) // the names are the template's, which a test runs
	return string(contents)
}

var reasons = map[string]string{
	"unreadable": "a cell is absent or does not parse", "missing_id": "no id", "missing_time": "no time",
	"out_of_range": "beyond ±90 or ±180 degrees", "null_island": "at exactly 0, 0", "duplicate_time": "another fix of the id has the same time",
	"spike": "a jump away from the track, too sudden to be real", "frozen": "a repeated position, while the vehicle went on",
	"marked_invalid": "the file says that the fix is not valid", "inaccurate": "the file gives it a poor accuracy or HDOP",
	"no_position": "blank, with no step to place it on",
}

var functions = template.FuncMap{
	"asset":   asset,
	"script":  func(name string) template.JS { return template.JS(asset(name)) },   //nolint:gosec // ours
	"style":   func(name string) template.CSS { return template.CSS(asset(name)) }, //nolint:gosec // ours
	"count":   humanize.Comma,
	"decimal": func(x float64) string { return humanize.FormatFloat("#,###.#", x) },
	"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"short":   text.Shorten[string],
	"reason":  func(name string) string { return reasons[name] },
	"base":    filepath.Base,
	"join":    strings.Join,
	"when": func(micros int64) string {
		if micros == math.MinInt64 {
			return ""
		}
		return time.UnixMicro(micros).UTC().Format(time.DateTime + " UTC")
	},
}
