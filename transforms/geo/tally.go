package geo

import (
	"cmp"
	"context"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Tally counts what the cleaning rules found. It is made from the data, so it stays exact when bundles are retried.
type Tally struct {
	IDs                                    int64
	Kept, Filled                           int64
	Duplicates, Spikes, Frozen, NoPosition int64 // rejected
	FarDuplicates                          int64 // of the duplicates, those more than 100 m from the fix that stays
	Steps, Teleports                       int64 // the steps include the teleports
	Stops, Trips, HotSpots                 int64 // rows of the tables that were asked for

	Distance              // that counts
	Gaps, Sparse Distance // the parts of it in gaps, and in other steps of over a minute
	Drift        Distance // that was left out

	// Intervals counts the steps by duration, for UsualInterval.
	Intervals [2][bins]int64

	FirstID string // in byte order
	// The first spike or teleport and the first far duplicate, by id and time.
	TooFast, FarDuplicate Example
}

// An Example is a step that a rule objected to. Its ID is empty if there was none.
type Example struct {
	ID          string
	Micros      int64 // since 1970, of the fix
	Km, Seconds float64
}

// A Distance is in two parts, so that it cannot overflow.
type Distance struct{ WholeKm, Micrometres int64 }

// Km returns the distance.
func (d Distance) Km() float64 { return float64(d.WholeKm) + float64(d.Micrometres)/1e9 }

// extend keeps the second part from 0 up to a kilometre, so that equal distances have the same bits.
func (d *Distance) extend(micrometres int64) {
	rest := d.Micrometres + micrometres%1e9 + 1e9
	d.WholeKm += micrometres/1e9 + rest/1e9 - 1
	d.Micrometres = rest % 1e9
}

func (d *Distance) extendBy(o Distance) {
	d.WholeKm += o.WholeKm
	d.extend(o.Micrometres)
}

// Intervals are counted in bins of about half a second, and the last bin's again in those of about half a minute.
const shortBinBits, longBinBits, bins = 19, 25, 256

func (t *Tally) countIntervals(times []int64) {
	short, long := &t.Intervals[0], &t.Intervals[1]
	for i := 1; i < len(times); i++ {
		took := uint64(times[i] - times[i-1])
		if bin := took >> shortBinBits; bin < bins-1 {
			short[bin]++
			continue
		}
		short[bins-1]++
		long[min(took>>longBinBits, bins-1)]++
	}
}

// UsualInterval returns the median time between kept fixes: to the second up to two minutes, and then to the minute. One of
// over 143 minutes counts as that.
func (t *Tally) UsualInterval() time.Duration {
	middle := func(bin, bits int) time.Duration { return time.Duration((2*bin+1)<<(bits-1)) * time.Microsecond }
	rest := (t.Steps + 1) / 2
	for bin, steps := range t.Intervals[0][:bins-1] {
		if rest -= steps; rest <= 0 {
			return middle(bin, shortBinBits).Round(time.Second)
		}
	}
	bin := 0
	for ; bin < bins-1 && rest > t.Intervals[1][bin]; bin++ {
		rest -= t.Intervals[1][bin]
	}
	return middle(bin, longBinBits).Round(time.Minute)
}

// Add adds o to t.
func (t *Tally) Add(o *Tally) {
	t.IDs, t.Kept, t.Filled = t.IDs+o.IDs, t.Kept+o.Kept, t.Filled+o.Filled
	t.Duplicates, t.Spikes, t.NoPosition = t.Duplicates+o.Duplicates, t.Spikes+o.Spikes, t.NoPosition+o.NoPosition
	t.FarDuplicates, t.Steps, t.Teleports = t.FarDuplicates+o.FarDuplicates, t.Steps+o.Steps, t.Teleports+o.Teleports
	t.Frozen, t.Stops, t.Trips, t.HotSpots = t.Frozen+o.Frozen, t.Stops+o.Stops, t.Trips+o.Trips, t.HotSpots+o.HotSpots
	t.extendBy(o.Distance)
	t.Gaps.extendBy(o.Gaps)
	t.Sparse.extendBy(o.Sparse)
	t.Drift.extendBy(o.Drift)
	for bin := range bins {
		t.Intervals[0][bin] += o.Intervals[0][bin]
		t.Intervals[1][bin] += o.Intervals[1][bin]
	}
	if t.FirstID == "" || o.FirstID != "" && o.FirstID < t.FirstID {
		t.FirstID = o.FirstID
	}
	t.TooFast.keepFirst(o.TooFast)
	t.FarDuplicate.keepFirst(o.FarDuplicate)
}

func (e *Example) keepFirst(o Example) {
	if e.ID == "" || o.ID != "" && cmp.Or(cmp.Compare(o.ID, e.ID), cmp.Compare(o.Micros, e.Micros), cmp.Compare(o.Km, e.Km)) < 0 {
		*e = o
	}
}

func (e *Example) offer(id []byte, micros int64, step track.Step) {
	if e.ID == "" || string(id) < e.ID || string(id) == e.ID && micros <= e.Micros {
		e.keepFirst(Example{string(id), micros, step.Km(), step.Seconds()})
	}
}

func (t *Tally) countDistances(sums *track.Sums) {
	t.extend(sums.Total().Micrometres)
	t.Gaps.extend(sums.Gaps.Micrometres)
	t.Sparse.extend(sums.Sparse)
	t.Drift.extend(sums.Drift)
}

// count adds what c made of a track, or of a slice of one.
func (t *Tally) count(of lag.Track[Point], c *track.Cleaner, sums []track.CitySums, startsID bool) {
	if startsID {
		t.IDs++
	}
	if t.FirstID == "" || string(of.Key) < t.FirstID {
		t.FirstID = string(of.Key)
	}
	t.Kept += int64(c.Kept.Hi - c.Kept.Lo)
	t.Filled += int64(len(c.Filled))
	t.Steps += int64(max(c.Kept.Hi-max(c.Kept.Lo, 1), 0))
	t.countIntervals(c.Times[max(c.Kept.Lo-1, 0):c.Kept.Hi])
	for i := range sums {
		t.countDistances(&sums[i].Sums)
	}
	for _, i := range c.Teleports() {
		t.Teleports++
		t.TooFast.offer(of.Key, c.Times[i], c.Step(i))
	}
	for _, d := range c.Dropped {
		switch d.Reason {
		case track.Spike:
			t.Spikes++
			t.TooFast.offer(of.Key, of.Rows[d.Row].Time, d.Step)
		case track.Frozen:
			t.Frozen++
		case track.NoPosition:
			t.NoPosition++
		default:
			if t.Duplicates++; d.Far() {
				t.FarDuplicates++
				t.FarDuplicate.offer(of.Key, of.Rows[d.Row].Time, d.Step)
			}
		}
	}
}

const metrics = "trackbeam.geo"

var (
	keptCount     = beam.NewCounter(metrics, "kept")
	filledCount   = beam.NewCounter(metrics, "filled")
	teleportCount = beam.NewCounter(metrics, "teleports")
)

func (t *Tally) report(ctx context.Context) {
	keptCount.Inc(ctx, t.Kept)
	filledCount.Inc(ctx, t.Filled)
	teleportCount.Inc(ctx, t.Teleports)
	reject.Count(ctx, track.DuplicateTime, t.Duplicates)
	reject.Count(ctx, track.Spike, t.Spikes)
	reject.Count(ctx, track.Frozen, t.Frozen)
	reject.Count(ctx, track.NoPosition, t.NoPosition)
}
