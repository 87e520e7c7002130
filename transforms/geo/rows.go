package geo

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/codec"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/series"
	"github.com/trackbeam/trackbeam/internal/sphere"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/pack"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

func (f *Fix) point() Point { return Point{Lat: f.Lat + 0, Lon: f.Lon + 0} } // adding 0 makes -0 into 0

func (f *Fix) fault() track.Reason {
	ofID, micros := track.None, int64(0)
	if !utf8.ValidString(f.ID) {
		ofID = track.Unreadable
	} else if strings.TrimSpace(f.ID) == "" {
		ofID = track.MissingID
	}
	if f.Time.IsZero() {
		micros = parse.NoTime
	}
	unreadable := !parse.InRange(max(min(f.Time.Unix(), 1e12), -1e12)*1e6) || !utf8.ValidString(f.City)
	return track.Fault(unreadable, ofID, micros, f.point(), track.None)
}

func turnAway[T any](ctx context.Context, row T, reason track.Reason) Rejected[T] {
	reject.Count(ctx, reason, 1)
	return Rejected[T]{row, reason.String()}
}

type validateFn[T any] struct {
	FixOf wire.Func[FixOf[T]]
	fixOf FixOf[T]
}

func (fn *validateFn[T]) Setup() { fn.fixOf = fn.FixOf.Get() }

func (fn *validateFn[T]) ProcessElement(ctx context.Context, row T, valid func(T), rejected func(Rejected[T])) {
	fix := fn.fixOf(row)
	if reason := fix.fault(); reason != track.None {
		rejected(turnAway(ctx, row, reason))
		return
	}
	valid(row)
}

// pointPacker packs fixes as the file source does.
type pointPacker[T any] struct{ FixOf wire.Func[FixOf[T]] }

func (p pointPacker[T]) Start() pack.Func[T, Point] {
	const mostCities = 1 << 16
	fixOf, folded := p.FixOf.Get(), map[string]string{}
	return func(row T, into *track.Row) (string, string, bool) {
		fix := fixOf(row)
		city, known := folded[fix.City]
		if !known {
			if city = track.FoldCity(fix.City); len(folded) < mostCities {
				folded[fix.City] = city
			}
		}
		into.Time, into.Value = fix.Time.UnixMicro(), fix.point()
		return strings.TrimSpace(fix.ID), city, fix.fault() == track.None
	}
}

// located is a user's row as a lag.Value. Its tag is its city as the user spelt it.
type located[T any] struct {
	Point Point
	City  string
	Row   T
}

func (l located[T]) Compare(o located[T]) int {
	if order := l.Point.Compare(o.Point); order != 0 {
		return order
	}
	if a, b := track.FoldCity(l.City), track.FoldCity(o.City); a != b {
		return series.CompareTags(a, b)
	}
	return codec.Compare(l.Row, o.Row)
}

type rowPacker[T any] struct{ FixOf wire.Func[FixOf[T]] }

func (p rowPacker[T]) Start() pack.Func[T, located[T]] {
	fixOf := p.FixOf.Get()
	return func(row T, into *lag.Row[located[T]]) (string, string, bool) {
		fix := fixOf(row)
		into.Time, into.Value.Point, into.Value.City, into.Value.Row = fix.Time.UnixMicro(), fix.point(), strings.TrimSpace(fix.City), row
		return strings.TrimSpace(fix.ID), into.Value.City, fix.fault() == track.None
	}
}

// drops are the rules that a rowKernel enforces.
type drops uint8

const (
	duplicates drops = 1 << iota
	spikes
	unplaced
)

// rowKernel is the lag.Kernel of the transforms on users' rows. It runs the Cleaner that Analyze does.
type rowKernel[T any] struct {
	Rules  track.Rules
	Drop   drops
	Steps  bool // emit steps, and not rows
	FixOf  wire.Func[FixOf[T]]
	Update wire.Func[func(T, Fix) T] // fill, if it has a name
}

type outcome[T any] struct {
	Kept     []T
	Steps    []Step[T]
	Rejected []Rejected[T]
	Counts   [track.Reasons]int64
}

func (o *outcome[T]) reject(row T, reason track.Reason) {
	o.Rejected = append(o.Rejected, Rejected[T]{row, reason.String()})
	o.Counts[reason]++
}

