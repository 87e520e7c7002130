package natsfeed

import (
	"maps"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/pipeline/stream"
)

const (
	mostHeard   = 1024 // the fixes that have a say in the watermark
	fewestHeard = 32   // so that the first tracker to speak does not set it alone
	clockSkew   = time.Minute
)

// A fleetClock tells the time by the trackers' own clocks, so that a replay has the watermark that it had live.
type fleetClock struct {
	Watermark int64 // in milliseconds
	Heard     []heard
}

type heard struct {
	ID uint64
	At int64
}

func (c *fleetClock) CurrentWatermark() time.Time { return mtime.Time(c.Watermark).ToTime() }

// hear passes over a fix that claims to be from after it was stored.
func (c *fleetClock) hear(message []byte, stored time.Time) {
	if fix, err := stream.Decode(message); err == nil && fix.ID != "" && !fix.Time.IsZero() && fix.Time.Sub(stored) <= clockSkew {
		c.Heard = append(c.Heard, heard{xxh3.HashString(fix.ID), fix.Time.UnixMilli()})
	}
}

// advance moves the watermark to the time that more than half of the trackers have reached. Each has one vote, however
// much it sends.
func (c *fleetClock) advance() {
	if c.Heard = c.Heard[max(len(c.Heard)-mostHeard, 0):]; len(c.Heard) < fewestHeard {
		return
	}
	latest := map[uint64]int64{}
	for _, h := range c.Heard {
		latest[h.ID] = h.At
	}
	times := slices.Sorted(maps.Values(latest))
	c.Watermark = max(c.Watermark, times[(len(times)-1)/2])
}
