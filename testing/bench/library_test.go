// Package bench times the library's transforms beside the Beam code that one would write without them.
package bench

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
	"github.com/trackbeam/trackbeam/transforms/lag"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

var rows = flag.Int("rows", 2_000_000, "the number of rows in each benchmark")

// A Ping is a user's row.
type Ping struct {
	Truck    string
	At       time.Time
	Lat, Lon float64
}

// pingsFn makes rows cheaply, in order of time. One truck sends HotShare of them.
type pingsFn struct {
	Rows, Trucks int
	HotShare     float64
}

func (fn *pingsFn) ProcessElement(_ []byte, emit func(Ping)) {
	rng, trucks := rand.New(rand.NewPCG(1, 1)), make([]Ping, fn.Trucks)
	for i := range trucks {
		trucks[i] = Ping{fmt.Sprint("truck-", i), time.Unix(1767225600, 0).UTC(), 40 + rng.Float64(), rng.Float64()}
	}
	for i := range fn.Rows {
		t := &trucks[0]
		if i < len(trucks) { // so that each sends at least one
			t = &trucks[i]
		} else if rng.Float64() >= fn.HotShare {
			t = &trucks[rng.IntN(len(trucks))]
		}
		t.At, t.Lat, t.Lon = t.At.Add(10*time.Second), t.Lat+(rng.Float64()-0.5)/1e3, t.Lon+(rng.Float64()-0.5)/1e3
		emit(*t)
	}
}

// results counts what reaches the end of a pipeline.
var results atomic.Int64

func countStep(geo.Step[Ping])           { results.Add(1) }
func countPair(lag.Pair[Ping])           { results.Add(1) }
func countWindow(lag.Window[Ping])       { results.Add(1) }
func countPing(Ping)                     { results.Add(1) }
func countMean(string, float64)          { results.Add(1) }
func countPlainStep(plainStep)           { results.Add(1) }
func countAny(beam.T)                    { results.Add(1) }
func countKeyed(string, Ping)            { results.Add(1) }
func countBatch(b *columnar.Batch)       { results.Add(int64(b.Len())) }
func countTable(t *tableio.Table)        { results.Add(t.Rows) }
func placed(p Ping, f geo.Fix) Ping      { return Ping{p.Truck, p.At, f.Lat, f.Lon} }
func keyed(p Ping) (string, Ping)        { return p.Truck, p }
func latOf(p Ping) (string, float64)     { return p.Truck, p.Lat }
func fixOf(p Ping) geo.Fix               { return geo.Fix{ID: p.Truck, Time: p.At, Lat: p.Lat, Lon: p.Lon} }
func byTruck(p Ping) (string, time.Time) { return p.Truck, p.At }
func keepLat(p, _ Ping) Ping             { return p }

type plainStep struct {
	Row                         Ping
	Km, Seconds, Speed, Bearing float64
}

// obviousSteps is the code to beat: group, sort, loop.
func obviousSteps(_ string, group func(*Ping) bool, emit func(plainStep)) {
	var pings []Ping
	for p := (Ping{}); group(&p); {
		pings = append(pings, p)
	}
	slices.SortFunc(pings, func(a, b Ping) int { return a.At.Compare(b.At) })
	for i := 1; i < len(pings); i++ {
		const radian = math.Pi / 180
		a, b := pings[i-1], pings[i]
		north, east := (b.Lat-a.Lat)*radian, (b.Lon-a.Lon)*radian
		sinA, cosA := math.Sincos(a.Lat * radian)
		sinB, cosB := math.Sincos(b.Lat * radian)
		x, y := math.Sin(north/2), math.Sin(east/2)
		km, seconds := 2*6371*math.Asin(math.Sqrt(x*x+cosA*cosB*y*y)), b.At.Sub(a.At).Seconds()
		emit(plainStep{b, km, seconds, km / seconds * 3600, math.Atan2(math.Sin(east)*cosB, cosA*sinB-sinA*cosB*math.Cos(east)) / radian})
	}
}

type mean struct{ Sum, Count float64 }

