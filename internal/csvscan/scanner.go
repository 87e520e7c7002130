package csvscan

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unsafe"

	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/text"
)

// readSize keeps the text and its index in a core's own cache.
const readSize = 96 << 10

// A Scanner reads some columns of a stream of records, a batch at a time, in memory that it reuses.
// What its methods return holds until the next call to Scan.
type Scanner struct {
	dialect Dialect
	wanted  []int
	source  io.Reader
	atEOF   bool
	err     error

	buf         []byte // the text that was read, then cells that had to be unescaped
	size, used  int    // how much of buf is text, and how much of that the batch covers
	offset, end int64  // in the stream: of buf[0], and of the first record that is not wanted

	separators, stops   []uint32
	record              record
	lines               []text.Span
	columns             [][]text.Span
	unreadable, suspect []int
}

// Reset starts on source, whose first byte starts a record at the given offset of its stream. The scanner reads the
// wanted columns of the records that start before end.
func (s *Scanner) Reset(source io.Reader, dialect Dialect, wanted []int, offset, end int64) {
	s.source, s.dialect, s.wanted, s.offset, s.end = source, dialect, wanted, offset, end
	s.atEOF, s.err, s.size, s.used = false, nil, 0, 0
	s.columns = slices.Grow(s.columns[:0], len(wanted))[:len(wanted)]
}

// Scan reads the next batch, and returns false at the end or on an error. Empty lines are left out.
func (s *Scanner) Scan() bool {
	s.lines, s.unreadable, s.suspect = s.lines[:0], s.unreadable[:0], s.suspect[:0]
	for i := range s.columns {
		s.columns[i] = s.columns[i][:0]
	}
	for len(s.lines) == 0 {
		if s.offset+int64(s.used) >= s.end || s.atEOF && s.used == s.size {
			return false
		}
		if s.err = s.fill(); s.err != nil {
			return false
		}
		s.scanLines(s.buf[:bytes.LastIndexByte(s.buf, s.dialect.Newline)+1])
	}
	s.buf = slices.Grow(s.buf, text.Padding)
	return true
}

// Err returns the error that ended the scan, if any.
func (s *Scanner) Err() error { return s.err }

// Len returns the number of records in the batch.
func (s *Scanner) Len() int { return len(s.lines) }

// Column returns the batch's cells of the i-th wanted column.
func (s *Scanner) Column(i int) text.Cells { return text.Cells{Buf: s.buf, Spans: s.columns[i]} }

// Unreadable lists the records that are broken, lack a wanted column or have text beyond the header's columns.
func (s *Scanner) Unreadable() []int { return s.unreadable }

// Suspect lists the records that are valid, but may be several rows between two stray quotes: their last line has the
// delimiters of a whole row.
func (s *Scanner) Suspect() []int { return s.suspect }

// Line returns the text of record i and its offset in the stream.
func (s *Scanner) Line(i int) ([]byte, int64) {
	line := s.lines[i]
	return bytes.TrimSuffix(s.buf[line.Lo:line.Hi], []byte{'\r'}), s.offset + int64(line.Lo)
}

// fill drops the text of the last batch and reads more.
func (s *Scanner) fill() error {
	s.offset += int64(s.used)
	s.buf = append(s.buf[:0], s.buf[s.used:s.size]...)
	kept := len(s.buf)
	if !s.atEOF {
		want := max(readSize, kept)
		s.buf = slices.Grow(s.buf, want+1+text.Padding)
		for len(s.buf) < kept+want && !s.atEOF { // not io.ReadFull, which hides a decompressor's io.ErrUnexpectedEOF
			n, err := s.source.Read(s.buf[len(s.buf) : kept+want])
			if s.buf, s.atEOF = s.buf[:len(s.buf)+n], errors.Is(err, io.EOF); err != nil && !s.atEOF {
				return err
			}
		}
		if s.atEOF && len(s.buf) > 0 && s.buf[len(s.buf)-1] != s.dialect.Newline {
			s.buf = append(s.buf, s.dialect.Newline)
		}
	}
	s.size, s.used = len(s.buf), 0
	return checkLineLengths(s.buf, s.dialect.Newline)
}

func checkLineLengths(buf []byte, newline byte) error {
	for len(buf) > MaxLine {
		end := bytes.LastIndexByte(buf[:MaxLine+1], newline)
		if end < 0 {
			return ErrLongLine
		}
		buf = buf[end+1:]
	}
	return nil
}

