package pipeline_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/mmcloughlin/geohash"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/oracle"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// rowsOf reads a table into a type whose fields are its columns without the underscores.
func rowsOf[T any](output, name string) (rows []T) {
	must(0, json.Unmarshal([]byte("["+strings.ReplaceAll(strings.Join(lines(output, name), ","), "_", "")+"]"), &rows))
	return rows
}

// moved is what the oracle makes of the steps of all tracks.
type moved struct {
	stops []geo.Stop
	trips []geo.Trip
	spots []geo.HotSpot
}

func move(c pipeline.Config, fixes []geo.Fix, zones map[string]*time.Location) (m moved) {
	rules, tracks := oracle.Rules(c.Tracks), map[string][]oracle.Step{}
	for _, step := range rules.Run(fixes).Steps {
		tracks[step.To.ID] = append(tracks[step.To.ID], step)
	}
	type key struct {
		geohash string
		hour    int
	}
	type sums struct {
		ids                      map[string]bool
		steps, stuck, mm, millis float64
	}
	all := map[key]*sums{}
	for id, steps := range tracks {
		stops, trips := rules.Legs(steps)
		m.stops, m.trips = append(m.stops, stops...), append(m.trips, trips...)
		for _, s := range slices.DeleteFunc(rules.Strides(steps), func(s oracle.Stride) bool { return !s.UnderWay() }) {
			cells := cellsAlong(s, uint(c.Tracks.GeohashLength))
			mm, millis := math.Round(s.Km*1e6), float64(s.Duration.Round(time.Millisecond).Milliseconds())
			for i, cell := range cells {
				at := key{cell, s.To.Time.In(cmp.Or(zones[s.To.City], zones[""])).Hour()}
				sum := cmp.Or(all[at], &sums{ids: map[string]bool{}})
				all[at], sum.ids[id] = sum, true
				length, took := math.Floor(mm/float64(len(cells)-i)), math.Floor(millis/float64(len(cells)-i))
				sum.mm, sum.millis, mm, millis = sum.mm+length, sum.millis+took, mm-length, millis-took
				if i == 0 || cell != cells[i-1] {
					sum.steps++
					sum.stuck += map[bool]float64{true: 1}[s.Halted]
				}
			}
		}
	}
	for at, s := range all {
		box := geohash.BoundingBox(at.geohash)
		m.spots = append(m.spots, geo.HotSpot{
			Geohash: at.geohash, Hour: int64(at.hour), Vehicles: int64(len(s.ids)), Steps: int64(s.steps), Seconds: s.millis / 1000,
			MeanSpeed: 3.6 * s.mm / s.millis, StuckShare: s.stuck / s.steps, South: box.MinLat, West: box.MinLng, North: box.MaxLat, East: box.MaxLng,
		})
	}
	return m
}

// cellsAlong returns the cell of the middle of each piece of a stride.
func cellsAlong(s oracle.Stride, length uint) (cells []string) {
	size := geohash.BoundingBox(geohash.EncodeWithPrecision(0, 0, length))
	north, east := s.To.Lat-s.From.Lat, math.Remainder(s.To.Lon-s.From.Lon, 360)
	pieces := min(1+math.Floor(max(math.Abs(north)/size.MaxLat, math.Abs(east)/size.MaxLng)), 64)
	for middle := 0.5; middle < pieces; middle++ {
		cells = append(cells, geohash.EncodeWithPrecision(s.From.Lat+north*middle/pieces, math.Remainder(s.From.Lon+east*middle/pieces, 360), length))
	}
	return cells
}

