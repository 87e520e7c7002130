package track

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func edgesOf(c *Cleaner, parts [][]Row) (edges []Edge) {
	for _, part := range parts {
		edges = append(edges, c.Edge(part, cityTags))
	}
	return edges
}

func TestSlicesEqualTheWholeTrack(t *testing.T) {
	for seed := range uint64(300) {
		c, rows := &Cleaner{Rules: rulesFor(seed)}, awkwardTrack(seed, 300<<(seed%5))
		want, got := newVerdict(), newVerdict()
		want.addPart(c, rows, &Around{})

		var parts [][]Row
		for rng := rand.New(rand.NewPCG(seed, 1)); len(rows) > 0; {
			n := min(1+rng.IntN(8<<(seed%5*2)), len(rows))
			parts, rows = append(parts, rows[:n]), rows[n:]
		}
		for i, around := range c.Stitch(edgesOf(c, parts)) {
			got.addPart(c, parts[i], &around)
		}
		c.JoinStopEnds(got.ends, func(city string, shift int64) { got.city(city).AddShift(shift) })
		got.compare(t, want, seed)
		got.legs = c.JoinLegs(got.legs)
		for i, leg := range want.legs {
			if got.legs[i].Ends = nil; fmt.Sprint(got.legs[i]) != fmt.Sprint(leg) {
				t.Fatalf("seed %d: got the leg\n%+v, want\n%+v", seed, got.legs[i], leg)
			}
		}
	}
}

func TestEdgeFromTheEndsIsThatOfTheWholeSlice(t *testing.T) {
	for seed := range uint64(300) {
		c, rows := &Cleaner{Rules: rulesFor(seed)}, awkwardTrack(seed, 5000)
		want, _ := c.edge(rows, cityTags, 0)
		if got := c.Edge(rows, cityTags); !slices.Equal(got.Placed, want.Placed) || !slices.Equal(got.Fates, want.Fates) {
			t.Fatalf("seed %d: got %d fixes, want %d", seed, len(got.Placed), len(want.Placed))
		}
	}
}

// steady returns fixes that stand exactly still, or else go north at 1 cm/s.
func steady(size int, interval int64, moves bool) []Row {
	rows := make([]Row, size)
	for i := range rows {
		rows[i] = Row{Time: int64(i) * interval, Value: Point{Lat: 10 + float64(count(moves)*int64(i)*interval)*1e-13, Lon: 20}}
	}
	return rows
}

func TestNeighboursAreBoundedAtAnyRateAndDuration(t *testing.T) {
	const most = 1500
	for _, interval := range []int64{second / 100, second} {
		for _, duration := range []int64{5 * minute, 8 * 60 * minute} {
			for _, moves := range []bool{false, true} {
				c := &Cleaner{MaxSpeed: 500, MaxGap: 30 * minute, StopRadius: 100 * metre, StopDuration: duration}
				edges := edgesOf(c, slices.Collect(slices.Chunk(steady(300_000, interval, moves), 30_000)))
				for i, a := range c.Stitch(edges) {
					if around := len(a.PlacedBefore) + len(a.KeptBefore) + len(a.KeptAfter) + len(a.PlacedAfter); len(edges[i].Placed) > most || around > most {
						t.Fatalf("every %d µs, with stops of %d: an edge of %d fixes, and %d around", interval, duration, len(edges[i].Placed), around)
					}
				}
			}
		}
	}
}
