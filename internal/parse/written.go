package parse

import (
	"bytes"
	"slices"
	"strings"
)

// A clockPlace is where a cell has h:mm:ss, if it does.
type clockPlace struct {
	minutes, end int // end is after any fraction
	plainHour    bool
}

// written reads a date, perhaps with a clock and an offset, in any of the usual forms.
func written(cell []byte, order Order) (m Moment, place clockPlace, ok bool) {
	var date dateFields
	var hour, minute, sec, fraction, east int
	start, end := findClock(cell)
	rest, known := cell[end:], false
	if clock := cell[start:end]; len(clock) > 0 {
		if colon := bytes.IndexByte(clock, ':'); colon < 0 {
			hour, minute, sec = digits(clock[:2]), digits(clock[2:4]), digits(clock[4:])
		} else {
			hour, minute, sec = digits(clock[:colon]), digits(clock[colon+1:colon+3]), digits(clock[min(colon+4, len(clock)):])
			place = clockPlace{start + colon + 1, 0, colon == 2}
		}
		if len(clock) > len("15:04") {
			fraction, rest = leadingFraction(rest, 6)
			place.end = len(cell) - len(rest)
		}
		east, rest, known = offset(date.meridiem(rest))
	}
	if !date.read(cell[:start]) || !date.read(rest) || date.half != 0 && (hour > 12 || start == end) {
		return missing, clockPlace{}, false
	}
	if date.half != 0 {
		hour, place.plainHour = hour%12+12*(date.half-1), false
	}
	year, month, day := date.resolve(order)
	micros, ok := civil(year, month, day, hour, minute, sec)
	return Moment{micros + int64(fraction) - int64(east)*second, int32(east), !known}, place, ok
}

// findClock returns the place of h:mm[:ss], or of hhmmss after a date. Without one, it returns the cell's end twice.
func findClock(cell []byte) (start, end int) {
	pair := func(at int) bool { return at+3 <= len(cell) && cell[at] == ':' && leadingDigits(cell[at+1:]) == 2 }
	for start < len(cell) {
		n := leadingDigits(cell[start:])
		switch end = start + n; {
		case n == 6 && start >= len("20060102T") && strings.IndexByte("Tt _-", cell[start-1]) >= 0:
			return start, end
		case (n == 1 || n == 2) && pair(end) && pair(end+3):
			return start, end + 6
		case (n == 1 || n == 2) && pair(end):
			return start, end + 3
		}
		start = end + 1
	}
	return len(cell), len(cell)
}

func skipSpaces(cell []byte) []byte {
	if len(cell) > 0 && cell[0] > ' ' && cell[0] < 0x80 {
		return cell
	}
	return bytes.TrimLeft(cell, " \t\u00a0\u202f")
}

// cutWord removes the first of some words that starts the cell, in any case, and returns its number from 1.
func cutWord(cell []byte, words ...string) (int, []byte) {
	for i, word := range words {
		if len(cell) >= len(word) && cell[0]|0x20 == word[0]|0x20 && strings.EqualFold(string(cell[:len(word)]), word) {
			return i + 1, cell[len(word):]
		}
	}
	return 0, cell
}

// offset reads Z, UTC or GMT, or a signed offset after those or alone, as seconds east. It drops a zone's name after that.
func offset(cell []byte) (east int, rest []byte, known bool) {
	name, rest := cutWord(skipSpaces(cell), "z", "utc", "gmt")
	sign, number := cutWord(rest, "+", "-", "−")
	n := leadingDigits(number)
	if sign == 0 || n == 0 || n > 4 {
		return 0, rest, name > 0
	}
	hours, minutes, seconds, rest := digits(number[:n]), 0, 0, number[n:]
	if n > 2 {
		hours, minutes = hours/100, hours%100
	}
	for _, part := range []*int{&minutes, &seconds} {
		if n <= 2 && len(rest) > 0 && rest[0] == ':' && leadingDigits(rest[1:]) == 2 {
			*part, rest = digits(rest[1:3]), rest[3:]
		}
	}
	if hours > 23 || minutes > 59 || seconds > 59 {
		return 0, []byte("?"), false
	}
	if east = hours*3600 + minutes*60 + seconds; sign > 1 {
		east = -east
	}
	rest = bytes.TrimSpace(rest)
	if last := len(rest) - 1; last > 0 && (rest[0] == '[' && rest[last] == ']' || rest[0] == '(' && rest[last] == ')') || leadingLetters(rest) == len(rest) {
		rest = nil
	}
	return east, rest, true
}

