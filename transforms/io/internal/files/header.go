package files

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/parse"
)

// mostTitleLines is how far down a header may be.
const mostTitleLines = 100

// A line is a record at the top of a file, as one delimiter splits it.
type line struct {
	cells       []string // none if its quotes do not pair up
	start, next int
	dialect     csvscan.Dialect
}

// linesOf returns up to n records from an offset, without those that are blank.
func linesOf(head []byte, dialect csvscan.Dialect, at, n int) (lines []line) {
	for len(lines) < n && at < len(head) {
		cells, length := dialect.First(head[at:])
		if len(bytes.Trim(head[at:at+length], " \t\r\n,;|")) > 0 {
			lines = append(lines, line{cells, at, at + length, dialect})
		}
		at += length
	}
	return lines
}

// widest returns the next record under the delimiter that gives it most cells, among those for which it is wanted.
func widest(head []byte, newline byte, at int, wanted func([]string) bool) (best line, ok bool) {
	for _, delimiter := range []byte(";\t|,") { // a comma may be a decimal one
		for _, l := range linesOf(head, csvscan.Dialect{Delimiter: delimiter, Newline: newline}, at, 1) {
			if is := wanted(l.cells); best.next == 0 || is && !ok || is == ok && len(l.cells) > len(best.cells) {
				best, ok = l, is
			}
		}
	}
	return best, ok
}

func count(cells []string, is func(string) bool) (n int) {
	for _, cell := range cells {
		if is(strings.TrimSpace(cell)) {
			n++
		}
	}
	return n
}

func isFilled(cell string) bool { return cell != "" }

func startsWithDigit(cell string) bool { return strings.IndexAny(cell, "0123456789") == 0 }

func isNumber(cell string) bool {
	_, ok := parse.Number([]byte(cell))
	return ok && strings.ContainsAny(cell, "0123456789")
}

// startsTable reports whether a line is as wide as most of the next few, and is no title that a spreadsheet has padded.
func (l line) startsTable(head []byte) bool {
	below, alike := linesOf(head, l.dialect, l.next, 5), 0
	for _, row := range below {
		if extra := len(row.cells) - len(l.cells); extra == 0 || extra == 1 && row.cells[len(l.cells)] == "" {
			alike++
		}
	}
	filled := count(l.cells, isFilled)
	return len(l.cells) > 1 && 2*alike >= len(below) && (filled > 2 || 2*filled > len(l.cells) || count(l.cells, isNumber) > 0)
}

// findHeader takes the line that the caller knows for a header. Failing that, it takes the one that starts a table, and
// failing that the first.
func findHeader(head []byte, newline byte, at int, o *Options) (line, error) {
	var above []line
	for len(above) < mostTitleLines {
		l, known := widest(head, newline, at, o.isHeader)
		if l.next == 0 {
			break
		}
		if at = l.next; !known {
			above = append(above, l)
			continue
		}
		if _, again := widest(head, newline, at, o.isHeader); again && head[l.start] == '#' {
			continue
		}
		if i := slices.IndexFunc(above, func(a line) bool { return len(a.cells) == len(l.cells) && count(a.cells, isNumber) > 1 }); i >= 0 {
			return l, fmt.Errorf("has rows above its header, such as %s; move the header to the top", Quoted(above[i].cells))
		}
		return l, nil
	}
	if len(above) == 0 {
		return line{}, nil
	}
	for i, l := range above {
		if count(l.cells, isNumber) > 0 && i > 0 && !o.MayLackHeader {
			break
		}
		if comment := head[l.start] == '#' && i+1 < len(above) && count(above[i+1].cells, isNumber) == 0; !comment && l.startsTable(head) {
			for ; o.MayLackHeader && i > 0 && count(linesOf(head, l.dialect, above[i-1].start, 1)[0].cells, startsWithDigit) > 1; i-- {
				l.start = above[i-1].start // a row that is shorter than the others
			}
			return l, nil
		}
	}
	if above[0].cells == nil {
		return line{}, errors.New("the quotes in its header do not pair up")
	}
	return above[0], nil
}

func (f *File) inspectCSV(head []byte, at int, o *Options) error {
	newline := byte('\n')
	if bare := bytes.Count(head, []byte("\r")) - 2*bytes.Count(head, []byte("\r\n")); bare > 0 && bare >= bytes.Count(head, []byte("\n")) {
		newline = '\r'
	}
	size := len(head)
	head = append(head, newline)
	header, err := findHeader(head, newline, at, o)
	if header.next == 0 || err != nil {
		f.Format = Empty
		return err
	}
	f.Format, f.header, f.Dialect, f.headerAt, f.FirstRecord = CSV, header.cells, header.dialect, int64(header.start), int64(min(header.next, size))
	f.Dialect.Columns, f.titleLines = len(header.cells), bytes.Count(head[:header.start], []byte{newline})
	for _, first := range linesOf(head, header.dialect, header.next, 1) {
		f.firstRow = first.cells
	}
	return nil
}

// UseNoHeader makes the line that was taken for the header the first row, and names the columns by number.
func (f *File) UseNoHeader() {
	f.firstRow, f.FirstRecord, f.header = f.header, f.headerAt, make([]string, len(f.header))
	for i := range f.header {
		f.header[i] = strconv.Itoa(i + 1)
	}
}

// IsNumbered reports whether a header is the 0, 1, 2 that pandas puts over an array.
func IsNumbered(header []string) bool {
	if header[0] == "" { // its index
		header = header[1:]
	}
	for i, name := range header {
		if name != strconv.Itoa(i) {
			return false
		}
	}
	return true
}
