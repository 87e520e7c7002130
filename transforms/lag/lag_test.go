package lag_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

type event struct {
	Key   string
	Size  int
	Note  string
	Level *float64
	At    time.Time
}

func byKey(e event) (string, time.Time) { return e.Key, e.At }

func fillGaps(e, from event) event {
	e.Note, e.Level = cmp.Or(e.Note, from.Note), cmp.Or(e.Level, from.Level)
	return e
}

func stamp(e event) (beam.EventTime, event) { return mtime.FromTime(e.At), e }

func init() {
	lag.Register(byKey)
	beam.RegisterFunction(fillGaps)
	register.Function1x2(stamp)
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// events have many ties, times that differ by nanoseconds, long runs of missing values, and one key with the given share.
func events(seed uint64, n int, hotShare float64) []event {
	rng := rand.New(rand.NewPCG(seed, 0))
	rows := make([]event, n)
	for i := range rows {
		e := event{Size: rng.IntN(3), At: epoch.Add(time.Duration(rng.IntN(n/4))*time.Second + time.Duration(rng.IntN(3)))}
		if rng.Float64() >= hotShare {
			e.Key = fmt.Sprint(rng.IntN(n / 20))
		}
		if rng.IntN(25) == 0 {
			e.Note = fmt.Sprint(i)
		}
		if rng.IntN(4) == 0 {
			e.Level = new(rng.Float64())
		}
		rows[i] = e
	}
	return rows
}

// expected is what each transform should give, worked out the obvious way.
type expected struct {
	lag, lead         []lag.Pair[event]
	rows, spans       []lag.Window[event]
	forward, backward []event
}

func (x *expected) add(rows []event, n int, span time.Duration) {
	level := func(e event) float64 { return *cmp.Or(e.Level, new(-1.0)) }
	byKey := map[string][]event{}
	for _, e := range rows {
		byKey[e.Key] = append(byKey[e.Key], e)
	}
	for _, rows := range byKey {
		slices.SortFunc(rows, func(a, b event) int {
			return cmp.Or(a.At.Compare(b.At), a.Size-b.Size, cmp.Compare(a.Note, b.Note), cmp.Compare(level(a), level(b)))
		})
		pair := func(i, j int) lag.Pair[event] {
			if j < 0 || j >= len(rows) {
				return lag.Pair[event]{Row: rows[i]}
			}
			return lag.Pair[event]{Row: rows[i], Other: rows[j], Found: true}
		}
		for i, e := range rows {
			x.lag, x.lead = append(x.lag, pair(i, i-n)), append(x.lead, pair(i, i+n))
			first := slices.IndexFunc(rows, func(o event) bool { return e.At.Sub(o.At) < span })
			x.rows = append(x.rows, lag.Window[event]{Rows: rows[max(i+1-n, 0) : i+1]})
			x.spans = append(x.spans, lag.Window[event]{Rows: rows[first : i+1]})
			forward, backward := e, e
			for _, earlier := range slices.Backward(rows[:i]) {
				forward = fillGaps(forward, earlier)
			}
			for _, later := range rows[i+1:] {
				backward = fillGaps(backward, later)
			}
			x.forward, x.backward = append(x.forward, forward), append(x.backward, backward)
		}
	}
}

func TestEveryTransformMatchesTheObviousCode(t *testing.T) {
	for seed, maxGroupRows := range []int{1, 7, 200, lag.DefaultMaxGroupRows} {
		t.Run(fmt.Sprint("groups of ", maxGroupRows), func(t *testing.T) {
			rows, n, span, tiny := events(uint64(seed), 300, 0.6), 1+seed*seed, time.Duration(1+seed)*time.Second, lag.MaxGroupRows(maxGroupRows)
			var want expected
			want.add(rows, n, span)
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				s := p.Scope
				col := beam.CreateList(s, rows)
				beamtest.Equal(p, lag.Lag(s, col, byKey, n, tiny), want.lag...)
				beamtest.Equal(p, lag.Lead(s, col, byKey, n, tiny), want.lead...)
				beamtest.Equal(p, lag.SlidingRows(s, col, byKey, n, tiny), want.rows...)
				beamtest.Equal(p, lag.SlidingTime(s, col, byKey, span, tiny), want.spans...)
				beamtest.Equal(p, lag.FillForward(s, col, byKey, fillGaps, tiny), want.forward...)
				beamtest.Equal(p, lag.FillBackward(s, col, byKey, fillGaps, tiny), want.backward...)
			})
		})
	}
}

