package combine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
)

type sale struct {
	Shop   string
	Second int64
	Amount int
}

type mean struct{ Sum, Count int }

type meanFn struct{}

func (*meanFn) AddInput(m mean, v int) mean      { return mean{m.Sum + v, m.Count + 1} }
func (*meanFn) MergeAccumulators(a, b mean) mean { return mean{a.Sum + b.Sum, a.Count + b.Count} }
func (*meanFn) ExtractOutput(m mean) float64     { return float64(m.Sum) / float64(m.Count) }

// fussyFn has every optional part that a CombineFn can.
type fussyFn struct {
	Unit  string
	scale int
}

func (fn *fussyFn) Setup(context.Context) error           { fn.scale = 10; return nil }
func (*fussyFn) CreateAccumulator(context.Context) *mean  { return &mean{} }
func (*fussyFn) MergeAccumulators(a, b *mean) *mean       { a.Sum += b.Sum; return a }
func (fn *fussyFn) ExtractOutput(m *mean) (string, error) { return fmt.Sprint(m.Sum, fn.Unit), nil }

func (fn *fussyFn) AddInput(_ context.Context, m *mean, v int) (*mean, error) {
	if v < 0 {
		return nil, errors.New("a refund")
	}
	m.Sum += v*fn.scale + 1
	return m, nil
}

func sum(a, b int) int { return a + b }

func byShop(s sale) (beam.EventTime, string, int) {
	return beam.EventTime(s.Second * 1000), s.Shop, s.Amount
}

func byBytes(shop string, amount int) ([]byte, int) { return []byte(shop), amount }

func fanoutOf(shop string) int { return map[string]int{"hot": 5}[shop] }

func init() {
	register.Combiner3[mean, int, float64](&meanFn{})
	beam.RegisterDoFn(&fussyFn{})
	beam.RegisterType(reflect.TypeFor[sale]())
	register.Function2x1(sum)
	beam.RegisterFunction(addShy)
	register.Function1x3(byShop)
	register.Function2x2(byBytes)
	register.Function1x1(fanoutOf)
}

// sales gives the shop "hot" 90% of the rows.
func sales(n int) []sale {
	rng := rand.New(rand.NewPCG(1, 1))
	rows := make([]sale, n)
	for i := range rows {
		if rows[i] = (sale{"hot", rng.Int64N(20) * rng.Int64N(20), rng.IntN(100)}); i%10 == 0 {
			rows[i].Shop = fmt.Sprint("shop ", rng.IntN(n/10))
		}
	}
	return rows
}

var fanouts = map[string]Fanout{"auto": Auto(), "off": Fixed(1), "fixed": Fixed(7), "by key": ByKey(fanoutOf)}

func TestMatchesAPlainLoop(t *testing.T) {
	rows, totals, all := sales(2000), map[string]mean{}, mean{}
	for _, row := range rows {
		totals[row.Shop], all = new(meanFn).AddInput(totals[row.Shop], row.Amount), new(meanFn).AddInput(all, row.Amount)
	}
	var means []beamtest.KV[string, float64]
	var sums []beamtest.KV[[]byte, int]
	var texts []beamtest.KV[string, string]
	for shop, m := range totals {
		means = append(means, beamtest.KV[string, float64]{Key: shop, Value: float64(m.Sum) / float64(m.Count)})
		sums = append(sums, beamtest.KV[[]byte, int]{Key: []byte(shop), Value: m.Sum})
		texts = append(texts, beamtest.KV[string, string]{Key: shop, Value: fmt.Sprint(10*m.Sum+m.Count, "c")})
	}
	for name, fanout := range fanouts {
		t.Run(name, func(t *testing.T) {
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				s := p.Scope
				// Two sources make two bundles on Prism.
				col := beam.Flatten(s, beam.ParDo(s, byShop, beam.CreateList(s, rows[:700])), beam.ParDo(s, byShop, beam.CreateList(s, rows[700:])))
				beamtest.Equal(p, PerKey(s, &meanFn{}, col, fanout), means...)
				beamtest.Equal(p, PerKey(s, &fussyFn{Unit: "c"}, col, fanout), texts...)
				if fanout.perKey == nil {
					beamtest.Equal(p, PerKey(s, sum, beam.ParDo(s, byBytes, col), fanout), sums...)
					beamtest.Equal(p, Globally(s, &meanFn{}, beam.DropKey(s, col), fanout), float64(all.Sum)/float64(all.Count))
				}
			})
		})
	}
}

func TestWindowsAreThoseOfCombinePerKey(t *testing.T) {
	type element = beamtest.Element[beamtest.KV[string, float64]]
	for fn, fanouts := range map[*window.Fn]map[string]Fanout{
		window.NewFixedWindows(time.Minute):                   fanouts,
		window.NewSlidingWindows(20*time.Second, time.Minute): fanouts,
		window.NewSessions(time.Hour):                         {"auto": Auto()},
	} {
		t.Run(fn.String(), func(t *testing.T) {
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				var want []element
				col := beam.WindowInto(p.Scope, fn, beam.ParDo(p.Scope, byShop, beam.CreateList(p.Scope, sales(300))))
				beamtest.CheckElements(p, beam.CombinePerKey(p.Scope, &meanFn{}, col), func(got []element) { want = untimed(got) })
				for name, fanout := range fanouts {
					beamtest.CheckElements(p, PerKey(p.Scope, &meanFn{}, col, fanout), func(got []element) {
						if fn.Kind == window.Sessions { // the local runners merge sessions in no fixed order
							for i := range min(len(got), len(want)) {
								got[i].Window, want[i].Window = nil, nil
							}
						}
						if diff := beamtest.Diff(untimed(got), want, 0); diff != "" || len(want) < 10 {
							p.Errorf("%s: %s", name, diff)
						}
					})
				}
			})
		})
	}
}

