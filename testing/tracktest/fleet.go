package tracktest

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A Fleet describes made-up vehicles that crawl, drive, speed or stay parked around a few cities.
type Fleet struct {
	IDs      int
	Fixes    int     // about how many, in all
	HotShare float64 // the share of them that goes to the first id, if more than its turn
	// Dirt is the chance at each fix of some fault: a run of spikes, blanks, duplicates or missing cities, a teleport, a
	// silence, another city or spelling, or a row with no id, no time or an impossible position.
	Dirt float64
	Seed uint64
}

var cities = []struct {
	name     string
	lat, lon float64
}{{"Lisbon", 38.72, -9.14}, {"São Paulo", -23.55, -46.63}, {"Taipei", 25.03, 121.56}, {"Tromsø", 69.65, 18.96}}

// Generate returns the same fixes for the same Fleet, in order of time. Positions have six decimals.
func (f Fleet) Generate() []geo.Fix {
	rng := rand.New(rand.NewPCG(f.Seed, 0))
	var fixes []geo.Fix
	for id := range f.IDs {
		n := (f.Fixes - len(fixes)) / (f.IDs - id)
		if id == 0 {
			n = max(n, int(f.HotShare*float64(f.Fixes)))
		}
		fixes = append(fixes, f.track(fmt.Sprintf("van-%03d", id), n, rng)...)
	}
	slices.SortStableFunc(fixes, func(a, b geo.Fix) int { return a.Time.Compare(b.Time) })
	for i := range fixes {
		fixes[i].Lat, fixes[i].Lon = math.Round(fixes[i].Lat*1e6)/1e6, math.Round(fixes[i].Lon*1e6)/1e6
	}
	return fixes
}

func (f Fleet) track(id string, n int, rng *rand.Rand) []geo.Fix {
	home := cities[rng.IntN(len(cities))]
	t := Start(id, home.lat+rng.NormFloat64()/50, home.lon+rng.NormFloat64()/50).In(home.name)
	style := rng.IntN(10)
	speed, stops := []float64{0, 12, 35, 70}[(style+2)/3], []float64{1, 0.3, 0.1, 0.02}[(style+2)/3]
	for bearing := 360 * rng.Float64(); len(t.fixes) < n; bearing += 30 * rng.NormFloat64() {
		switch t.Every(time.Duration(5+rng.IntN(11)) * time.Second); {
		case rng.Float64() < f.Dirt:
			t.soil(rng)
		case rng.Float64() < stops:
			t.Park(1)
		default:
			t.Drive(1, speed*(0.5+rng.Float64()), bearing)
		}
	}
	return t.fixes
}

func (t *Track) soil(rng *rand.Rand) {
	run, city := 1+int(2*rng.ExpFloat64()), t.now.City
	last := func() *geo.Fix { return &t.fixes[len(t.fixes)-1] }
	switch rng.IntN(10) {
	case 0:
		for range run {
			t.Spike(400 * (rng.Float64() - 0.5))
		}
	case 1:
		t.Blank(run)
	case 2:
		for range run {
			t.Duplicate()
			last().Lat += float64(rng.IntN(3)-1) * 1e-4
			last().City = []string{city, "", cities[0].name}[rng.IntN(3)]
		}
	case 3:
		t.In("").Drive(2*run, 20, 90).In(city)
	case 4:
		t.Teleport(10 * float64(1-2*rng.IntN(2)))
	case 5:
		t.Silence(time.Hour)
	case 6:
		t.In(cities[rng.IntN(len(cities))].name).Drive(run, 20, 180).In(city)
	case 7:
		t.In([]string{strings.ToUpper(city), " " + strings.ReplaceAll(city, " ", "  ")}[rng.IntN(2)]).Park(1).In(city)
	case 8:
		t.Park(1).Duplicate()
		last().Lon = math.NaN()
	default:
		t.Park(2)
		spoil(&t.fixes[len(t.fixes)-2], rng)
	}
}

func spoil(fix *geo.Fix, rng *rand.Rand) {
	switch rng.IntN(4) {
	case 0:
		fix.ID = ""
	case 1:
		fix.Time = time.Time{}
	case 2:
		fix.Lat = 91
	default:
		fix.Lat, fix.Lon = 0, 0
	}
}

// WriteCSV writes fixes with the columns vehicle_id, timestamp, latitude, longitude and city.
func WriteCSV(w io.Writer, fixes []geo.Fix) error {
	degrees := func(x float64) string {
		return strings.TrimPrefix(strconv.FormatFloat(x, 'f', -1, 64), "NaN")
	}
	out := csv.NewWriter(w) // keeps the first error
	_ = out.Write([]string{"vehicle_id", "timestamp", "latitude", "longitude", "city"})
	for _, fix := range fixes {
		var when string
		if !fix.Time.IsZero() {
			when = fix.Time.Format(time.RFC3339Nano)
		}
		_ = out.Write([]string{fix.ID, when, degrees(fix.Lat), degrees(fix.Lon), fix.City})
	}
	out.Flush()
	return out.Error()
}
