package track

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

func TestEdgeFromTheEndsIsThatOfTheWholeSlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 1500 {
		c := Cleaner{Rules: Rules{MaxSpeed: 500, MaxGap: 1800e6, StopRadius: 100e6, StopDuration: int64(round%2) * 300e6}}
		rows, cities := make([]Row, 400+rng.IntN(400)), []string{"", "a", "b"}[:1+round/2%3]
		for i, dirt, left := 1, 0, 0; i < len(rows); i, left = i+1, left-1 { // in runs, of which some outlast the margin
			if left == 0 {
				dirt, left = rng.IntN(8), 1+rng.IntN(1<<rng.IntN(9))
			}
			rows[i] = Row{Time: rows[i-1].Time + 10e6, Tag: rng.Uint32N(uint32(len(cities))), Value: Point{Lat: float64(i) / 1e4}}
			switch row := &rows[i]; dirt {
			case 0:
				row.Time = rows[i-1].Time
			case 1:
				row.Value.Lat = math.NaN()
			case 2:
				row.Value.Lon = rng.Float64() * 50
			case 3:
				row.Tag = 0
			}
		}
		want, _ := c.edge(rows, cities, 0)
		if got := c.Edge(rows, cities); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}