func pointsOf[T any](w *workbench, rows []lag.Row[located[T]]) []track.Row {
	w.points = slices.Grow(w.points[:0], len(rows))
	for i := range rows {
		w.points = append(w.points, track.Row{Time: rows[i].Time, Tag: rows[i].Tag, Value: rows[i].Value.Point})
	}
	return w.points
}

func (k rowKernel[T]) Edge(slice lag.Track[located[T]]) track.Edge {
	w := takeWorkbench(k.Rules)
	defer workbenches.Put(w)
	return w.cleaner.Edge(pointsOf(w, slice.Rows), slice.Tags)
}

func (k rowKernel[T]) Stitch(edges []track.Edge) []track.Around { return k.Rules.Stitch(edges) }

func (k rowKernel[T]) Apply(tracks iter.Seq[lag.Track[located[T]]], size int, around *track.Around) (*outcome[T], error) {
	w := takeWorkbench(k.Rules)
	defer workbenches.Put(w)
	out, c := new(outcome[T]), &w.cleaner
	collect := out.keepRows
	switch {
	case k.Steps:
		collect, out.Steps = out.keepSteps, make([]Step[T], 0, size)
	case k.Update.Name != "":
		collect, out.Kept = out.filler(k.FixOf.Get(), k.Update.Get()), make([]T, 0, size)
	default:
		out.Kept = make([]T, 0, size)
	}
	for t := range tracks {
		c.Clean(pointsOf(w, t.Rows), t.Tags, cmp.Or(around, &whole))
		if k.Drop&unplaced == 0 {
			c.Dropped = slices.DeleteFunc(c.Dropped, func(d track.Dropped) bool { return d.Reason == track.NoPosition })
		}
		for _, d := range c.Dropped {
			out.reject(t.Rows[d.Row].Value.Row, d.Reason)
		}
		collect(t.Rows, c)
	}
	return out, nil
}

// whole is what is around a track that is not a slice.
var whole track.Around

func (o *outcome[T]) keepRows(rows []lag.Row[located[T]], c *track.Cleaner) {
	slices.SortFunc(c.Dropped, func(a, b track.Dropped) int { return a.Row - b.Row })
	for i, dropped := 0, c.Dropped; i < len(rows); i++ {
		if len(dropped) > 0 && dropped[0].Row == i {
			dropped = dropped[1:]
		} else {
			o.Kept = append(o.Kept, rows[i].Value.Row)
		}
	}
}

func (o *outcome[T]) keepSteps(rows []lag.Row[located[T]], c *track.Cleaner) {
	for fix := range c.Fixes {
		row := &rows[fix.Row].Value.Row
		if fix.Filled {
			o.reject(*row, track.NoPosition)
		} else if fix.HasStep {
			o.Steps = append(o.Steps, stepOf(*row, fix))
		}
	}
}

func stepOf[T any](row T, fix *track.Outcome) Step[T] {
	return Step[T]{
		Row: row, From: fix.From, Km: fix.Step.Km(), Duration: time.Duration(min(fix.Step.Micros, math.MaxInt64/1000)) * time.Microsecond,
		Speed: fix.Step.Speed(), Bearing: sphere.Bearing(fix.From.Lat, fix.From.Lon, fix.Lat, fix.Lon),
		Stuck: fix.Stuck, Gap: fix.Gap, Teleport: fix.Teleport,
	}
}

func (o *outcome[T]) filler(fixOf FixOf[T], update func(T, Fix) T) func([]lag.Row[located[T]], *track.Cleaner) {
	return func(rows []lag.Row[located[T]], c *track.Cleaner) {
		for fix := range c.Fixes {
			row := rows[fix.Row].Value.Row
			if newCity := fix.City != rows[fix.Row].Tag; fix.Filled || newCity {
				filled := fixOf(row)
				if filled.Lat, filled.Lon = fix.Lat, fix.Lon; newCity {
					filled.City = c.Cities[fix.City]
				}
				row = update(row, filled)
			}
			o.Kept = append(o.Kept, row)
		}
	}
}

type routeFn[T any] struct{}

func (*routeFn[T]) ProcessElement(ctx context.Context, o *outcome[T], kept func(T), steps func(Step[T]), rejected func(Rejected[T])) {
	for reason, rows := range o.Counts {
		reject.Count(ctx, track.Reason(reason), rows)
	}
	for _, row := range o.Kept {
		kept(row)
	}
	for _, step := range o.Steps {
		steps(step)
	}
	for _, row := range o.Rejected {
		rejected(row)
	}
}
