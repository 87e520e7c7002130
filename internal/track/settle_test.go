package track

import (
	"math"
	"math/rand/v2"
	"testing"
)

// fates notes what became of each row, by its time and position.
func fates(into map[[3]uint64]int64, rows []Row, c *Cleaner) {
	add := func(row int, fate int64) {
		r := rows[row]
		into[[3]uint64{uint64(r.Time), math.Float64bits(r.Value.Lat), uint64(fate)}]++
	}
	for _, d := range c.Dropped {
		add(d.Row, -int64(d.Reason))
	}
	for fix := range c.Fixes {
		add(fix.Row, fix.Step.Micrometres+int64(math.Abs(fix.Lat)*1e9))
	}
}

func TestSettlingInPiecesEqualsCleaningAtOnce(t *testing.T) {
	rules, cities := Rules{MaxSpeed: 500, MaxGap: 60e6}, []string{""}
	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var rows []Row
		for at, lat := int64(0), 10.0; len(rows) < 40; {
			at, lat = at+[]int64{1e6, 10e6, 10e6, 100e6}[rng.IntN(4)], lat+0.001*rng.Float64()
			row := Row{Time: at, Value: Point{Lat: lat + []float64{0, 0, 0, 0, 0.01, 0.1, 1, math.NaN(), math.NaN()}[rng.IntN(9)], Lon: 20}}
			if rows = append(rows, row); rng.IntN(10) == 0 {
				rows = append(rows, row)
			}
		}
		c, want, got := &Cleaner{Rules: rules}, map[[3]uint64]int64{}, map[[3]uint64]int64{}
		c.Clean(rows, cities, &Around{})
		fates(want, rows, c)

		var past Past
		var held []Row
		for until, size := int64(0), 1e6+rng.Int64N(200e6); len(rows) > 0 || len(held) > 0; until += size {
			for len(rows) > 0 && rows[0].Time < until {
				held, rows = append(held, rows[0]), rows[1:]
			}
			if given := held; len(given) > 0 {
				held = nil
				for _, i := range c.Settle(given, cities, &past, until, len(rows) == 0) {
					held = append(held, given[i])
				}
				fates(got, given, c)
			}
		}
		for fate, n := range want {
			if got[fate] != n || len(got) != len(want) {
				t.Fatalf("seed %d: the row at %d µs has another fate", seed, fate[0])
			}
		}
	}
}