func leadingLetters(cell []byte) (n int) {
	for n < len(cell) && cell[n]|0x20-'a' < 26 {
		n++
	}
	return n
}

// dateFields are what a cell has besides its clock and offset.
type dateFields struct {
	numbers, widths [3]int
	count           int
	month           int // if by name
	half            int // of the day, from 1
}

func (d *dateFields) meridiem(cell []byte) []byte {
	word, rest := cutWord(skipSpaces(cell), "am", "pm", "a.m.", "p.m.", "上午", "下午")
	if word == 0 || d.half != 0 {
		return cell
	}
	d.half = 2 - word%2
	return rest
}

var (
	months  = strings.Fields("january february march april may june july august september october november december")
	fillers = strings.Fields("monday tuesday wednesday thursday friday saturday sunday t at st nd rd th")
)

func (d *dateFields) read(cell []byte) bool {
	for len(cell) > 0 {
		n := leadingDigits(cell)
		switch {
		case n > 8 || n > 0 && d.count == len(d.numbers):
			return false
		case n > 0:
			d.numbers[d.count], d.widths[d.count] = digits(cell[:n]), n
			d.count++
		case strings.IndexByte("-/ .,:_\t", cell[0]) >= 0 || len(cell) == 1 && cell[0] == 'T':
			n = 1
		default:
			if n = d.readWord(cell); n == 0 {
				return false
			}
		}
		cell = cell[n:]
	}
	return true
}

// readWord returns the length of the word, or 0 if a date has no use for it.
func (d *dateFields) readWord(cell []byte) int {
	n := leadingLetters(cell)
	if n == 0 {
		_, rest := cutWord(d.meridiem(cell), "年", "月", "日", "\u00a0", "\u202f", "\r")
		return len(cell) - len(rest)
	}
	shortens := func(word string) bool {
		return n <= len(word) && n >= min(3, len(word)) && strings.EqualFold(string(cell[:n]), word[:n])
	}
	if month := slices.IndexFunc(months, shortens); month >= 0 && d.month == 0 {
		d.month = month + 1
	} else if !slices.ContainsFunc(fillers, shortens) {
		return 0
	}
	return n
}

// resolve returns zeros if the fields are no date, or if it depends on an order that is not given.
func (d *dateFields) resolve(order Order) (year, month, day int) {
	n, short := d.numbers, func(i int) bool { return d.widths[i] <= 2 }
	yearAt := func(i int) int {
		switch {
		case d.widths[i] == 4:
			return n[i]
		case d.widths[i] != 2:
			return 0
		case n[i] < 69: // as in POSIX
			return 2000 + n[i]
		}
		return 1900 + n[i]
	}
	switch {
	case d.month == 0 && d.count == 1 && d.widths[0] == 8:
		return n[0] / 1e4, n[0] / 100 % 100, n[0] % 100
	case d.month > 0 && d.count == 2 && short(1) && (!short(0) || order == YearFirst):
		return yearAt(0), d.month, n[1]
	case d.month > 0 && d.count == 2 && short(0):
		return yearAt(1), d.month, n[0]
	case d.month > 0 || d.count != 3 || !short(1):
	case short(2) && (!short(0) || order == YearFirst):
		return yearAt(0), n[1], n[2]
	case short(0) && order == DayFirst:
		return yearAt(2), n[1], n[0]
	case short(0) && order == MonthFirst:
		return yearAt(2), n[0], n[1]
	}
	return 0, 0, 0
}
