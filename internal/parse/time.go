package parse

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/trackbeam/trackbeam/internal/text"
)

// NoTime stands for a missing time.
const NoTime = math.MinInt64

// Times are microseconds since 1970, in the years 1 to 9999.
const (
	second  = 1_000_000
	minTime = -62135596800 * second
	maxTime = 253402300800*second - 1
)

// InRange reports whether a time is in the years 1 to 9999.
func InRange(micros int64) bool { return minTime <= micros && micros <= maxTime }

// Times reads each cell with Time, and marks in bad those that fail.
func (z *Zone) Times(cells text.Cells, out []int64, bad []bool) {
	buf, out := cells.Padded(), out[:len(cells.Spans)]
	for i := 0; i < len(out); {
		cell := cells.At(i)
		micros, local, isISO := iso(cell)
		var ok bool
		if out[i], ok = z.finish(cell, micros, local, isISO); !ok {
			bad[i] = true
		}
		if i++; !isISO || len(cell) < tailAt || len(cell) > tailAt+8 {
			continue
		}
		alike := out[i:][:sameDay(buf, cells.Spans[i-1:], micros, out[i:])]
		for j := 0; local && j < len(alike); j++ {
			alike[j] = z.Instant(alike[j])
		}
		i += len(alike)
	}
}

const clockAt, tailAt = len("2006-01-02T"), len("2006-01-02T15:04:05")

// sameDay reads the cells after the first for as long as they differ from it only in hh:mm:ss, as most do, and returns
// how many it read. The first is an ISO time of the given value.
func sameDay(buf []byte, spans []text.Span, micros int64, out []int64) int {
	first, length := (*[32]byte)(buf[spans[0].Lo:]), spans[0].Hi-spans[0].Lo
	sinceMidnight, ok := clock(word(first, clockAt))
	if !ok {
		return 0
	}
	cut := uint64(1)<<(8*(int(length)-tailAt)) - 1
	date, day, tail, midnight := word(first, 0), word(first, 3), word(first, tailAt), micros-sinceMidnight
	spans = spans[1:][:len(out)]
	for i, span := range spans {
		b := (*[32]byte)(buf[span.Lo : int(span.Lo)+32])
		sinceMidnight, ok := clock(word(b, clockAt))
		if !ok || uint64((span.Hi-span.Lo)^length)|(word(b, 0)^date)|(word(b, 3)^day)|(word(b, tailAt)^tail)&cut != 0 {
			return i
		}
		out[i] = midnight + sinceMidnight
	}
	return len(out)
}

func word(b *[32]byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at:]) }

// clock reads the eight bytes hh:mm:ss as microseconds.
func clock(w uint64) (int64, bool) {
	w ^= 0x30303a30303a3030
	pairs := (w*10 + w>>8) & 0x00ff0000ff0000ff
	// The sums carry into a byte's top bit if it is above 9, or above 0 for a colon, or a pair is above 23 or 59.
	wrong := (w | (w + 0x76767f76767f7676) | (pairs + 0x0044000044000068)) & 0x8080808080808080
	// One product adds up 3600 h + 60 m in its top 24 bits.
	return int64((pairs&0xffffffff*(3600<<40+60<<16))>>40+pairs>>48) * second, wrong == 0
}

// Time reads an ISO 8601 or SQL time, or a number as Epoch does. It gives NoTime for a missing one.
func (z *Zone) Time(cell []byte) (int64, bool) {
	micros, local, ok := iso(cell)
	return z.finish(cell, micros, local, ok)
}

// finish completes what iso made of a cell, or tries the other forms if it failed.
func (z *Zone) finish(cell []byte, micros int64, local, ok bool) (int64, bool) {
	switch {
	case ok && local:
		return z.Instant(micros), true
	case ok:
		return micros, true
	}
	if micros, ok := z.epochText(cell); ok {
		return micros, true
	}
	if trimmed := bytes.TrimSpace(cell); len(trimmed) < len(cell) {
		return z.Time(trimmed)
	}
	return NoTime, isNull(cell)
}

// iso reads YYYY-MM-DD[Thh:mm[:ss[.f]][offset]]. Without an offset the time is local, and is returned as if in UTC.
func iso(cell []byte) (micros int64, local, ok bool) {
	if len(cell) < len("2006-01-02") || cell[4] != cell[7] || cell[4] != '-' && cell[4] != '/' {
		return 0, false, false
	}
	year, month, day := digits(cell[:4]), digits(cell[5:7]), digits(cell[8:10])
	var hour, minute, sec, fraction int
	rest := cell[10:]
	if len(rest) > 0 {
		if len(rest) < len("T15:04") || rest[0] != 'T' && rest[0] != ' ' && rest[0] != 't' || rest[3] != ':' {
			return 0, false, false
		}
		hour, minute, rest = digits(rest[1:3]), digits(rest[4:6]), rest[6:]
		if len(rest) >= len(":05") && rest[0] == ':' {
			sec, rest = digits(rest[1:3]), rest[3:]
			if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1]) {
				fraction, rest = leadingFraction(rest[1:], 6)
			}
		}
	}
	micros, ok = civil(year, month, day, hour, minute, sec)
	if micros += int64(fraction); len(rest) == 0 {
		return micros, true, ok
	}
	east, known := offset(rest)
	return micros - int64(east)*second, false, ok && known
}

// offset reads Z, UTC, GMT, ±hh, ±hhmm or ±hh:mm, after at most one space, as seconds east.
func offset(cell []byte) (int, bool) {
	if cell[0] == ' ' {
		cell = cell[1:]
	}
	switch string(cell) {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}
	if len(cell) != len("+07") && len(cell) != len("+0700") && (len(cell) != len("+07:00") || cell[3] != ':') {
		return 0, false
	}
	hours, minutes := digits(cell[1:3]), digits(cell[max(3, len(cell)-2):])
	east := hours*3600 + minutes*60
	if cell[0] == '-' {
		east = -east
	}
	return east, (cell[0] == '+' || cell[0] == '-') && uint(hours) < 24 && uint(minutes) < 60
}

// civil returns the time of a date and clock in UTC, if they exist. A leap second is read as the second after it.
func civil(year, month, day, hour, minute, sec int) (int64, bool) {
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	ok := year > 0 && 1 <= month && month <= 12 && day > 0 && (day <= 28 || date.Day() == day) && uint(hour) < 24 && uint(minute) < 60 && uint(sec) <= 60
	return (date.Unix() + int64(hour*3600+minute*60+sec)) * second, ok
}

func isDigit(b byte) bool { return b-'0' <= 9 }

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

// leadingFraction reads the digits at the start of cell as a fraction, cut to the given number of places.
func leadingFraction(cell []byte, places int) (v int, rest []byte) {
	n := 0
	for n < len(cell) && isDigit(cell[n]) {
		n++
	}
	v = digits(cell[:min(n, places)])
	for range places - n {
		v *= 10
	}
	return v, cell[n:]
}
