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
	const clockAt, tailAt = len("2006-01-02T"), len("2006-01-02T15:04:05")
	// Most cells differ from the one before only in the time of day.
	var last struct {
		length               uint32
		date, day, tail, cut uint64
		midnight             int64
		local                bool
	}
	last.length = math.MaxUint32
	buf, word := cells.Padded(), binary.LittleEndian.Uint64
	for i, span := range cells.Spans {
		b := (*[32]byte)(buf[span.Lo : int(span.Lo)+32])
		sinceMidnight, isClock := clock(word(b[clockAt:]))
		if !isClock || span.Hi-span.Lo != last.length || word(b[:]) != last.date || word(b[3:]) != last.day || word(b[tailAt:])&last.cut != last.tail {
			cell := cells.At(i)
			micros, local, ok := iso(cell)
			if !ok || !isClock || len(cell) < tailAt || len(cell) > tailAt+8 {
				if out[i], ok = z.finish(cell, micros, local, ok); !ok {
					bad[i] = true
				}
				continue
			}
			last.length, last.date, last.day, last.cut = uint32(len(cell)), word(b[:]), word(b[3:]), 1<<(8*(len(cell)-tailAt))-1
			last.tail, last.midnight, last.local = word(b[tailAt:])&last.cut, micros-sinceMidnight, local
		}
		if out[i] = last.midnight + sinceMidnight; last.local {
			out[i] = z.Instant(out[i])
		}
	}
}

// clock reads the eight bytes hh:mm:ss as microseconds.
func clock(word uint64) (int64, bool) {
	word ^= 0x30303a30303a3030
	pairs := word&0x00ff0000ff0000ff*10 + word>>8&0x00ff0000ff0000ff
	h, m, s := pairs&0xff, pairs>>24&0xff, pairs>>48
	// The sums carry into a byte's top bit if it is above 9, or above 0 for a colon, or a pair is above 23 or 59.
	wrong := (word | (word + 0x76767f76767f7676) | (pairs + 0x0044000044000068)) & 0x8080808080808080
	return int64(h*3600+m*60+s) * second, wrong == 0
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
