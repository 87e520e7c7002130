package inference_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/retrytest"
	"github.com/trackbeam/trackbeam/transforms/inference"
	"github.com/trackbeam/trackbeam/transforms/inference/centroids"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// A squarer fails on multiples of 13, panics on 20, and breaks down after some calls if it is told to.
type squarer struct{ BreaksAfter int64 }

var loads, calls, largest atomic.Int64

func (*squarer) Load(context.Context) error { loads.Add(1); return nil }
func (*squarer) Close() error               { return nil }

func (s *squarer) Predict(_ context.Context, inputs, outputs []int) error {
	if largest.Store(max(largest.Load(), int64(len(inputs)))); s.BreaksAfter != 0 && calls.Add(1) > s.BreaksAfter {
		return errors.New("out of order")
	}
	for i, x := range inputs {
		if outputs[i] = x * x; x%13 == 0 {
			return errors.New("unlucky")
		} else if x == 20 {
			panic("twenty")
		}
	}
	return nil
}

func keyAndTime(x int) (beam.EventTime, string, int) {
	return beam.EventTime(1000 * x), fmt.Sprint("k", x), x
}

var seen atomic.Int64

func countResult(inference.Result[int, int]) int { return 1 }

func sum(_ []byte, ones func(*int) bool) {
	seen.Store(0)
	for one := 0; ones(&one); {
		seen.Add(1)
	}
}

func init() {
	inference.Register(&squarer{})
	for _, fn := range []any{keyAndTime, countResult, sum} {
		beam.RegisterDoFn(fn)
	}
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func TestKeysTimestampsAndWindowsAreKept(t *testing.T) {
	for copies, windows := range []*window.Fn{1: window.NewFixedWindows(7 * time.Second), 2: window.NewSlidingWindows(5*time.Second, 10*time.Second)} {
		beamtest.Run(t, func(p *beamtest.Pipeline) {
			loads.Store(0)
			largest.Store(0)
			inputs := beam.ParDo(p.Scope, keyAndTime, beam.CreateList(p.Scope, upTo(30)))
			if windows != nil {
				inputs = beam.WindowInto(p.Scope, windows, inputs)
			}
			results, failures := inference.Run(p.Scope, inputs, &squarer{}, inference.Params{MaxCount: 8, Attempts: 1})
			beamtest.CheckElements(p, results, func(got []beamtest.Element[beamtest.KV[string, inference.Result[int, int]]]) {
				distinct := map[string]bool{}
				for _, e := range got {
					x := e.Value.Value.Input
					w, bounded := e.Window.(window.IntervalWindow)
					if distinct[fmt.Sprint(x, w)] = true; e.Value.Value.Output != x*x || e.Value.Key != fmt.Sprint("k", x) || e.Timestamp != beam.EventTime(1000*x) ||
						bounded != (windows != nil) || bounded && (e.Timestamp < w.Start || e.Timestamp >= w.End) {
						p.Errorf("got %+v", e)
					}
				}
				if len(got) != 27*max(copies, 1) || len(distinct) != len(got) || loads.Load() != 1 || largest.Load() > 8 {
					p.Errorf("got %d results, %d loads and a batch of %d", len(got), loads.Load(), largest.Load())
				}
			})
			type failure = beamtest.KV[string, inference.Failure[int]]
			beamtest.Equal(p, failures, slices.Repeat([]failure{
				{Key: "k13", Value: inference.Failure[int]{13, "unlucky"}}, {Key: "k26", Value: inference.Failure[int]{26, "unlucky"}},
				{Key: "k20", Value: inference.Failure[int]{20, "panic: twenty"}},
			}, max(copies, 1))...)
		})
	}
}

func TestBrokenModelFailsTheJob(t *testing.T) {
	for breaksAfter, want := range map[int64]string{2: "unavailable for too long", -1: "elements in a row failed"} {
		beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
			calls.Store(0)
			err := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) {
				inference.Run(p.Scope, beam.CreateList(p.Scope, upTo(500)), &squarer{breaksAfter},
					inference.Params{MaxCount: 4, Attempts: 1, Patience: 100 * time.Millisecond, InFlight: 1})
			})
			if !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), "out of order") {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestAbandonedAndReplayedBundles(t *testing.T) {
	beamtest.Init()
	p, s := beam.NewPipelineWithRoot()
	results, _ := inference.Run(s, beam.CreateList(s, upTo(130)), &squarer{}, inference.Params{MaxCount: 8, Attempts: 1})
	beam.ParDo0(s, sum, beam.Impulse(s), beam.SideInput{Input: beam.ParDo(s, countResult, results)})
	if _, err := retrytest.Run(t.Context(), p, retrytest.Options{}); err != nil || seen.Load() != 119 {
		t.Errorf("got %d results (%v)", seen.Load(), err)
	}
}

func TestCentroids(t *testing.T) {
	model := &kmeans.Model{Features: []string{"x", "y"}, Centroids: [][]float64{{0, 0}, {10, 1}}, Scaling: kmeans.Scaling{Mean: []float64{0, 0}, Deviation: []float64{100, 1}}}
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		results, failures := inference.Run(p.Scope, beam.Create(p.Scope, []float64{9, 0}, []float64{1, 1}, []float64{1}, []float64{1, math.NaN()}), &centroids.Handler{Model: model}, inference.Params{})
		beamtest.Equal(p, results, []inference.Result[[]float64, int]{{[]float64{9, 0}, 0}, {[]float64{1, 1}, 1}}...)
		beamtest.Check(p, failures, func(got []inference.Failure[[]float64]) {
			if len(got) != 2 || !strings.Contains(got[0].Cause, "is not a finite value for each") {
				p.Errorf("got %v", got)
			}
		})
	})
}