type meanFn struct{}

func (*meanFn) CreateAccumulator() mean          { return mean{} }
func (*meanFn) AddInput(m mean, v float64) mean  { return mean{m.Sum + v, m.Count + 1} }
func (*meanFn) MergeAccumulators(a, b mean) mean { return mean{a.Sum + b.Sum, a.Count + b.Count} }
func (*meanFn) ExtractOutput(m mean) float64     { return m.Sum / m.Count }

// Both sides get every registration that speeds Beam up.
func init() {
	register.DoFn2x0[[]byte, func(Ping)](&pingsFn{})
	register.Function1x0(countStep)
	register.Function1x0(countPair)
	register.Function1x0(countWindow)
	register.Function1x0(countPing)
	register.Function2x0(countMean)
	register.Function1x0(countPlainStep)
	register.Function1x2(keyed)
	register.Function1x2(latOf)
	register.Function3x0(obviousSteps)
	register.Combiner3[mean, float64, float64](&meanFn{})
	register.Emitter1[Ping]()
	register.Emitter1[plainStep]()
	register.Iter1[Ping]()
	geo.Register(fixOf)
	lag.Register(byTruck)
	register.Function2x0(countKeyed)
	for _, fn := range []any{keepLat, placed, countAny, countBatch, countTable} {
		beam.RegisterFunction(fn)
	}
}

type contender struct {
	name  string
	build func(s beam.Scope, pings beam.PCollection)
}

// some stands for any number of results but none.
const some = -1

// race times whole pipelines, source included, and checks that each gives so many results.
func race(b *testing.B, source pingsFn, want int, contenders ...contender) {
	b.Helper()
	for _, runner := range []string{"direct", "prism"} {
		for _, c := range contenders {
			b.Run(runner+"/"+c.name, func(b *testing.B) {
				for b.Loop() {
					results.Store(0)
					err := beamtest.RunOn(b, runner, func(p *beamtest.Pipeline) { c.build(p.Scope, beam.ParDo(p.Scope, &source, beam.Impulse(p.Scope))) })
					if err != nil || results.Load() == 0 || want != some && results.Load() != int64(want) {
						b.Fatalf("got %d results, want %d: %v", results.Load(), want, err)
					}
				}
			})
		}
	}
}

func BenchmarkSteps(b *testing.B) {
	trucks := *rows / 500
	race(b, pingsFn{*rows, trucks, 0}, *rows-trucks,
		contender{"obvious", func(s beam.Scope, pings beam.PCollection) {
			beam.ParDo0(s, countPlainStep, beam.ParDo(s, obviousSteps, beam.GroupByKey(s, beam.ParDo(s, keyed, pings))))
		}},
		contender{"geo.Steps", func(s beam.Scope, pings beam.PCollection) {
			beam.ParDo0(s, countStep, first(geo.Steps(s, pings, fixOf, geo.DefaultParams())))
		}},
		contender{"geo.CleanSteps", func(s beam.Scope, pings beam.PCollection) {
			beam.ParDo0(s, countStep, first(geo.CleanSteps(s, pings, fixOf, geo.DefaultParams())))
		}})
}

func BenchmarkCombine(b *testing.B) {
	for _, shape := range []struct {
		name   string
		source pingsFn
	}{{"skewed", pingsFn{*rows, *rows / 200, 0.9}}, {"even", pingsFn{*rows, *rows / 200, 0}}, {"unique", pingsFn{*rows, *rows, 0}}} {
		b.Run(shape.name, func(b *testing.B) {
			race(b, shape.source, shape.source.Trucks,
				contender{"beam.CombinePerKey", func(s beam.Scope, pings beam.PCollection) {
					beam.ParDo0(s, countMean, beam.CombinePerKey(s, &meanFn{}, beam.ParDo(s, latOf, pings)))
				}},
				contender{"combine.PerKey", func(s beam.Scope, pings beam.PCollection) {
					beam.ParDo0(s, countMean, combine.PerKey(s, &meanFn{}, beam.ParDo(s, latOf, pings), combine.Auto()))
				}})
		})
	}
}

