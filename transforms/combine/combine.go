// Package combine runs any Beam CombineFn so that no key, however frequent, falls to one worker.
//
// Each bundle first folds its values into one accumulator per key. A hot key's accumulators are then merged under
// several salted keys, and only those results meet under the key itself. A cold key skips the salted stage. Since
// accumulators travel between the stages and the output is extracted once, means and the like stay right.
package combine

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

// AutoFanout is the number of salted keys over which Auto spreads a hot key.
const AutoFanout = 32

// A Fanout says over how many salted keys each key is spread. The zero value is Auto().
type Fanout struct {
	given  bool
	n      int
	perKey any
}

// Auto spreads a key over AutoFanout salted keys wherever it recurs and makes up at least 1% of a bundle's values.
// In session windows or accumulating panes, which salt would disturb, it spreads none.
func Auto() Fanout { return Fanout{} }

// Fixed spreads every key over n salted keys. With 1, there is no salt.
func Fixed(n int) Fanout { return Fanout{given: true, n: n} }

// ByKey spreads each key over as many salted keys as fanout returns for it, with 1 or less for none.
// The function must be a top-level one, registered with Beam.
func ByKey[K any](fanout func(K) int) Fanout { return Fanout{given: true, n: 1, perKey: fanout} }

// PerKey is beam.CombinePerKey with a fan-out. It takes the same functions, and gives the same results in the same windows.
func PerKey(s beam.Scope, combineFn any, col beam.PCollection, fanout Fanout) beam.PCollection {
	const t = check.Transform("combine.PerKey")
	t.Keyed(col)
	return perKey(t, s.Scope(string(t)), combineFn, col, fanout)
}

// Globally is beam.Combine with a fan-out, which must not be ByKey. Like it, it gives nothing for an empty window.
func Globally(s beam.Scope, combineFn any, col beam.PCollection, fanout Fanout) beam.PCollection {
	const t = check.Transform("combine.Globally")
	if t.Single(col); fanout.perKey != nil {
		t.Failf("there is no key to choose a fan-out by; use combine.Fixed or combine.Auto")
	}
	s = s.Scope(string(t))
	return beam.DropKey(s, perKey(t, s, combineFn, beam.AddFixedKey(s, col), fanout))
}

func perKey(t check.Transform, s beam.Scope, combineFn any, col beam.PCollection, fanout Fanout) beam.PCollection {
	key := col.Type().Components()[0].Type()
	user, accumulator, output := describe(t, combineFn, col)
	fold := &foldFn{User: user, Key: beam.EncodedType{T: key}, Fanout: fanout.n}
	if fanout.given {
		t.Positive("the fan-out", fanout.n)
	}
	if fanout.perKey != nil {
		fold.PerKey = t.AnyFunc(fanout.perKey)
		if takes := reflect.TypeOf(fanout.perKey).In(0); takes != key {
			t.Failf("the fan-out function takes %v, but the keys are %v", takes, key)
		}
	}
	if strategy := col.WindowingStrategy(); strategy.Fn.Kind == window.Sessions || strategy.AccumulationMode == window.Accumulating {
		if fanout.n > 1 || fanout.perKey != nil {
			t.Failf("salt would split sessions, and count accumulating panes twice; use other windows, or combine.Auto() to do without it")
		}
		return beam.CombinePerKey(s, combineFn, col)
	}

	col, detached, restore := windowing.Detach(s, col)
	fold.Detached = detached
	cold, hot := beam.ParDo2(s.Scope("FoldBundles"), fold, col, beam.TypeDefinition{Var: beam.ZType, T: accumulator})

	salted := s.Scope("MergeSalted")
	merged := beam.ParDo(salted, &unsaltFn{User: user, Key: fold.Key}, beam.GroupByKey(salted, restore(hot)), beam.TypeDefinition{Var: beam.XType, T: key})

	s = s.Scope("MergeAndExtract")
	return beam.ParDo(s, &extractFn{User: user}, beam.GroupByKey(s, beam.Flatten(s, restore(cold), merged)), beam.TypeDefinition{Var: beam.WType, T: output})
}
