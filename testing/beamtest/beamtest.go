// Package beamtest runs a pipeline test on both local runners, and checks its collections with ordinary Go.
//
// The direct runner passes elements by reference, and Prism through their coders and the worker protocol that Dataflow
// uses, so each finds faults that the other hides.
package beamtest

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct" //nolint:staticcheck // deprecated, but what people test on
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
)

// A Pipeline is one test on one runner. Build on its Scope.
type Pipeline struct {
	testing.TB
	Scope beam.Scope

	checks []func(beam.PipelineResult)
}

// OnBothRunners runs test as the subtests "direct" and "prism", with Beam initialised. It needs no TestMain.
// Beam keeps its options in globals, so the test must not be parallel.
func OnBothRunners(t *testing.T, test func(t *testing.T, runner string)) {
	t.Helper()
	for _, runner := range []string{"direct", "prism"} {
		t.Run(runner, func(t *testing.T) {
			Init()
			test(t, runner)
		})
	}
}

// Run builds a pipeline, runs it and makes the checks that build asked for, on both runners.
func Run(t *testing.T, build func(p *Pipeline)) {
	t.Helper()
	OnBothRunners(t, func(t *testing.T, runner string) {
		if err := RunOn(t, runner, build); err != nil {
			t.Fatal(err)
		}
	})
}

// RunOn is Run for one runner. If the pipeline fails, it makes no checks and returns the error.
func RunOn(t testing.TB, runner string, build func(p *Pipeline)) error {
	t.Helper()
	Init()
	pipeline, scope := beam.NewPipelineWithRoot()
	p := &Pipeline{TB: t, Scope: scope}
	build(p)
	result, err := beam.Run(context.WithoutCancel(t.Context()), runner, pipeline)
	if err != nil {
		return err
	}
	for _, check := range p.checks {
		check(result)
	}
	return nil
}

var initOnce = sync.OnceFunc(func() {
	if !beam.Initialized() {
		log.LogLevel = "error"
		beam.Init()
	}
})

// Init initialises Beam, with only errors logged, for a test or example that runs its pipeline by itself.
func Init() {
	initOnce()
	log.SetLogger(&log.Structural{}) // Prism's worker leaves its own in place, with nowhere to send to
}

// An Element is a value with what Beam knows about it. One in several windows is seen once for each.
type Element[T any] struct {
	Value     T
	Timestamp beam.EventTime
	Window    beam.Window
}

// A KV is an element of a PCollection of pairs.
type KV[K, V any] struct {
	Key   K
	Value V
}

// Check calls check with the elements of col, in no particular order, once the pipeline has run.
// For a collection of pairs, T is a KV.
func Check[T any](p *Pipeline, col beam.PCollection, check func(got []T)) {
	p.Helper()
	CheckElements(p, col, func(elements []Element[T]) {
		p.Helper()
		values := make([]T, len(elements))
		for i := range elements {
			values[i] = elements[i].Value
		}
		check(values)
	})
}

// CheckElements is Check with timestamps and windows.
func CheckElements[T any](p *Pipeline, col beam.PCollection, check func(got []Element[T])) {
	p.Helper()
	id, into, want := lastSink.Add(1), new(sink), reflect.TypeFor[T]()
	sinks.Store(id, into)
	p.Cleanup(func() { sinks.Delete(id) })
	pairs := typex.IsKV(col.Type())
	if pairs && (want.Kind() != reflect.Struct || want.NumField() != 2) || !pairs && !col.Type().Type().AssignableTo(want) {
		p.Fatalf("beamtest: the collection holds %v, which is not %v; for pairs, use beamtest.KV", col.Type(), want)
	}
	if s := p.Scope.Scope("beamtest.Check"); pairs {
		beam.ParDo0(s, &collectPairFn{id}, col)
	} else {
		beam.ParDo0(s, &collectFn{id}, col)
	}
	p.checks = append(p.checks, func(beam.PipelineResult) {
		p.Helper()
		got := make([]Element[T], len(into.elements))
		for i, e := range into.elements {
			got[i].Timestamp, got[i].Window = e.Timestamp, e.Window
			if value := reflect.ValueOf(&got[i].Value).Elem(); pairs {
				value.Field(0).Set(reflect.ValueOf(e.Value.Key))
				value.Field(1).Set(reflect.ValueOf(e.Value.Value))
			} else {
				value.Set(reflect.ValueOf(e.Value.Value))
			}
		}
		check(got)
	})
}

// CheckMetrics calls check with the pipeline's metrics once it has run.
func CheckMetrics(p *Pipeline, check func(Metrics)) {
	p.checks = append(p.checks, func(result beam.PipelineResult) { check(Metrics{result.Metrics().AllMetrics()}) })
}

// Metrics are those of a whole pipeline.
type Metrics struct{ all metrics.QueryResults }

// Counter returns a counter's sum over all transforms.
func (m Metrics) Counter(namespace, name string) (sum int64) {
	for _, c := range m.all.Counters() {
		if c.Namespace() == namespace && c.Name() == name {
			sum += c.Result()
		}
	}
	return sum
}

// Max returns the largest value of a distribution in any transform, or 0 if it has none.
func (m Metrics) Max(namespace, name string) (largest int64) {
	for _, d := range m.all.Distributions() {
		if d.Namespace() == namespace && d.Name() == name {
			largest = max(largest, d.Result().Max)
		}
	}
	return largest
}

// Both runners run DoFns in the test's own process, so these can hand elements over in memory.
var (
	sinks    sync.Map
	lastSink atomic.Int64
)

type sink struct {
	mu       sync.Mutex
	elements []Element[KV[any, any]]
}

func init() {
	register.DoFn3x0[beam.Window, beam.EventTime, beam.Y](&collectFn{})
	register.DoFn4x0[beam.Window, beam.EventTime, beam.X, beam.Y](&collectPairFn{})
}

type collectFn struct{ Sink int64 }

func (fn *collectFn) ProcessElement(w beam.Window, at beam.EventTime, value beam.Y) {
	(*collectPairFn)(fn).ProcessElement(w, at, nil, value)
}

type collectPairFn collectFn

func (fn *collectPairFn) ProcessElement(w beam.Window, at beam.EventTime, key beam.X, value beam.Y) {
	if found, ok := sinks.Load(fn.Sink); ok {
		s := found.(*sink)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.elements = append(s.elements, Element[KV[any, any]]{KV[any, any]{key, value}, at, w})
	}
}
