package geo

import (
	"cmp"
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Tally counts what the cleaning rules found. It is made from the data, so it stays exact when bundles are retried.
type Tally struct {
	IDs                            int64
	Kept, Filled                   int64
	Duplicates, Spikes, NoPosition int64 // rejected
	FarDuplicates                  int64 // of the duplicates, those more than 100 m from the fix that stays
	Steps, Teleports               int64 // the steps include the teleports
	WholeKm, Micrometres           int64 // the distance, in two parts so that it cannot overflow
	Stops, Trips, HotSpots         int64 // rows of the tables that were asked for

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

// Km returns the length of all steps but teleports.
func (t *Tally) Km() float64 { return float64(t.WholeKm) + float64(t.Micrometres)/1e9 }

// Add adds o to t.
func (t *Tally) Add(o *Tally) {
	t.IDs, t.Kept, t.Filled = t.IDs+o.IDs, t.Kept+o.Kept, t.Filled+o.Filled
	t.Duplicates, t.Spikes, t.NoPosition = t.Duplicates+o.Duplicates, t.Spikes+o.Spikes, t.NoPosition+o.NoPosition
	t.FarDuplicates, t.Steps, t.Teleports = t.FarDuplicates+o.FarDuplicates, t.Steps+o.Steps, t.Teleports+o.Teleports
	t.WholeKm, t.Stops, t.Trips, t.HotSpots = t.WholeKm+o.WholeKm, t.Stops+o.Stops, t.Trips+o.Trips, t.HotSpots+o.HotSpots
	t.addDistance(o.Micrometres)
	if t.FirstID == "" || o.FirstID != "" && o.FirstID < t.FirstID {
		t.FirstID = o.FirstID
	}
	t.TooFast.keepFirst(o.TooFast)
	t.FarDuplicate.keepFirst(o.FarDuplicate)
}

func (t *Tally) addDistance(micrometres int64) {
	rest := t.Micrometres + micrometres%1e9
	t.WholeKm, t.Micrometres = t.WholeKm+micrometres/1e9+rest/1e9, rest%1e9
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
	teleports := t.Teleports
	for i := range sums {
		t.Teleports += sums[i].Teleports
		t.addDistance(sums[i].Total().Micrometres)
	}
	for i := max(c.Kept.Lo, 1); t.Teleports > teleports; i++ {
		if c.TooFast(c.Step(i)) {
			t.TooFast.offer(of.Key, c.Times[i], c.Step(i))
			break
		}
	}
	for _, d := range c.Dropped {
		switch d.Reason {
		case track.Spike:
			t.Spikes++
			t.TooFast.offer(of.Key, of.Rows[d.Row].Time, d.Step)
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
	reject.Count(ctx, track.NoPosition, t.NoPosition)
}