func TestStopsTripsAndHotSpotsMatchTheOracle(t *testing.T) {
	zones := map[string]*time.Location{"": must(time.LoadLocation("Asia/Kathmandu")), "Taipei": must(time.LoadLocation("Asia/Taipei"))}
	for seed, groupRows := range []int{1 << 20, 64, 300, 2000} {
		fixes := tracktest.Fleet{IDs: 20, Fixes: 5000, HotShare: 0.3, Dirt: 0.08, Seed: uint64(seed)}.Generate()
		fixes = append(fixes, tracktest.Start("date line", 1, 179.9999).Park(20).Drive(1, 10, 90).Park(20).Silence(9*time.Hour).Park(2).Drive(9, 50, 0).Fixes()...)
		fixes = append(fixes, roughFixes(uint64(seed))...)
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(fixes), reflect.Swapper(fixes))
		beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
			c := configFor(t, fixes)
			c.Stops, c.Trips, c.HotSpots, c.MaxBad, c.Source.Timezone = true, true, true, 1, "taipei=Asia/Taipei,Asia/Kathmandu"
			c.Tracks.StopRadius, c.Tracks.StopDuration, c.Tracks.GeohashLength = 150+100*float64(seed), time.Duration(1+seed%2)*time.Minute, 5+seed%3
			c.Shuffle, c.Source.ChunkBytes = []lag.Option{lag.MaxGroupRows(groupRows)}, 50_000
			summary, want := must(run(t.Context(), runner, c)), move(c, fixes, zones)
			stops, trips := rowsOf[geo.Stop](c.Output, "stops"), rowsOf[geo.Trip](c.Output, "trips")
			same(t, "stops", stops, want.stops)
			same(t, "trips", trips, want.trips)
			checkMatrix(t, c, oracle.Rules(c.Tracks).Run(fixes).Matrix)
			if diff := beamtest.Diff(rowsOf[geo.HotSpot](c.Output, "hotspots"), want.spots, 1e-3); diff != "" || summary.Tables["hotspots"] != int64(len(want.spots)) {
				t.Errorf("hot spots: %s", diff)
			}
			rest := map[string]float64{}
			for _, s := range stops {
				rest[s.ID] += s.Km
			}
			for _, s := range trips {
				rest[s.ID] += s.Km
			}
			for _, row := range table[matrixRow](c.Output, "matrix") {
				rest[row.ID] -= row.Km - row.Gaps
			}
			for id, km := range rest {
				if math.Abs(km) > 1e-6 {
					t.Errorf("the stops, trips and gaps of %s differ from its total by %v km", id, km)
				}
			}
		})
	}
}

func TestDriftWhileParkedIsOneStopInGeoParquet(t *testing.T) {
	rng, fixes := rand.New(rand.NewPCG(1, 1)), tracktest.Start("a", 25, 121).Park(2000).Fixes()
	for i := range fixes { // up to 140 m apart
		fixes[i].Lat, fixes[i].Lon = 25+(rng.Float64()-0.5)*0.0009, 121+(rng.Float64()-0.5)*0.001
	}
	c := configFor(t, fixes)
	c.Stops, c.Format = true, tableio.Parquet
	must(run(t.Context(), "direct", c))
	in := must(file.OpenParquetFile(filepath.Join(c.Output, "stops", "part-00000.parquet"), false))
	defer in.Close()
	shapes := make([]parquet.ByteArray, 2)
	_, n, err := must(in.RowGroup(0).Column(len(geo.StopsSchema()))).(*file.ByteArrayColumnChunkReader).ReadBatch(2, shapes, nil, nil)
	var point struct {
		Order    byte
		Kind     uint32
		Lon, Lat float64
	}
	must(binary.Decode(shapes[0], binary.LittleEndian, &point))
	if n != 1 || err != nil || point.Order != 1 || point.Kind != 1 || math.Hypot(point.Lat-25, point.Lon-121) > 2e-5 || !strings.Contains(*in.MetaData().KeyValueMetadata().FindValue("geo"), `["Point"]`) {
		t.Errorf("got %d stops, the first at %+v (%v)", n, point, err)
	}
}

func TestOtherFeaturesStillNumberClustersBySpeed(t *testing.T) {
	fixes := tracktest.Fleet{IDs: 200, Fixes: 10_000, Seed: 1}.Generate()
	for _, features := range [][]string{{"stuck_count", "total_records"}, {"stopped_seconds", "moving_speed"}} {
		beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
			c := configFor(t, fixes)
			c.Features = features
			fitted := must(run(t.Context(), runner, c))
			checkMatrix(t, c, oracle.Rules(c.Tracks).Run(fixes).Matrix)
			saved := configFor(t, fixes)
			saved.Model = filepath.Join(c.Output, "model.json")
			if again := must(run(t.Context(), runner, saved)); fmt.Sprint(again.Clusters) != fmt.Sprint(fitted.Clusters) || !slices.Equal(lines(saved.Output, "matrix"), lines(c.Output, "matrix")) {
				t.Errorf("the saved model gives %v, and the fit %v", again.Clusters, fitted.Clusters)
			}
		})
	}
}
