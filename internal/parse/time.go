package parse

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/trackbeam/trackbeam/internal/simd"
)

// NoTime stands for a missing time.
const NoTime = math.MinInt64

// Times are microseconds since 1970, in the years 1 to 9999.
const (
	second  = 1_000_000
	day     = 86400 * second
	minTime = -62135596800 * second
	maxTime = 253402300800*second - 1
)

// InRange reports whether a time is in the years 1 to 9999.
func InRange(micros int64) bool { return minTime <= micros && micros <= maxTime }

// CountInRange returns how many of some times are InRange, up to the first that is not.
func CountInRange(micros []int64) int { return simd.Within(micros, minTime, maxTime) }

// A Moment is a time as it was written. A local one has no offset, and is given as if it were in UTC.
type Moment struct {
	Micros int64
	East   int32 // the offset that was written, in seconds
	Local  bool
}

var missing = Moment{Micros: NoTime}

// A Style says what the text of a time leaves open.
type Style struct {
	Format string // empty to go by the text, a unit of numbers, Serial, or a pattern as for strptime
	Order  Order
}

// Serial is the Format of the days that spreadsheets count.
const Serial = "serial"

var (
	directive  = regexp.MustCompile(`%:*.?`)
	directives = regexp.MustCompile(`^%([YyCmBbhAaedjkHlIPpMSsftn%cvrFDxTXR]|:{0,2}z)$`)
)

// Validate reports a style that can read nothing.
func (s Style) Validate() error {
	if s.Order != "" && s.Order != DayFirst && s.Order != MonthFirst && s.Order != YearFirst {
		return fmt.Errorf("unknown date order %q: use dmy, mdy or ymd", string(s.Order))
	}
	if !s.isPattern() && s.Format != "" && s.Format != Serial && nanosIn(s.Format) == 0 {
		return fmt.Errorf(`unknown time format %q: use s, ms, us, ns, serial, or a pattern such as "%%d/%%m/%%Y %%H:%%M:%%S"`, s.Format)
	}
	for _, d := range directive.FindAllString(s.Format, -1) {
		if d == "%Z" {
			return errors.New("a time format cannot have %Z, since names such as CST mean several zones: spell the name out, and give --timezone")
		} else if !directives.MatchString(d) {
			return fmt.Errorf("the time format has %q, which is not known", d)
		}
	}
	return nil
}

func (s Style) isPattern() bool { return strings.Contains(s.Format, "%") }

// Time reads a time, or gives NoTime for a missing one.
func (s Style) Time(cell []byte) (Moment, bool) {
	m, _, ok := s.read(cell)
	return m, ok
}

func (s Style) read(cell []byte) (m Moment, clock clockPlace, ok bool) {
	trimmed := bytes.TrimSpace(cell)
	switch {
	case IsNull(trimmed):
		return missing, clock, true
	case s.isPattern():
		m, ok = s.patterned(string(trimmed))
	default:
		if m, ok = s.number(trimmed); !ok {
			m, clock, ok = written(cell, s.Order)
		}
	}
	if !ok || !InRange(m.Micros) {
		return missing, clockPlace{}, false
	}
	return m, clock, true
}

func (s Style) patterned(cell string) (Moment, bool) {
	t, err := timefmt.Parse(cell, s.Format)
	if t.Day() <= 3 && err == nil && !strings.Contains(s.Format, "%j") && !strings.Contains(s.Format, "%s") {
		// The library takes 30 February for a day in March, which shows when the day is overruled.
		if first, _ := timefmt.Parse(cell+" 1", s.Format+" %d"); first.Month() != t.Month() {
			return missing, false
		}
	}
	absolute := strings.Contains(s.Format, "%z") || strings.Contains(s.Format, ":z") || strings.Contains(s.Format, "%s")
	_, east := t.Zone()
	return Moment{t.UnixMicro(), int32(east), !absolute}, err == nil
}

// civil returns the time of a date and clock in UTC, if they exist. A leap second is read as the second after it.
func civil(year, month, day, hour, minute, sec int) (int64, bool) {
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	ok := year > 0 && 1 <= month && month <= 12 && day > 0 && (day <= 28 || date.Day() == day) && uint(hour) < 24 && uint(minute) < 60 && uint(sec) <= 60
	return (date.Unix() + int64(hour*3600+minute*60+sec)) * second, ok
}

func isDigit(b byte) bool { return b-'0' <= 9 }

func leadingDigits(cell []byte) (n int) {
	for n < len(cell) && isDigit(cell[n]) {
		n++
	}
	return n
}

// digits returns the value of a few digits, or -1 if there is anything else among them.
func digits(cell []byte) (v int) {
	for _, b := range cell {
		if !isDigit(b) {
			return -1
		}
		v = v*10 + int(b-'0')
	}
	return v
}

// leadingFraction reads a point or comma and the digits after it, if the cell starts so, cut to the given places.
func leadingFraction(cell []byte, places int) (v int, rest []byte) {
	if len(cell) < 2 || cell[0] != '.' && cell[0] != ',' || !isDigit(cell[1]) {
		return 0, cell
	}
	n := leadingDigits(cell[1:])
	v = digits(cell[1 : 1+min(n, places)])
	for range places - n {
		v *= 10
	}
	return v, cell[1+n:]
}
