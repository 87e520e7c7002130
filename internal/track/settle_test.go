package track

import (
	"math/rand/v2"
	"testing"
)

// settleAll gives a track to Settle window by window, and returns the most fixes that were held between two.
func settleAll(c *Cleaner, rows []Row, window int64, into *verdict) (mostHeld int) {
	var past Past
	var held []Row
	for until, ended := rows[0].Time, false; !ended; until += window {
		ended = len(rows) == 0
		for len(rows) > 0 && rows[0].Time < until {
			held, rows = append(held, rows[0]), rows[1:]
		}
		given := held
		held = nil
		for _, i := range c.Settle(given, cityTags, &past, until, ended) {
			held = append(held, given[i])
		}
		into.add(c, given)
		mostHeld = max(mostHeld, len(held)+len(past.Placed)+len(past.Kept))
	}
	return mostHeld
}

func TestSettlingInPiecesEqualsCleaningAtOnce(t *testing.T) {
	for seed := range uint64(500) {
		c, rows := &Cleaner{Rules: rulesFor(seed)}, awkwardTrack(seed, 600)
		for i := range rows {
			rows[i].Tag = max(rows[i].Tag, uint32(count(i < 300))) // A stream cannot wait for the first city.
		}
		want, got := newVerdict(), newVerdict()
		want.addPart(c, rows, &Around{})
		settleAll(c, rows, 10*second+rand.New(rand.NewPCG(seed, 1)).Int64N(5*minute), got)
		got.compare(t, want, seed)
	}
}

func TestWhatAStreamHoldsIsBounded(t *testing.T) {
	for _, interval := range []int64{second / 100, second} {
		for _, moves := range []bool{false, true} {
			c := &Cleaner{MaxSpeed: 500, MaxGap: 30 * minute, StopRadius: 100 * metre, StopDuration: 8 * 60 * minute}
			got := newVerdict()
			if held := settleAll(c, steady(40_000, interval, moves), 5*minute, got); held > 2*MostWaiting+1000 || got.city("").Fixes != 40_000 {
				t.Errorf("every %d µs: held %d fixes, and counted %d", interval, held, got.city("").Fixes)
			}
		}
	}
}
