package lag_test

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

type Reading struct {
	Meter string
	Hour  int
	KWh   float64
	Rate  string
}

func byMeter(r Reading) (string, time.Time) { return r.Meter, time.Unix(int64(r.Hour)*3600, 0) }

func lastRate(r, earlier Reading) Reading {
	r.Rate = cmp.Or(r.Rate, earlier.Rate)
	return r
}

func init() {
	lag.Register(byMeter)
	beam.RegisterFunction(lastRate)
}

func readings(s beam.Scope) beam.PCollection {
	return beam.Create(s, Reading{"a", 9, 17, ""}, Reading{"a", 6, 10, "night"}, Reading{"a", 7, 12, ""}, Reading{"b", 7, 5, "day"})
}

func ExampleLag() {
	for _, p := range beamtest.Collect[lag.Pair[Reading]](func(s beam.Scope) beam.PCollection {
		return lag.Lag(s, readings(s), byMeter, 1)
	}) {
		if p.Found {
			fmt.Println(p.Row.Meter, "used", p.Row.KWh-p.Other.KWh, "kWh up to hour", p.Row.Hour)
		}
	}
	// Output:
	// a used 2 kWh up to hour 7
	// a used 5 kWh up to hour 9
}

func ExampleSlidingTime() {
	for _, w := range beamtest.Collect[lag.Window[Reading]](func(s beam.Scope) beam.PCollection {
		return lag.SlidingTime(s, readings(s), byMeter, 2*time.Hour)
	}) {
		fmt.Println(w.Last().Meter, w.Last().Hour, len(w.Rows))
	}
	// Output:
	// a 6 1
	// a 7 2
	// a 9 1
	// b 7 1
}

func ExampleFillForward() {
	fmt.Println(beamtest.Collect[Reading](func(s beam.Scope) beam.PCollection {
		return lag.FillForward(s, readings(s), byMeter, lastRate)
	}))
	// Output: [{a 6 10 night} {a 7 12 night} {a 9 17 night} {b 7 5 day}]
}

type Mark struct{ Name string }

func (m Mark) Compare(o Mark) int { return cmp.Compare(m.Name, o.Name) }

// rowNumbers numbers the rows of each key. All that one slice needs of the others is how many rows they hold.
type rowNumbers struct{}

type Numbered struct{ Lines []string }

func (rowNumbers) Edge(slice lag.Track[Mark]) int { return len(slice.Rows) }

func (rowNumbers) Stitch(sizes []int) []int {
	before := make([]int, len(sizes))
	for i := 1; i < len(sizes); i++ {
		before[i] = before[i-1] + sizes[i-1]
	}
	return before
}

func (rowNumbers) Apply(tracks iter.Seq[lag.Track[Mark]], _ int, before *int) (*Numbered, error) {
	out := new(Numbered)
	for track := range tracks {
		for i, row := range track.Rows {
			out.Lines = append(out.Lines, fmt.Sprint(*cmp.Or(before, new(0))+i+1, " ", row.Value.Name))
		}
	}
	return out, nil
}

func init() { lag.RegisterKernel(rowNumbers{}) }

func ExampleWindows() {
	var b lag.Builder[Mark]
	for i, name := range []string{"dinner", "lunch", "breakfast"} {
		b.Add(b.Key([]byte("monday")), lag.Row[Mark]{Time: int64(-i), Value: Mark{name}})
	}
	for _, n := range beamtest.Collect[*Numbered](func(s beam.Scope) beam.PCollection {
		return lag.Windows(s, beam.Create(s, b.Build()), rowNumbers{}, lag.MaxGroupRows(1)) // a slice for each row
	}) {
		fmt.Println(n.Lines)
	}
	// Output:
	// [1 breakfast]
	// [2 lunch]
	// [3 dinner]
}
