package csvscan

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Sync returns the offset of the first record that starts at or after target, in a file of the given size whose first
// record is at first. It gives what a scan from the top would, even if target is inside a quoted cell.
//
// A record that reaches past a line end is at most MaxMultiline long. So of the lines that start in any stretch of that
// length, or first after it, one starts a record. Sync follows the records from all of them, and looks further back
// only if they fail to agree by the time they reach target.
func (s *Scanner) Sync(file io.ReaderAt, dialect Dialect, first, target, size int64) (int64, error) {
	if target <= first {
		return first, nil
	}
	for back, ahead := int64(MaxMultiline), int64(4<<10); ; {
		from, to := max(target-back-1, first), min(target+ahead, size)
		buf := slices.Grow(s.buf[:0], int(to-from)+1)[:to-from]
		if n, err := file.ReadAt(buf, from); n < len(buf) {
			return 0, errors.Join(io.ErrUnexpectedEOF, err)
		}
		if to == size {
			buf = append(buf, dialect.Newline)
		}
		if err := checkLineLengths(buf, dialect.Newline); err != nil {
			return 0, err
		}
		s.buf = buf
		switch landings := s.follow(buf, dialect, int(target-from), from == first, to == size); len(landings) {
		case 0:
			ahead *= 8
		case 1:
			return min(from+int64(landings[0]), size), nil
		default:
			back = 2*back + 16<<10
		}
	}
}

// follow returns the places at or after target where a scan could first land, or none if buf ends too soon to tell.
func (s *Scanner) follow(buf []byte, dialect Dialect, target int, fromTop, atEOF bool) []int {
	buf = buf[:bytes.LastIndexByte(buf, dialect.Newline)+1]
	if len(buf) < target {
		return nil
	}
	lineAfter := func(at int) int { return at + bytes.IndexByte(buf[at:], dialect.Newline) + 1 }
	if bytes.IndexByte(buf[:target], '"') < 0 && (buf[target-1] == dialect.Newline || bytes.IndexByte(buf[target:lineAfter(target)], '"') < 0) {
		return []int{lineAfter(target - 1)}
	}

	starts := []int{0} // in order
	if !fromTop {
		starts[0] = lineAfter(0)
		for at := starts[0]; at <= MaxMultiline; starts = append(starts, at) {
			at = lineAfter(at)
		}
	}
	for starts[0] < target {
		if dialect.parse(&s.record, buf, starts[0], atEOF); s.record.next == 0 {
			return nil
		}
		starts = starts[1:]
		if i, known := slices.BinarySearch(starts, s.record.next); !known {
			starts = slices.Insert(starts, i, s.record.next)
		}
	}
	return starts
}
