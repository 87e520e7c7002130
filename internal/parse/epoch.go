package parse

import (
	"bytes"
	"math"
	"strconv"
)

// Epoch reads a whole number as time since 1970. Its size gives the unit: seconds below 1e11, then milliseconds below
// 1e14, microseconds below 1e17, and nanoseconds.
//
// Twelve or fourteen digits that start with a year from 1900 to 2099 are a date and time: as milliseconds they would be
// in 1976, or after 2500.
func (z *Zone) Epoch(n int64) (int64, bool) { return z.epoch(n, 0) }

// EpochFloat is Epoch for a number with a fraction. NaN gives NoTime.
func (z *Zone) EpochFloat(v float64) (int64, bool) {
	if !(math.Abs(v) < math.MaxInt64) {
		return NoTime, math.IsNaN(v)
	}
	whole, fraction := math.Modf(v)
	return z.epoch(int64(whole), fraction)
}

func (z *Zone) epoch(n int64, fraction float64) (int64, bool) {
	var unit int64
	switch {
	case 1900e8 <= n && n < 2100e8:
		return z.epoch(n*100, 0)
	case 1900e10 <= n && n < 2100e10:
		pair := func(shift int64) int { return int(n / shift % 100) }
		if micros, ok := civil(int(n/1e10), pair(1e8), pair(1e6), pair(1e4), pair(1e2), pair(1)); ok {
			return z.Instant(micros + int64(math.Round(fraction*second))), true
		}
		return NoTime, false
	case -1e11 < n && n < 1e11:
		unit = second
	case -1e14 < n && n < 1e14:
		unit = 1000
	case -1e17 < n && n < 1e17:
		unit = 1
	default:
		return FromNanos(n), true
	}
	if micros := n*unit + int64(math.Round(fraction*float64(unit))); InRange(micros) {
		return micros, true
	}
	return NoTime, false
}

// FromNanos rounds a time in nanoseconds down to microseconds.
func FromNanos(n int64) int64 { return n/1000 + (n%1000)>>63 }

func (z *Zone) epochText(cell []byte) (int64, bool) {
	var whole uint64
	n := 0
	for ; n < len(cell) && n < 19 && isDigit(cell[n]); n++ {
		whole = whole*10 + uint64(cell[n]-'0')
	}
	if rest := cell[n:]; n > 0 && whole <= math.MaxInt64 {
		var nanos int
		if len(rest) > 0 && rest[0] == '.' {
			nanos, rest = leadingFraction(rest[1:], 9)
		}
		if len(rest) == 0 {
			return z.epoch(int64(whole), float64(nanos)/1e9)
		}
	}
	if len(bytes.Trim(cell, "+-.0123456789eE")) > 0 || bytes.ContainsAny(cell, "_xX") {
		return NoTime, false
	}
	v, err := strconv.ParseFloat(string(cell), 64) // signs and exponents
	if err != nil {
		return NoTime, false
	}
	return z.EpochFloat(v)
}
