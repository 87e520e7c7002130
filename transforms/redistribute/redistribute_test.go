package redistribute_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

type payload struct {
	N    int
	Tags []string
}

func produce(_ []byte, emit func(beam.EventTime, string, payload)) {
	for n := range 200 {
		emit(beam.EventTime(n*7919%100_000), fmt.Sprint(n%7), payload{n / 2, []string{"a", fmt.Sprint(n % 2)}})
	}
}

func consume(string, payload) {}

func init() {
	register.Function2x0(produce)
	register.Function2x0(consume)
}

var ways = map[string]func(beam.Scope, beam.PCollection) beam.PCollection{
	"Arbitrarily": redistribute.Arbitrarily,
	"ByKey":       redistribute.ByKey,
	"Into":        func(s beam.Scope, col beam.PCollection) beam.PCollection { return redistribute.Into(s, col, 3) },
}

func unchanged[T any](p *beamtest.Pipeline, before, after beam.PCollection) {
	var want []beamtest.Element[T]
	beamtest.CheckElements(p, before, func(got []beamtest.Element[T]) { want = got })
	beamtest.CheckElements(p, after, func(got []beamtest.Element[T]) {
		if diff := beamtest.Diff(got, want, 0); diff != "" || len(want) < 200 {
			p.Error(len(want), diff)
		}
	})
}

func TestElementsTimestampsAndWindowsAreKept(t *testing.T) {
	for _, fn := range []*window.Fn{window.NewGlobalWindows(), window.NewFixedWindows(time.Minute), window.NewSlidingWindows(10*time.Second, 30*time.Second)} {
		t.Run(fn.String(), func(t *testing.T) {
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				s := p.Scope
				pairs := beam.WindowInto(s, fn, beam.ParDo(s, produce, beam.Impulse(s)))
				for _, way := range ways {
					unchanged[beamtest.KV[string, payload]](p, pairs, way(s, pairs))
				}
				values := beam.DropKey(s, pairs)
				unchanged[payload](p, values, redistribute.Into(s, values, 1))
			})
		})
	}
}

// A runner may fuse ParDos, but never across a grouping or a Reshuffle.
func TestFusionIsBroken(t *testing.T) {
	fused := func(way func(beam.Scope, beam.PCollection) beam.PCollection) bool {
		p, s := beam.NewPipelineWithRoot()
		beam.ParDo0(s, consume, way(s, beam.ParDo(s, produce, beam.Impulse(s))))
		edges, _, err := p.Build()
		if err != nil {
			t.Fatal(err)
		}
		edge := edges[len(edges)-1]
		for edge.Op == graph.ParDo {
			from := edge.Input[0].From
			edge = edges[slices.IndexFunc(edges, func(e *graph.MultiEdge) bool { return len(e.Output) > 0 && e.Output[0].To == from })]
		}
		return edge.Op != graph.Reshuffle && edge.Op != graph.CoGBK
	}
	for name, way := range ways {
		if fused(way) {
			t.Errorf("%s leaves the producer and consumer in one stage", name)
		}
	}
	if !fused(func(_ beam.Scope, col beam.PCollection) beam.PCollection { return col }) {
		t.Error("the test sees a break where there is none")
	}
}

func TestGroups(t *testing.T) {
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		pairs := beam.ParDo(p.Scope, produce, beam.Impulse(p.Scope))
		redistribute.Into(p.Scope, pairs, 3)
		beamtest.CheckMetrics(p, func(m beamtest.Metrics) {
			if groups, largest := m.Counter("trackbeam.redistribute", "groups"), m.Max("trackbeam.redistribute", "group_elements"); groups != 3 || largest != 67 {
				p.Errorf("200 elements went into %d groups, the largest of %d", groups, largest)
			}
		})
	})
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		redistribute.ByKey(p.Scope, beam.ParDo(p.Scope, produce, beam.Impulse(p.Scope)))
		beamtest.CheckMetrics(p, func(m beamtest.Metrics) {
			if groups := m.Counter("trackbeam.redistribute", "groups"); groups != 7 {
				p.Errorf("7 keys went into %d groups", groups)
			}
		})
	})
}

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	checktest.Refused(t, map[string]func(beam.Scope){
		"not key-value pairs": func(s beam.Scope) { redistribute.ByKey(s, beam.Create(s, 1)) },
		"n is 0":              func(s beam.Scope) { redistribute.Into(s, beam.Create(s, 1), 0) },
		"session windows": func(s beam.Scope) {
			redistribute.Into(s, beam.WindowInto(s, window.NewSessions(time.Hour), beam.Create(s, 1)), 2)
		},
	})
}