// untimed drops timestamps, which the direct runner takes from whichever element of a group came first.
func untimed[T any](elements []beamtest.Element[T]) []beamtest.Element[T] {
	for i := range elements {
		elements[i].Timestamp = 0
	}
	return elements
}

// firstStageKeys drives the first DoFn that PerKey builds through 1,000 bundles, and returns the keys under which the hot
// shop's accumulators are grouped next, and how many other accumulators were salted.
func firstStageKeys(t *testing.T, fanout Fanout) (keys map[string]int, saltedOthers int) {
	t.Helper()
	pipeline, s := beam.NewPipelineWithRoot()
	PerKey(s, sum, beam.ParDo(s, byShop, beam.Create(s, sale{})), fanout)
	edges, _, err := pipeline.Build()
	var fn *foldFn
	for _, edge := range edges {
		if edge.DoFn != nil && fn == nil {
			fn, _ = edge.DoFn.Recv.(*foldFn)
		}
	}
	keys = map[string]int{}
	cold := func(_ beam.EventTime, key beam.X, _ beam.Z) {
		if key == "hot" {
			keys["no salt"]++
		}
	}
	hot := func(_ beam.EventTime, key []byte, _ beam.Z) {
		if strings.HasSuffix(string(key), "hot") {
			keys[string(key)]++
		} else {
			saltedOthers++
		}
	}
	err = errors.Join(err, fn.Setup(t.Context()))
	for bundle := range slices.Chunk(sales(300_000), 300) {
		fn.StartBundle(cold, hot)
		for _, row := range bundle {
			err = errors.Join(err, fn.ProcessElement(t.Context(), 0, row.Shop, row.Amount, cold, hot))
		}
		err = errors.Join(err, fn.FinishBundle(t.Context(), cold, hot))
	}
	if err != nil {
		t.Fatal(err)
	}
	return keys, saltedOthers
}

func TestHotKeyUsesItsWholeFanout(t *testing.T) {
	for name, want := range map[string]int{"auto": AutoFanout, "fixed": 7, "by key": 5, "off": 1} {
		keys, saltedOthers := firstStageKeys(t, fanouts[name])
		if len(keys) != want || name != "fixed" && saltedOthers > 0 {
			t.Errorf("%s: the hot key has %d first-stage keys, want %d; %d cold accumulators were salted", name, len(keys), want, saltedOthers)
		}
		for _, bundles := range keys {
			if bundles > 3*1000/want {
				t.Errorf("%s: one first-stage key took %d of 1,000 bundles", name, bundles)
			}
		}
	}
}

func TestMoreKeysThanABundleHolds(t *testing.T) {
	err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		beamtest.Check(p, PerKey(p.Scope, sum, beam.ParDo(p.Scope, everyKeyTwice, beam.Impulse(p.Scope)), Auto()), func(got []beamtest.KV[int, int]) {
			if wrong := slices.IndexFunc(got, func(kv beamtest.KV[int, int]) bool { return kv.Value != 2*kv.Key }); wrong >= 0 || len(got) != manyKeys+fewKeys {
				t.Errorf("got %d keys, with a wrong sum at %d", len(got), wrong)
			}
		})
	})
	if err != nil {
		t.Fatal(err)
	}
}

func everyKeyTwice(_ []byte, emit func(int, int)) {
	for i := range 2 * (manyKeys + fewKeys) {
		emit(i%(manyKeys+fewKeys), i%(manyKeys+fewKeys))
	}
}

func TestErrorOfTheCombineFnFailsTheJob(t *testing.T) {
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		err := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) {
			PerKey(p.Scope, &fussyFn{}, beam.ParDo(p.Scope, byShop, beam.Create(p.Scope, sale{Amount: 1}, sale{Amount: -1})), Auto())
		})
		if err == nil || !strings.Contains(err.Error(), "a refund") {
			t.Errorf("got %v", err)
		}
	})
}

type shy struct{ n int }

func addShy(a, b shy) shy { return shy{a.n + b.n} }

type strangerFn struct{}

func (strangerFn) MergeAccumulators(a, _ int) int { return a }

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	pairs := func(s beam.Scope) beam.PCollection { return beam.ParDo(s, byShop, beam.Create(s, sale{})) }
	checktest.Refused(t, map[string]func(beam.Scope){
		"not key-value pairs":                  func(s beam.Scope) { PerKey(s, sum, beam.Create(s, 1), Auto()) },
		"takes int, but the values are string": func(s beam.Scope) { PerKey(s, sum, beam.SwapKV(s, pairs(s)), Auto()) },
		"beam.RegisterDoFn(&strangerFn{})":     func(s beam.Scope) { PerKey(s, &strangerFn{}, pairs(s), Auto()) },
		"field scale would not reach":          func(s beam.Scope) { PerKey(s, &fussyFn{scale: 2}, pairs(s), Auto()) },
		"send nothing of a combine.shy":        func(s beam.Scope) { Globally(s, addShy, beam.Create(s, shy{}), Auto()) },
		"the fan-out is 0":                     func(s beam.Scope) { PerKey(s, sum, pairs(s), Fixed(0)) },
		"takes string, but the keys are []uin": func(s beam.Scope) { PerKey(s, sum, beam.ParDo(s, byBytes, pairs(s)), ByKey(fanoutOf)) },
		"no key to choose a fan-out by":        func(s beam.Scope) { Globally(s, sum, beam.Create(s, 1), ByKey(fanoutOf)) },
		"accumulating panes twice": func(s beam.Scope) {
			PerKey(s, sum, beam.WindowInto(s, window.NewFixedWindows(time.Hour), pairs(s), beam.PanesAccumulate()), Fixed(2))
		},
	})
}
