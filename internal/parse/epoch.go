package parse

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"time"
)

// nanosIn returns the length of a unit, or 0 for a Format that is none.
func nanosIn(format string) int64 {
	switch format {
	case "s":
		return 1e9
	case "ms":
		return 1e6
	case "us":
		return 1e3
	case "ns":
		return 1
	}
	return 0
}

// HasUnit reports whether the Format is that of numbers.
func (s Style) HasUnit() bool { return s.Format == Serial || nanosIn(s.Format) > 0 }

// SinceMidnight reads a number that is less than a day as the time on 1 January 1970.
func (s Style) SinceMidnight(cell []byte) (time.Time, bool) {
	m, ok := s.Time(cell)
	if zero, _ := s.Whole(0); ok && m != missing {
		return time.UnixMicro(m.Micros - zero.Micros).UTC(), uint64(m.Micros-zero.Micros) < day
	}
	return time.Time{}, false
}

// Whole reads a whole number as time since 1970. Without a Format, its size gives the unit: seconds below 1e11, then
// milliseconds below 1e14, microseconds below 1e17, and nanoseconds.
//
// Twelve, fourteen or seventeen digits that start with a year from 1900 to 2099 are a date and time: as time since 1970
// they would be in 1976, or after 2500.
func (s Style) Whole(n int64) (Moment, bool) { return s.epoch(n, 0, 0) }

// Float is Whole for a number with a fraction. NaN gives NoTime.
func (s Style) Float(v float64) (Moment, bool) {
	if !(math.Abs(v) < math.MaxInt64) {
		return missing, math.IsNaN(v)
	}
	whole, fraction := math.Modf(v)
	return s.epoch(int64(whole), fraction, 0)
}

// epoch takes a number that was rounded to the given number of places, or 0 if it was not.
func (s Style) epoch(n int64, fraction float64, places int) (Moment, bool) {
	var unit int64 // in microseconds
	switch {
	case s.Format == Serial:
		return serial(n, fraction, places)
	case s.Format != "":
		unit = nanosIn(s.Format) / 1000
	case -1e11 < n && n < 1e11:
		unit = second
	case 1900e8 <= n && n < 2100e8:
		return compact(n*100, 0)
	case 1900e10 <= n && n < 2100e10:
		return compact(n, fraction)
	case 1900e13 <= n && n < 2100e13:
		return compact(n/1000, float64(n%1000)/1000)
	case -1e14 < n && n < 1e14:
		unit = 1000
	case -1e17 < n && n < 1e17:
		unit = 1
	}
	if unit == 0 {
		return Moment{Micros: FromNanos(n)}, true
	}
	micros := n * unit
	if fraction != 0 {
		micros += int64(math.Round(fraction * float64(unit)))
	}
	if math.Abs(float64(n)*float64(unit)) > 1e18 || !InRange(micros) {
		return missing, false
	}
	return Moment{Micros: micros}, true
}

func compact(n int64, fraction float64) (Moment, bool) {
	pair := func(shift int64) int { return int(n / shift % 100) }
	if micros, ok := civil(int(n/1e10), pair(1e8), pair(1e6), pair(1e4), pair(1e2), pair(1)); ok {
		return Moment{Micros: micros + int64(math.Round(fraction*second)), Local: true}, true
	}
	return missing, false
}

// serial rounds to the second where the digits allow that, and otherwise to the millisecond, as spreadsheets do.
func serial(days int64, fraction float64, places int) (Moment, bool) {
	const of1970, of10000 = 25569, 2958466
	if days < 0 || days >= of10000 {
		return missing, false
	}
	seconds := fraction * 86400
	millis := math.Round(seconds * 1000)
	if places > 0 && math.Abs(seconds-math.Round(seconds)) <= 43200/math.Pow10(places) {
		millis = math.Round(seconds) * 1000
	}
	return Moment{Micros: (days-of1970)*day + int64(millis)*1000, Local: true}, true
}

// FromNanos rounds a time in nanoseconds down to microseconds.
func FromNanos(n int64) int64 { return n/1000 + (n%1000)>>63 }

// eightDigits returns their value, if that is what the bytes of w are.
func eightDigits(w uint64) (uint64, bool) {
	w ^= 0x3030303030303030
	ok := (w|(w+0x7676767676767676))&0x8080808080808080 == 0
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return (w*10000 + w>>32) & 0xffffffff, ok
}

func (s Style) number(cell []byte) (Moment, bool) {
	var whole uint64
	n := 0
	for ; n+8 <= min(len(cell), 16); n += 8 {
		eight, ok := eightDigits(binary.LittleEndian.Uint64(cell[n:]))
		if !ok {
			break
		}
		whole = whole*1e8 + eight
	}
	for ; n < len(cell) && n < 19 && isDigit(cell[n]); n++ {
		whole = whole*10 + uint64(cell[n]-'0')
	}
	if n > 0 && whole <= math.MaxInt64 {
		if n == len(cell) {
			return s.epoch(int64(whole), 0, 0)
		}
		if picos, rest := leadingFraction(cell[n:], 12); len(rest) == 0 {
			return s.epoch(int64(whole), float64(picos)/1e12, len(cell)-n-1)
		}
		if n == 14 && string(cell[n:]) == "Z" {
			m, ok := compact(int64(whole), 0)
			return Moment{Micros: m.Micros}, ok
		}
	}
	if n > 0 && n < len(cell) && cell[n] != '.' && cell[n]|0x20 != 'e' && n < 19 || len(bytes.Trim(cell, "+-.0123456789eE")) > 0 || bytes.ContainsAny(cell, "_xX") {
		return missing, false
	}
	v, err := strconv.ParseFloat(string(cell), 64) // signs and exponents
	if err != nil {
		return missing, false
	}
	return s.Float(v)
}
