// Package beamtest runs a pipeline test on both local runners, and checks its collections with ordinary Go.
//
// The direct runner passes elements by reference, and Prism through their coders and the worker protocol that Dataflow
// uses, so each finds faults that the other hides.
package beamtest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct" //nolint:staticcheck // deprecated, but what people test on
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	"github.com/trackbeam/trackbeam/internal/codec"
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
		check(valuesOf(elements))
	})
}

// CheckElements is Check with timestamps and windows.
func CheckElements[T any](p *Pipeline, col beam.PCollection, check func(got []Element[T])) {
	p.Helper()
	drain, err := attach[T](p.Scope, col)
	if err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() { drain() })
	p.checks = append(p.checks, func(beam.PipelineResult) {
		p.Helper()
		check(drain())
	})
}

// Collect runs a pipeline on the direct runner and returns the elements of the collection that build returns, sorted by
// their fields. It is for examples and experiments, which have no *testing.T, and panics if the pipeline fails.
func Collect[T any](build func(s beam.Scope) beam.PCollection) []T {
	Init()
	pipeline, s := beam.NewPipelineWithRoot()
	drain, err := attach[T](s, build(s))
	if err == nil {
		_, err = beam.Run(context.Background(), "direct", pipeline)
	}
	if err != nil {
		panic(err)
	}
	return slices.SortedFunc(slices.Values(valuesOf(drain())), codec.Compare)
}

func valuesOf[T any](elements []Element[T]) []T {
	values := make([]T, len(elements))
	for i := range elements {
		values[i] = elements[i].Value
	}
	return values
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
