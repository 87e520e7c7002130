package pipeline_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

const degreeKm = 111.195

func van() *tracktest.Track { return tracktest.Start("van", 48, 11) }

// shifted moves some fixes so many kilometres to the east.
func shifted(fixes []geo.Fix, km float64, places ...int) []geo.Fix {
	for _, i := range places {
		fixes[i].Lon += km / degreeKm / math.Cos(fixes[i].Lat*math.Pi/180)
	}
	return fixes
}

// jittered adds noise of so many metres.
func jittered(fixes []geo.Fix, metres float64) []geo.Fix {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range fixes {
		fixes[i].Lat += rng.NormFloat64() * metres / 1000 / degreeKm
		shifted(fixes, rng.NormFloat64()*metres/1000, i)
	}
	return fixes
}

// frozen repeats the position of one fix up to another.
func frozen(fixes []geo.Fix, first, last int) []geo.Fix {
	for i := first; i <= last; i++ {
		fixes[i].Lat, fixes[i].Lon = fixes[first].Lat, fixes[first].Lon
	}
	return fixes
}

func TestTracksWhoseAnswersAreKnown(t *testing.T) {
	type answer struct {
		Km, GapKm, TopSpeed    float64
		Stops, Trips, Rejected int
		Halts                  int64
		Stationary             bool
	}
	minutes := func(n time.Duration) *tracktest.Track { return van().Every(n * time.Minute) }
	for name, c := range map[string]struct {
		fixes []geo.Fix
		want  answer
	}{
		"parked for a day":          {jittered(minutes(1).Park(1440).Fixes(), 8), answer{Stops: 1, Stationary: true}},
		"parked at 100 Hz":          {jittered(van().Every(10*time.Millisecond).Park(40_000).Fixes(), 1), answer{Stops: 1, Stationary: true}},
		"driving at 100 Hz":         {jittered(van().Every(10*time.Millisecond).Drive(30_000, 72, 0).Fixes(), 0.3), answer{Km: 6, TopSpeed: 74, Trips: 1}},
		"seen only briefly":         {van().Park(3).Fixes(), answer{Halts: 1}},
		"a run of wrong fixes":      {shifted(van().Drive(90, 36, 0).Fixes(), 3, 40, 41, 42, 43, 44, 45), answer{Km: 9, TopSpeed: 36, Trips: 1, Rejected: 6}},
		"two spikes at one tower":   {shifted(van().Drive(90, 36, 0).Fixes(), 3, 40, 44), answer{Km: 9, TopSpeed: 36, Trips: 1, Rejected: 2}},
		"wrong at both ends":        {shifted(van().Drive(90, 36, 0).Fixes(), 3, 0, 1, 90), answer{Km: 8.7, TopSpeed: 36, Trips: 1, Rejected: 3}},
		"under the speed limit":     {shifted(minutes(1).Drive(20, 30, 0).Fixes(), 5, 9), answer{Km: 10, TopSpeed: 30, Trips: 1, Rejected: 1}},
		"wrong after a silence":     {shifted(van().Drive(20, 36, 0).Silence(72*time.Hour).Park(3).Drive(20, 36, 0).Fixes(), 900, 21, 22), answer{Km: 4, TopSpeed: 36, Stops: 1, Trips: 2, Rejected: 2}},
		"a tunnel":                  {frozen(van().Drive(100, 90, 0).Fixes(), 30, 70), answer{Km: 25, TopSpeed: 90, Trips: 1, Rejected: 40}},
		"a teleport while parked":   {van().Park(40).Teleport(10).Park(40).Fixes(), answer{Stops: 2, Stationary: true}},
		"a late clock":              {minutes(1).Drive(20, 30, 0).Drive(1, 400, 0).Drive(20, 30, 0).Fixes(), answer{Km: 26.67, TopSpeed: 39, Trips: 1}},
		"strays in a stop":          {shifted(minutes(1).Drive(9, 30, 0).Park(40).Drive(9, 30, 0).Fixes(), 0.15, 20, 21, 35), answer{Km: 9, TopSpeed: 30, Stops: 1, Trips: 2}},
		"asleep":                    {van().Drive(20, 36, 0).Park(9).Silence(time.Hour).Drive(1, 108, 0).Drive(20, 36, 0).Fixes(), answer{Km: 4.3, GapKm: 0.3, TopSpeed: 36, Stops: 1, Trips: 2}},
		"asleep between heartbeats": {minutes(1).Drive(9, 30, 0).Every(20*time.Minute).Park(3).Drive(1, 0.9, 0).Every(time.Minute).Drive(9, 30, 0).Fixes(), answer{Km: 9.3, GapKm: 0.3, TopSpeed: 30, Stops: 1, Trips: 2}},
		"hops of a bird":            {minutes(10).Park(3).Drive(1, 2.4, 0).Park(3).Drive(1, 2.4, 180).Park(3).Fixes(), answer{Km: 0.8, TopSpeed: 2.4, Stops: 3, Trips: 2, Halts: 2}},
		"asleep, every two minutes": {minutes(2).Drive(3, 30, 0).Silence(13*time.Minute).Drive(1, 9, 0).Drive(3, 30, 0).Fixes(), answer{Km: 6.3, GapKm: 0.3, TopSpeed: 30, Stops: 1, Trips: 2}},
		"slowly through a tunnel":   {van().Drive(30, 12, 0).Every(280*time.Second+time.Minute).Drive(1, 9, 0).Every(10*time.Second).Drive(30, 12, 0).Fixes(), answer{Km: 2.85, TopSpeed: 12, Trips: 1}},
		"out of a garage":           {van().Drive(30, 36, 0).Park(120).Drive(1, 432, 0).Drive(30, 36, 0).Fixes(), answer{Km: 7.2, TopSpeed: 49, Stops: 1, Trips: 2}},
		"a stale first position":    {van().Park(20).Teleport(3).Drive(30, 36, 0).Fixes(), answer{Km: 3, TopSpeed: 36, Trips: 1, Halts: 1}},
		"a sloppy clock in flight":  {van().Drive(12, 240, 0).Drive(1, 70, 0).Drive(3, 240, 0).Fixes(), answer{Km: 10.19, TopSpeed: 240, Trips: 1}},
		"a wild last fix":           {minutes(5).Drive(12, 11, 0).Drive(1, 360, 0).Fixes(), answer{Km: 11, TopSpeed: 11, Trips: 1, Rejected: 1}},
		"an errand":                 {minutes(1).Park(9).Drive(1, 24, 0).Park(1).Drive(1, 24, 180).Park(9).Fixes(), answer{Km: 0.8, TopSpeed: 16, Stops: 2, Trips: 1, Halts: 1}},
		"switched off":              {van().Drive(20, 36, 0).Silence(15*time.Minute).Drive(1, 1800, 0).Drive(20, 36, 0).Fixes(), answer{Km: 9, GapKm: 5, TopSpeed: 36, Trips: 2}},
		"a crawl":                   {van().Drive(1080, 0.8, 0).Fixes(), answer{Km: 2.33, Stops: 1}},
		"two halts":                 {van().Drive(9, 40, 0).Park(4).Drive(9, 40, 0).Park(20).Drive(9, 40, 0).Fixes(), answer{Km: 3, TopSpeed: 40, Trips: 1, Halts: 2}},
		"out and back":              {minutes(1).Park(9).Drive(2, 48, 0).Drive(2, 48, 180).Park(9).Fixes(), answer{Km: 3.2, TopSpeed: 48, Stops: 2, Trips: 1}},
		"out and back, seen once":   {minutes(10).Park(3).Drive(1, 90, 0).Drive(1, 90, 180).Park(3).Fixes(), answer{Km: 30, TopSpeed: 90, Stops: 2, Trips: 1}},
		"a short flight and return": {minutes(5).Park(3).Drive(3, 400, 0).Drive(3, 400, 180).Park(3).Fixes(), answer{Km: 200, TopSpeed: 400, Stops: 2, Trips: 1}},
		"across the date line":      {tracktest.Start("ferry", -16.8, 179.99).Drive(60, 18, 90).Drive(60, 18, 270).Fixes(), answer{Km: 6, TopSpeed: 18, Trips: 1}},
	} {
		config := configFor(t, c.fixes)
		config.Stops, config.Trips, config.Report = true, true, false
		summary := must(run(t.Context(), "direct", config))
		row, trips := table[matrixRow](config.Output, "matrix")[0], rowsOf[geo.Trip](config.Output, "trips")
		got := answer{row.Km, row.Gaps, 0, int(summary.Tables["stops"]), len(trips), int(summary.Rows.TotalRejected()), row.Stuck, row.Label == pipeline.Stationary}
		for _, trip := range trips {
			got.TopSpeed = max(got.TopSpeed, trip.TopSpeed)
		}
		for _, pair := range [][2]*float64{{&got.Km, &c.want.Km}, {&got.GapKm, &c.want.GapKm}, {&got.TopSpeed, &c.want.TopSpeed}} {
			if math.Abs(*pair[0]-*pair[1]) <= 0.02**pair[1] {
				*pair[0] = *pair[1]
			}
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestStationaryGoesByTheWholeTrack(t *testing.T) {
	c := configFor(t, van().In("A").Drive(30, 40, 0).Park(1).In("B").Park(100).Fixes())
	if summary := must(run(t.Context(), "direct", c)); summary.Stationary != 0 || summary.Unlabelled != 1 {
		t.Errorf("the matrix is %+v", table[matrixRow](c.Output, "matrix"))
	}
}

// fleetAt has a vehicle for each speed, and parks each for another time.
func fleetAt(speeds ...float64) (fixes []geo.Fix) {
	for i, speed := range speeds {
		fixes = append(fixes, tracktest.Start(fmt.Sprintf("%03d", i), 48, 11).Drive(30+i%7*20, speed, 0).Park(40+i%5*200).Fixes()...)
	}
	return fixes
}

// around returns so many speeds from one up, within 4% of it.
func around(speed float64, n int) (speeds []float64) {
	for i := range n {
		speeds = append(speeds, speed*(1+0.04*float64(i)/float64(n)))
	}
	return speeds
}

func TestLabelsGoToClearDifferences(t *testing.T) {
	const congested, normal, efficient = pipeline.Congested + " ", pipeline.Normal + " ", pipeline.Efficient + " "
	for want, speeds := range map[string][]float64{
		normal + "30":                                         around(38, 30),
		congested + "5, " + normal + "25":                     slices.Concat(around(9, 5), around(38, 25)),
		congested + "10, " + normal + "10":                    slices.Concat(around(30, 10), around(40, 10)),
		congested + "2, " + normal + "400":                    slices.Concat(around(5, 2), around(34, 130), around(38, 140), around(42, 130)),
		normal + "14, " + efficient + "5":                     slices.Concat(around(40, 14), around(100, 5)),
		normal + "2":                                          {40, 50},
		normal + "27, " + efficient + "3":                     slices.Concat(around(38, 27), around(70, 3)),
		congested + "3, " + normal + "3, " + efficient + "20": slices.Concat(around(9, 3), around(30, 3), around(70, 20)),
		congested + "9, " + normal + "9, " + efficient + "11": slices.Concat(around(9, 9), around(25, 9), around(50, 9), around(400, 2)),
	} {
		var got []string
		for _, cluster := range must(run(t.Context(), "direct", configFor(t, fleetAt(speeds...)))).Clusters {
			got = append(got, fmt.Sprint(cluster.Label, " ", cluster.Rows))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRareFixesEarnNoCongestedLabel(t *testing.T) {
	fixes := fleetAt(slices.Concat(around(10, 4), around(40, 12))...)
	for id, speed := range map[string]float64{"rare and slow": 18, "rare and fast": 40} {
		fixes = append(fixes, tracktest.Start(id, 48, 11).Every(10*time.Minute).Drive(9, speed, 0).Fixes()...)
	}
	if s := must(run(t.Context(), "direct", configFor(t, fixes))); s.Unlabelled != 1 || s.Clusters[0].Rows != 4 || s.Clusters[1].Rows != 13 {
		t.Errorf("got %+v", s)
	}
}

func TestFurtherClustersHaveNamesOfTheirOwn(t *testing.T) {
	c := configFor(t, fleetAt(5, 10, 36, 39, 39, 42, 80))
	c.Clusters.K = 6
	var got []string
	for _, cluster := range must(run(t.Context(), "direct", c)).Clusters {
		got = append(got, cluster.Label)
	}
	if want := []string{pipeline.Congested, pipeline.Congested + " (cluster 1)", pipeline.Normal, pipeline.Normal + " (cluster 3)", pipeline.Normal + " (cluster 4)", pipeline.Efficient}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSavedModelShowsThisRunsMeans(t *testing.T) {
	earlier, later := configFor(t, fleetAt(10, 40, 40, 80)), configFor(t, fleetAt(14, 36, 36, 70))
	must(run(t.Context(), "direct", earlier))
	later.Model = filepath.Join(earlier.Output, "model.json")
	for i, cluster := range must(run(t.Context(), "direct", later)).Clusters {
		if want := []float64{14, 36, 70}[i]; math.Abs(cluster.MovingSpeed-want) > 0.01 || cluster.AverageSpeed >= want {
			t.Errorf("got %+v, want %v km/h", cluster, want)
		}
	}
}

func TestSparseFixesGetACaveat(t *testing.T) {
	summary := must(run(t.Context(), "direct", configFor(t, van().Every(10*time.Minute).Drive(10, 30, 0).Fixes())))
	if got := summary.Coverage.Interval() + ": " + summary.Caveat(); !strings.HasPrefix(got, "10 min: 100% of the distance (50.0 km)") {
		t.Errorf("got %q", got)
	}
}

// configForText returns a configuration that turns a file into JSON Lines.
func configForText(t *testing.T, name, text string) pipeline.Config {
	t.Helper()
	c := pipeline.DefaultConfig(filepath.Join(t.TempDir(), name))
	c.Output, c.Format = t.TempDir(), tableio.JSONL
	must(0, os.WriteFile(c.Source.Inputs[0], []byte(text), 0o666))
	return c
}

func TestHoursAreLocal(t *testing.T) {
	// The clocks go forward between the second and third fix.
	const text = "id,time,lat,lon\na,2026-03-08T01:59:40-06:00,30,-97\na,2026-03-08T01:59:50-06:00,30.0005,-97\na,2026-03-08T03:00:00-05:00,30.001,-97\n"
	for zone, want := range map[string]string{"": "[1 3] by the input's own offsets", "UTC": "[7 8] by UTC", "Asia/Tokyo": "[16 17] by Asia/Tokyo"} {
		c := configForText(t, "fixes.csv", text)
		c.HotSpots, c.Source.Timezone = true, zone
		summary := must(run(t.Context(), "direct", c))
		var hours []int64
		for _, spot := range rowsOf[geo.HotSpot](c.Output, "hotspots") {
			hours = append(hours, spot.Hour)
		}
		slices.Sort(hours)
		if got := fmt.Sprint(hours, " by ", summary.Timezone); got != want || table[matrixRow](c.Output, "matrix")[0].City != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheWayBetweenGPXSegmentsIsAGap(t *testing.T) {
	text := "<gpx><trk><trkseg>"
	for i, fix := range van().Drive(10, 36, 0).Drive(1, 72, 0).Drive(10, 36, 0).Fixes() {
		if i == 11 {
			text += "</trkseg><trkseg>"
		}
		text += fmt.Sprintf(`<trkpt lat="%f" lon="%f"><time>%s</time><hdop>%d</hdop></trkpt>`, fix.Lat, fix.Lon, fix.Time.Format(time.RFC3339), map[int]int{11: 50}[i])
	}
	c := configForText(t, "walk.gpx", text+"</trkseg></trk></gpx>")
	c.Trips = true
	if s := must(run(t.Context(), "direct", c)); math.Abs(s.Coverage.GapKm-0.3) > 1e-3 || s.Tables["trips"] != 2 || s.Rows.Rejected["inaccurate"] != 1 {
		t.Errorf("got %+v, with %+v", s, s.Coverage)
	}
}

// Ten vehicles drive one road at three hours. They are slow in its second kilometre at one, and in its fifth, a terminal, at all.
func TestCongestedPlacesAreSlowerThanAtTheirBetterHours(t *testing.T) {
	for vehicles, want := range map[int]string{10: "Most time is lost near 48.01", 1: "The fixes cannot tell"} {
		var fixes []geo.Fix
		for trip := range 10 {
			for hour, slowdown := range []int{1, 4, 1} {
				bus := tracktest.Start(fmt.Sprint(trip%vehicles), 48, 11).Drive(10, 36, 0).Drive(10*slowdown, 36/float64(slowdown), 0).Drive(20, 36, 0)
				for _, fix := range bus.Drive(60*(1+hour%2), 6/float64(1+hour%2), 0).Fixes() {
					fix.Time = fix.Time.Add(time.Duration(24*trip+hour) * time.Hour)
					fixes = append(fixes, fix)
				}
			}
		}
		c := configFor(t, fixes)
		must(run(t.Context(), "direct", c))
		if page := string(must(os.ReadFile(filepath.Join(c.Output, "report.html")))); !strings.Contains(page, want) || strings.Contains(page, `"Lat":48.04`) {
			t.Errorf("the report on %d vehicles lacks %q, or has the terminal", vehicles, want)
		}
	}
}
