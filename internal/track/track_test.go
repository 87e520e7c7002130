package track

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var cityTags = []string{"", "a", "b"}

// rulesFor varies the thresholds, and so the grids of the samples.
func rulesFor(seed uint64) Rules {
	return Rules{
		MaxSpeed: 500, MaxGap: []int64{30 * minute, 2 * minute}[seed%7/6], StopRadius: 100 * metre,
		StopDuration: []int64{5 * minute, 5 * minute, 40 * second, 20 * minute}[seed%4],
	}
}

// awkwardTrack changes its rate, its speed and its faults in runs, of which some outlast any rule's reach.
func awkwardTrack(seed uint64, size int) (rows []Row) {
	const degree = 111_195.0
	rng := rand.New(rand.NewPCG(seed, 0))
	at, north, east := int64(-3*minute), 0.0, 0.0
	intervals := []int64{second / 20, second, 3 * second, 10 * second, 10 * second, minute, 6 * minute}
	interval, cities := intervals[rng.IntN(len(intervals))], 1+rng.Uint32N(3)
	for len(rows) < size {
		if rng.IntN(8) == 0 {
			interval = intervals[rng.IntN(len(intervals))]
		}
		if rng.IntN(12) == 0 {
			at += []int64{6 * minute, 12 * minute, 300 * minute}[rng.IntN(3)]
			north += []float64{0, 300, 5000}[rng.IntN(3)]
		}
		speed, heading, jitter := []float64{0, 0, 0.2, 2, 15}[rng.IntN(5)], rng.Float64()*2*math.Pi, []float64{0, 2, 20}[rng.IntN(3)]
		fault, away, length := rng.IntN(14), []float64{150, 400, 4000}[rng.IntN(3)], 1+rng.IntN(1<<rng.IntN(9))
		for range length {
			step := interval + rng.Int64N(interval/2)*int64(seed%2)
			at += step
			north += speed * math.Cos(heading) * float64(step) / second
			east += speed * math.Sin(heading) * float64(step) / second
			row := Row{Time: at, Value: Point{Lat: 10 + (north+jitter*rng.NormFloat64())/degree, Lon: 20 + east/degree}}
			if rng.IntN(1+int(seed%3)*100) == 0 {
				row.Tag = rng.Uint32N(cities)
			}
			switch {
			case fault == 0 && len(rows) > 0:
				row.Value = rows[len(rows)-1].Value
			case fault == 1, fault == 2 && rng.IntN(6) == 0:
				row.Value.Lon += away / degree
			case fault == 3:
				row.Value.Lat = math.NaN()
			case fault == 4:
				rows = append(rows, row)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// A verdict is all that the rules make of a track, however it was cut up.
type verdict struct {
	fates map[string]int
	sums  map[string]*Sums
	legs  []Leg
	ends  []StopEnd
}

func newVerdict() *verdict { return &verdict{fates: map[string]int{}, sums: map[string]*Sums{}} }

func (v *verdict) city(name string) *Sums {
	if v.sums[name] == nil {
		v.sums[name] = new(Sums)
	}
	return v.sums[name]
}

func (v *verdict) add(c *Cleaner, rows []Row) {
	for _, d := range c.Dropped {
		v.fates[fmt.Sprint(rows[d.Row].Time, " ", d.Reason)]++
	}
	for fix := range c.Fixes {
		v.fates[fmt.Sprint(rows[fix.Row].Time, " ", fix.Point, c.Cities[fix.City], fix.Step, fix.Gap)]++
	}
	for _, sums := range new(Summer).Sum(c) {
		v.city(c.Cities[sums.City]).Add(&sums.Sums)
	}
}

func (v *verdict) addPart(c *Cleaner, rows []Row, around *Around) {
	c.Clean(rows, cityTags, around)
	c.Measure()
	v.add(c, rows)
	v.legs, v.ends = c.AppendLegs(v.legs), append(v.ends, c.StopEnds...)
}

func (v *verdict) compare(t *testing.T, want *verdict, seed uint64) {
	t.Helper()
	for _, fate := range slices.Sorted(maps.Keys(want.fates)) {
		if v.fates[fate] != want.fates[fate] || len(v.fates) != len(want.fates) {
			t.Fatalf("seed %d: %d rows have the fate %q, want %d, among %d fates of %d", seed, v.fates[fate], fate, want.fates[fate], len(v.fates), len(want.fates))
		}
	}
	for city, sums := range want.sums {
		if *v.city(city) != *sums {
			t.Fatalf("seed %d: the sums of %q are\n%+v, want\n%+v", seed, city, *v.city(city), *sums)
		}
	}
}