type (
	scope = beam.Scope
	col   = beam.PCollection
)

func first(kept, _ col) col { return kept }

// then is a contender that counts what one transform gives.
func then(name string, count any, transform func(scope, col) col) contender {
	return contender{name, func(s scope, pings col) { beam.ParDo0(s, count, transform(s, pings)) }}
}

// BenchmarkRows has the transforms that give a row for each row. One truck sends half of them.
func BenchmarkRows(b *testing.B) {
	p := geo.DefaultParams()
	batches := func(s scope, c col) col { return columnar.FromRows(s, c, columnar.Limits{}) }
	race(b, pingsFn{*rows, *rows / 500, 0.5}, *rows,
		then("source alone", countPing, func(_ scope, c col) col { return c }),
		then("lag.Lag", countPair, func(s scope, c col) col { return lag.Lag(s, c, byTruck, 1) }),
		then("lag.Lead", countPair, func(s scope, c col) col { return lag.Lead(s, c, byTruck, 1) }),
		then("lag.SlidingRows", countWindow, func(s scope, c col) col { return lag.SlidingRows(s, c, byTruck, 6) }),
		then("lag.SlidingTime", countWindow, func(s scope, c col) col { return lag.SlidingTime(s, c, byTruck, time.Minute) }),
		then("lag.FillForward", countPing, func(s scope, c col) col { return lag.FillForward(s, c, byTruck, keepLat) }),
		then("lag.FillBackward", countPing, func(s scope, c col) col { return lag.FillBackward(s, c, byTruck, keepLat) }),
		then("geo.Validate", countPing, func(s scope, c col) col { return first(geo.Validate(s, c, fixOf)) }),
		then("geo.DropDuplicates", countPing, func(s scope, c col) col { return first(geo.DropDuplicates(s, c, fixOf)) }),
		then("geo.DropSpikes", countPing, func(s scope, c col) col { return first(geo.DropSpikes(s, c, fixOf, p)) }),
		then("geo.Fill", countPing, func(s scope, c col) col { return first(geo.Fill(s, c, fixOf, placed, p)) }),
		then("geo.Analyze", countBatch, func(s scope, c col) col {
			return geo.Analyze(s, first(geo.Pack(s, c, fixOf)), p, geo.Tables{Fixes: true}).Fixes
		}),
		then("columnar.FromRows", countBatch, batches),
		then("columnar.ToRows", countPing, func(s scope, c col) col { return columnar.ToRows[Ping](s, batches(s, c)) }),
		then("columnar.Rebatch", countBatch, func(s scope, c col) col { return columnar.Rebatch(s, batches(s, c), columnar.Limits{MaxRows: 50_000}) }),
		then("kmeans.Cluster", countBatch, func(s scope, c col) col {
			return kmeans.Cluster(s, batches(s, c), nil, kmeans.DefaultParams("Lat", "Lon")).Assigned
		}),
		then("tableio.WriteRows", countTable, func(s scope, c col) col { return tableio.WriteRows[Ping](s, c, tableio.Params{Dir: b.TempDir()}) }),
		then("redistribute.Arbitrarily", countPing, redistribute.Arbitrarily),
		then("redistribute.ByKey", countKeyed, func(s scope, c col) col { return redistribute.ByKey(s, beam.ParDo(s, keyed, c)) }),
		then("redistribute.Into", countPing, func(s scope, c col) col { return redistribute.Into(s, c, 8) }))
}

func BenchmarkMovement(b *testing.B) {
	p := geo.DefaultParams()
	race(b, pingsFn{*rows, *rows / 500, 0.5}, some,
		then("geo.Stops", countAny, func(s scope, c col) col { return geo.Stops(s, c, fixOf, p) }),
		then("geo.Trips", countAny, func(s scope, c col) col { return geo.Trips(s, c, fixOf, p) }),
		then("geo.HotSpots", countAny, func(s scope, c col) col { return geo.HotSpots(s, c, fixOf, p) }))
}