// scanLines adds the records of buf, which is whole lines, to the batch.
func (s *Scanner) scanLines(buf []byte) {
	s.separators = slices.Grow(s.separators[:0], len(buf)+text.Padding+1)
	s.stops = slices.Grow(s.stops[:0], len(buf)+text.Padding)
	// A separator before the first byte lets every cell start one past a separator.
	s.separators = append(s.separators, ^uint32(0))
	nSeparators, nStops, quoted := simd.Index(buf, s.dialect.Delimiter, s.dialect.Newline, s.separators[1:], s.stops)
	separators, stops := s.separators[:1+nSeparators], s.stops[:nStops]

	width, end := s.dialect.Columns, uint32(min(s.end-s.offset, int64(len(buf))))
	for separators[0]+1 < end {
		// A line is plain if its first stop is also the separator that ends its last column.
		plain := 0
		for at := width; at < len(separators) && separators[at] == stops[plain] && separators[at-width]+1 < end; at += width {
			plain++
		}
		if plain > 0 && width > 1 {
			s.addPlain(separators, plain, quoted)
			separators, stops = separators[plain*width:], stops[plain:]
			continue
		}
		start := separators[0] + 1
		if s.dialect.parse(&s.record, buf, int(start), s.atEOF); s.record.next == 0 {
			break
		}
		last := uint32(s.record.next - 1)
		s.addRecord(text.Span{Lo: start, Hi: last})
		for separators = separators[1:]; separators[0] < last; {
			separators = separators[1:]
		}
		for len(stops) > 0 && stops[0] <= last {
			stops = stops[1:]
		}
	}
	s.used = int(separators[0] + 1)
}

func (s *Scanner) addPlain(separators []uint32, rows int, quoted bool) {
	width := s.dialect.Columns
	s.lines = appendSpans(s.lines, separators, width, width, rows)
	for i, column := range s.wanted {
		s.columns[i] = appendSpans(s.columns[i], separators[column:], 1, width, rows)
		added, buf := s.columns[i][len(s.columns[i])-rows:], s.buf
		for row := 0; column == width-1 && row < rows; row++ {
			if buf[added[row].Hi-1] == '\r' {
				added[row].Hi--
			}
		}
		for row := 0; quoted && row < rows; row++ {
			if span := added[row]; buf[span.Lo] == '"' {
				added[row] = text.Span{Lo: span.Lo + 1, Hi: span.Hi - 1}
			}
		}
	}
}

// appendSpans adds, for each row, the span from its first separator to the one that is reach further on.
func appendSpans(spans []text.Span, separators []uint32, reach, width, rows int) []text.Span {
	spans = slices.Grow(spans, rows)[:len(spans)+rows]
	added, at := spans[len(spans)-rows:], 0
	first := unsafe.Pointer(unsafe.SliceData(separators[:(rows-1)*width+reach+1])) // checked once, and not twice a row
	for row := range added {
		added[row] = text.Span{Lo: *(*uint32)(unsafe.Add(first, at)) + 1, Hi: *(*uint32)(unsafe.Add(first, at+4*reach))}
		at += 4 * width
	}
	return spans
}

func (s *Scanner) addRecord(line text.Span) {
	if line.Hi == line.Lo || line.Hi == line.Lo+1 && s.buf[line.Lo] == '\r' {
		return
	}
	cells, unreadable := s.record.cells, s.record.broken
	for _, extra := range cells[min(len(cells), s.dialect.Columns):] {
		unreadable = unreadable || len(bytes.TrimSpace(s.buf[extra.Lo:extra.Hi])) > 0
	}
	for i, column := range s.wanted {
		var span text.Span
		switch {
		case column >= len(cells):
			unreadable = true
		case cells[column].escaped:
			span.Lo = uint32(len(s.buf))
			s.buf = cells[column].appendTo(s.buf, s.buf)
			span.Hi = uint32(len(s.buf))
		default:
			span = cells[column].Span
		}
		s.columns[i] = append(s.columns[i], span)
	}
	if unreadable {
		s.unreadable = append(s.unreadable, len(s.lines))
	}
	whole := s.buf[line.Lo:line.Hi]
	if last := bytes.LastIndexByte(whole, s.dialect.Newline); last >= 0 && bytes.Count(whole[last:], []byte{s.dialect.Delimiter}) == s.dialect.Columns-1 {
		s.suspect = append(s.suspect, len(s.lines))
	}
	s.lines = append(s.lines, line)
}
