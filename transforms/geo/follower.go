package geo

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A memory is what an id keeps of its closed windows.
type memory[T any] struct {
	Past    track.Past
	Cities  []string // those of the past, as the id spells them
	Waiting []T      // for later fixes to decide their fate
	Expires int64    // the end of the window in which the id is forgotten
}

// followFn keeps an id's rows until their window closes, and then applies rules 2 to 8.
type followFn[T any] struct {
	FixOf  wire.Func[FixOf[T]]
	Rules  track.Rules
	Timing Timing

	Open   state.Bag[parcel[T]]
	Memory state.Value[memory[T]]
	Timer  timers.EventTime
}

func newFollower[T any](fixOf wire.Func[FixOf[T]], rules track.Rules, t Timing) *followFn[T] {
	return &followFn[T]{
		fixOf, rules, t, state.MakeBagState[parcel[T]]("open"), state.MakeValueState[memory[T]]("memory"),
		timers.InEventTime("timer"),
	}
}

var (
	heldRows   = beam.NewDistribution("trackbeam.geo", "held_rows")
	expiredIDs = beam.NewCounter("trackbeam.geo", "expired_ids")
)

func (fn *followFn[T]) ProcessElement(_ context.Context, sp state.Provider, tp timers.Provider, _ string, p *parcel[T],
	_ func(Step[T]), _ func(Filled[T]), _ func(*windowSums), _ func(Rejected[T]),
) error {
	fn.closeAt(tp, p.End)
	return fn.Open.Add(sp, *p)
}

func (fn *followFn[T]) closeAt(tp timers.Provider, end int64) {
	fn.Timer.Set(tp, time.UnixMilli(end-1), timers.WithTag(strconv.FormatInt(end, 10)))
}

// OnTimer runs at the last instant of a window, which is thus that of all that it emits.
func (fn *followFn[T]) OnTimer(ctx context.Context, at beam.EventTime, sp state.Provider, tp timers.Provider, id string, _ timers.Context,
	steps func(Step[T]), filled func(Filled[T]), sums func(*windowSums), rejected func(Rejected[T]),
) error {
	end := at.Milliseconds() + 1
	m, known, err := fn.Memory.Read(sp)
	if err != nil {
		return err
	}
	arrived, held, err := fn.take(sp, end)
	if err != nil || !known && len(arrived) == 0 {
		return err
	}
	heldRows.Update(ctx, int64(held+len(m.Waiting)))
	if len(arrived) > 0 {
		m.Expires = fn.Timing.endOf(end + fn.Timing.Idle.Milliseconds() - 1)
		fn.Timer.Set(tp, time.UnixMilli(m.Expires-1), timers.WithTag("expiry"))
	}

	if rows := slices.Concat(m.Waiting, arrived); len(rows) > 0 || end >= m.Expires {
		fn.settle(ctx, &m, id, rows, end, windowOutputs[T]{steps, filled, sums, rejected})
	}
	if end >= m.Expires {
		expiredIDs.Inc(ctx, 1)
		return fn.Memory.Clear(sp)
	}
	if len(m.Waiting) > 0 && end*1000 <= m.Past.LastChange { // Silence alone settles most of them.
		fn.closeAt(tp, end+fn.Timing.Window.Milliseconds())
	}
	return fn.Memory.Write(sp, m)
}

type windowOutputs[T any] struct {
	steps    func(Step[T])
	filled   func(Filled[T])
	sums     func(*windowSums)
	rejected func(Rejected[T])
}

// settle applies the rules to the rows of the window with some end, and leaves in m those that must wait.
func (fn *followFn[T]) settle(ctx context.Context, m *memory[T], id string, rows []T, end int64, emit windowOutputs[T]) {
	w := takeWorkbench(fn.Rules)
	defer workbenches.Put(w)
	cities := newCityCodes(track.FoldCity)
	c, ordered := &w.cleaner, fn.order(rows, cities)
	for _, spelling := range m.Cities { // last, so that the window's own spelling wins
		cities.of(spelling)
	}
	m.Waiting = nil
	for _, i := range c.Settle(pointsOf(w, ordered), cities.names, &m.Past, end*1000, end >= m.Expires) {
		m.Waiting = append(m.Waiting, ordered[i].Value.Row)
	}
	m.Cities = nil
	for _, fix := range m.Past.Kept {
		if spelling := cities.spellings[cities.of(fix.Tag)]; !slices.Contains(m.Cities, spelling) {
			m.Cities = append(m.Cities, spelling)
		}
	}
	for _, d := range c.Dropped {
		emit.rejected(turnAway(ctx, ordered[d.Row].Value.Row, d.Reason))
	}
	for fix := range c.Fixes {
		if row := ordered[fix.Row].Value.Row; fix.Filled {
			emit.filled(Filled[T]{row, fix.Point})
		} else if fix.HasStep {
			emit.steps(stepOf(row, fix))
		}
	}
	if sums := w.summer.Sum(c); len(sums) > 0 {
		emit.sums(&windowSums{id, cities.spellings, slices.Clone(sums)})
	}
}

// take removes the rows before end from the state, and counts all that it held.
func (fn *followFn[T]) take(sp state.Provider, end int64) (rows []T, held int, err error) {
	parcels, _, err := fn.Open.Read(sp)
	if err != nil || len(parcels) == 0 {
		return nil, 0, err
	}
	var later parcel[T] // as one, since each addition is a request to the runner
	fixOf := fn.FixOf.Get()
	for _, p := range parcels {
		for _, row := range p.Rows {
			if fixOf(row).Time.UnixMilli() < end {
				rows = append(rows, row)
			} else {
				later.Rows = append(later.Rows, row)
			}
		}
	}
	if len(rows) > 0 {
		if err = fn.Open.Clear(sp); err == nil && len(later.Rows) > 0 {
			err = fn.Open.Add(sp, later)
		}
	}
	return rows, len(rows) + len(later.Rows), err
}

func (fn *followFn[T]) order(rows []T, cities *cityCodes) []lag.Row[located[T]] {
	fill, ordered := rowPacker[T]{fn.FixOf}.Start(), make([]lag.Row[located[T]], len(rows))
	for i, row := range rows {
		fill(row, &ordered[i])
	}
	slices.SortFunc(ordered, func(a, b lag.Row[located[T]]) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return a.Value.Compare(b.Value)
	})
	for i := range ordered {
		ordered[i].Tag = cities.of(ordered[i].Value.City)
	}
	return ordered
}
