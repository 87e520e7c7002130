package simd

import "github.com/trackbeam/trackbeam/internal/text"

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

// JumpLimits say how long a step may be, in units of length and time: at most Speed, and at most the speed of either step
// beside it, plus the lesser of Surge for each unit of its time and Gain, plus Slack.
type JumpLimits struct{ Speed, Surge, Gain, Slack float64 }

// SmoothSteps passes the steps, from the one that ends in fix i on, that are surely within the limits. Lengths are those of
// the steps that end at each of the times.
func SmoothSteps(times, lengths []int64, i int, limits *JumpLimits) int {
	n := (len(times) - 1 - i) &^ 3
	if !accelerate || i < 2 || n <= 0 {
		return 0
	}
	const surely = 0.999
	strict := [4]float64{surely * limits.Speed, surely * limits.Surge, surely * limits.Gain, surely * limits.Slack}
	return smoothStepsAVX2(&times[i-2], lengths[i-1:][:n], &strict[0])
}