func TestNoGroupPassesItsBound(t *testing.T) {
	const rows, bound = 12_000, 2048
	for name, input := range map[string][]event{
		"one key has 90%":   events(1, rows, 0.9),
		"all rows are same": slices.Repeat([]event{{At: epoch}}, rows),
	} {
		t.Run(name, func(t *testing.T) {
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				col := beam.CreateList(p.Scope, input)
				beamtest.Check(p, lag.Lag(p.Scope, col, byKey, 1, lag.MaxGroupRows(bound)), func(got []lag.Pair[event]) {
					firsts := slices.DeleteFunc(got, func(pair lag.Pair[event]) bool { return pair.Found || pair.Row.Key != "" })
					if len(got) != rows || len(firsts) != 1 {
						p.Errorf("got %d rows, of which %d start the hot key", len(got), len(firsts))
					}
				})
				beamtest.CheckMetrics(p, func(m beamtest.Metrics) {
					largest, hot := m.Max("trackbeam.lag", "group_rows"), m.Counter("trackbeam.lag", "hot_keys")
					if largest == 0 || largest > bound || hot != 1 || m.Counter("trackbeam.lag", "rows") != rows {
						p.Errorf("the largest group has %d rows, with %d hot keys", largest, hot)
					}
				})
			})
		})
	}
}

func TestBeamWindowsStayApart(t *testing.T) {
	const size = 20 * time.Second
	rows := events(1, 200, 0.6)
	for _, period := range []time.Duration{size, size / 2} {
		fn := window.NewSlidingWindows(period, size)
		if period == size {
			fn = window.NewFixedWindows(size)
		}
		var want []beamtest.Element[lag.Pair[event]]
		for start := epoch.Add(-size); start.Before(epoch.Add(time.Minute)); start = start.Add(period) {
			var x expected
			x.add(slices.DeleteFunc(slices.Clone(rows), func(e event) bool { return e.At.Before(start) || e.At.Sub(start) >= size }), 1, 1)
			w := window.IntervalWindow{Start: mtime.FromTime(start), End: mtime.FromTime(start.Add(size))}
			for _, pair := range x.lag {
				want = append(want, beamtest.Element[lag.Pair[event]]{Value: pair, Window: w})
			}
		}
		beamtest.Run(t, func(p *beamtest.Pipeline) {
			col := beam.WindowInto(p.Scope, fn, beam.ParDo(p.Scope, stamp, beam.CreateList(p.Scope, rows)))
			beamtest.CheckElements(p, lag.Lag(p.Scope, col, byKey, 1, lag.MaxGroupRows(16)), func(got []beamtest.Element[lag.Pair[event]]) {
				for i := range got {
					if got[i].Timestamp != got[i].Window.MaxTimestamp() {
						p.Fatalf("timestamp %v in window %v", got[i].Timestamp, got[i].Window)
					}
					got[i].Timestamp = 0
				}
				if diff := beamtest.Diff(got, want, 0); diff != "" {
					p.Error(diff)
				}
			})
		})
	}
}

func TestEmptyInput(t *testing.T) {
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		beamtest.Equal[lag.Pair[event]](p, lag.Lag(p.Scope, beam.CreateList(p.Scope, []event{}), byKey, 1))
	})
}

type stranger struct{ Key string }

func byNothing(stranger) (string, time.Time) { return "", epoch }
func unregistered(e, _ event) event          { return e }

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	one := func(s beam.Scope) beam.PCollection { return beam.Create(s, event{}) }
	checktest.Refused(t, map[string]func(beam.Scope){
		"add func init() { lag.Register(byNothing) }": func(s beam.Scope) { lag.Lag(s, beam.Create(s, stranger{}), byNothing, 1) },
		"beam.RegisterFunction(unregistered)":         func(s beam.Scope) { lag.FillForward(s, one(s), byKey, unregistered) },
		"holds string, not lag_test.event":            func(s beam.Scope) { lag.Lag(s, beam.Create(s, "x"), byKey, 1) },
		"use beam.DropKey":                            func(s beam.Scope) { lag.Lag(s, beam.AddFixedKey(s, one(s)), byKey, 1) },
		"lag.Lead: n is 0":                            func(s beam.Scope) { lag.Lead(s, one(s), byKey, 0) },
		"span is 0s":                                  func(s beam.Scope) { lag.SlidingTime(s, one(s), byKey, 0) },
		"MaxGroupRows is 0":                           func(s beam.Scope) { lag.Lag(s, one(s), byKey, 1, lag.MaxGroupRows(0)) },
		"zero beam.PCollection":                       func(s beam.Scope) { lag.Lag(s, beam.PCollection{}, byKey, 1) },
		"declare a plain top-level function": func(s beam.Scope) {
			lag.Lag(s, one(s), func(e event) (string, time.Time) { return e.Note, e.At }, 1)
		},
		"session windows": func(s beam.Scope) { lag.Lag(s, beam.WindowInto(s, window.NewSessions(time.Hour), one(s)), byKey, 1) },
	})
}
