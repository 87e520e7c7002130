package simd

import (
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A shortcut takes four items at a time for as long as nothing about them is unusual, and returns how many it took. The
// caller's own loop deals with the rest, so a shortcut needs no twin: without assembly it takes none.

// Columns are fixes with one slice for each field, and their places.
type Columns struct {
	Rows       []int32
	Times      []int64
	Lats, Lons []float64
	Tags       []uint32
}

// Transpose copies fixes, from the given one on, to the columns from a place on. It stops short of a fix that is blank
// or has the time of the one before it, of which there must be one.
func Transpose(fixes []Fix, from int, into *Columns, at int) int {
	n := (len(fixes) - from) &^ 3
	if !accelerate || n == 0 {
		return 0
	}
	return transposeAVX2(&fixes[from-1].Time, from, into.Rows[at:at+n], into.Times[at:at+n], into.Lats[at:at+n], into.Lons[at:at+n], into.Tags[at:at+n])
}

// Clocks reads times that differ from a model only in a clock, hh:mm:ss, which starts so many bytes in. It gives the
// microseconds since midnight, plus base. The model has at most 32 bytes.
func Clocks(cells text.Cells, model text.Span, clockAt uint32, base int64, out []int64) int {
	n := len(cells.Spans) &^ 3
	if !accelerate || n == 0 {
		return 0
	}
	var same [32]byte
	for i := range model.Hi - model.Lo {
		if i-clockAt >= 8 {
			same[i] = 0xff
		}
	}
	return clocksAVX2(cells.Padded(), &cells.Spans[0].Lo, uint64(model.Lo), uint64(model.Hi-model.Lo), uint64(clockAt), &same[0], base, out[:n])
}

// Plausible passes the fixes whose time is not noTime, and that are on the globe, off the equator and not blank. It
// copies them to out without their tags, and with 0 for -0.
func Plausible(times []int64, lats, lons []float64, noTime int64, out []Fix) int {
	n := len(times) &^ 3
	if !accelerate || n == 0 {
		return 0
	}
	return plausibleAVX2(times[:n], lats[:n], lons[:n], noTime, &out[:n][0].Time)
}

// StepLimits say what is usual for a step, in any units of length and time. It is at most Speed, and lasts less than Duration.
// Its length is at most what the speed of either step beside it gives, plus the lesser of Surge for each unit of its time
// and Gain, plus Slack.
type StepLimits struct{ Speed, Duration, Surge, Gain, Slack float64 }

// SuspectSteps lists, in the memory of old, the fixes that the steps end in which are not surely within the limits. Lengths
// are those of the steps that end at each of the times. Without assembly it lists all.
func SuspectSteps(times, lengths []int64, limits StepLimits, old []int32) []int32 {
	suspects, n := scratch.Resize(old, len(times)+4), 0
	next := 1
	if inner := (len(times) - 3) &^ 3; accelerate && inner > 0 { // those with a step on either side
		const surely = 0.999
		strict := [...]float64{surely * limits.Speed, surely * limits.Duration, surely * limits.Surge, surely * limits.Gain, surely * limits.Slack}
		suspects[0] = 1
		n = 1 + suspectStepsAVX2(&times[0], lengths[1:][:inner], &strict[0], &lanePlaces[0][0], &suspects[1])
		next = 2 + inner
	}
	for ; next < len(times); next++ {
		suspects[n] = int32(next)
		n++
	}
	return suspects[:n]
}

// lanePlaces has, for each mask of four lanes, the places of those that are set.
var lanePlaces = func() (table [16][4]int32) {
	for mask := range table {
		n := 0
		for lane := range int32(4) {
			if mask>>lane&1 != 0 {
				table[mask][n] = lane
				n++
			}
		}
	}
	return table
}()

// Scatter copies all but the last few of some packed fixes, each to the next place of its owner, which it then moves on.
// The caller makes sure that the owners and places are in range.
func Scatter(dst, packed []Packed, owners, next []uint32) int {
	const ahead = 32 // as in gen/pack.go
	if !accelerate || len(packed) <= ahead {
		return 0
	}
	scatterAVX2(&dst[0].When, &packed[0].When, owners[:len(packed)], &next[0])
	return len(packed) - ahead
}
