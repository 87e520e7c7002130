package parse

import (
	"encoding/binary"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A TimeReader reads columns of times. Most cells differ from an earlier one only in their clock, so it keeps what
// the text before and after the clock has meant. The zero value is ready to use.
type TimeReader struct {
	style Style
	shape shape
	known [1 << knownBits]frame

	// East is the offset of each cell of the last Read. It is empty for as long as the reader has met none but 0.
	East []int32
}

const knownBits = 9

// A shape is where the last cell that was read in full had its clock.
type shape struct {
	clockAt, tail uint32
	headMask      [2]uint64
	tailMask      uint64
	hourMask      uint64 // of an hour that is not two digits from 00 to 23, and so counts as part of the head
	id            uint64
}

// A frame is a cell without its clock, and what it means at 00:00:00.
type frame struct {
	key frameKey
	Moment
}

type frameKey struct{ shape, head0, head1, tail uint64 }

const clockLen = uint32(len("15:04:05"))

// Read reads each cell as Style.Time does, and marks in bad those that fail.
func (r *TimeReader) Read(style Style, cells text.Cells, out []int64, local, bad []bool) {
	if style != r.style {
		*r = TimeReader{style: style}
	}
	if r.East != nil {
		r.East = scratch.Resize(r.East, len(cells.Spans))
	}
	buf, numbers := cells.Padded(), false
	for i := 0; i < len(cells.Spans); i++ {
		if r.shape.id != 0 {
			if i += r.readKnown(buf, cells.Spans[i:], out[i:], local[i:], r.East[min(i, len(r.East)):]); i == len(cells.Spans) {
				break
			}
		}
		var m Moment
		if numbers {
			m, numbers = style.number(cells.At(i))
		}
		if !numbers {
			var place clockPlace
			var ok bool
			if m, place, ok = style.read(cells.At(i)); !ok {
				bad[i] = true
			}
			numbers = place.end == 0 && !style.isPattern()
			r.learn(buf, cells.Spans[i], place, m)
		}
		out[i], local[i] = m.Micros, m.Local
		if m.East != 0 && r.East == nil {
			r.East = make([]int32, len(cells.Spans))
		}
		if r.East != nil {
			r.East[i] = m.East
		}
	}
}

func lowBytes(n int) uint64 { return 1<<(8*min(max(n, 0), 8)) - 1 }

func (r *TimeReader) learn(buf []byte, cell text.Span, place clockPlace, m Moment) {
	clockAt, tail := place.minutes-len("15:"), int(cell.Hi-cell.Lo)-place.end
	head, hourMask := clockAt, uint64(0)
	if !place.plainHour {
		head, hourMask = clockAt+2, 0xffff
	}
	if r.shape = (shape{}); place.end == 0 || clockAt < 0 || head > 16 || tail > 8 {
		return
	}
	s := shape{uint32(clockAt), uint32(tail), [2]uint64{lowBytes(head), lowBytes(head - 8)}, lowBytes(tail), hourMask, uint64(1<<24 | clockAt<<16 | head<<8 | tail)}
	if sinceMidnight, ok := s.clock(buf, cell); ok {
		key := s.key(buf, cell)
		r.shape, r.known[key.slot()] = s, frame{key, Moment{m.Micros - sinceMidnight, m.East, m.Local}}
	}
}

func word(buf []byte, at uint32) uint64 { return binary.LittleEndian.Uint64(buf[at:]) }

func (s *shape) key(buf []byte, cell text.Span) frameKey {
	head := (*[16]byte)(buf[cell.Lo:])
	return frameKey{s.id, binary.LittleEndian.Uint64(head[:]) & s.headMask[0], binary.LittleEndian.Uint64(head[8:]) & s.headMask[1], word(buf, cell.Hi-s.tail) & s.tailMask}
}

func (k frameKey) slot() uint64 {
	return (k.head0*0x9e3779b97f4a7c15 ^ k.head1 ^ k.tail<<1) * 0xd6e8feb86659fd93 >> (64 - knownBits)
}

// clock reads hh:mm:ss and any fraction, which must fill the cell between its head and its tail.
func (s *shape) clock(buf []byte, cell text.Span) (int64, bool) {
	micros, ok := wholeClock((word(buf, cell.Lo+s.clockAt) ^ zeroClock) &^ s.hourMask)
	fraction, rest := leadingFraction(buf[cell.Lo+s.clockAt+clockLen:cell.Hi-s.tail], 6)
	return micros + int64(fraction), ok && len(rest) == 0
}

// readKnown reads cells for as long as their frames are known, and returns how many it read.
func (r *TimeReader) readKnown(buf []byte, spans []text.Span, out []int64, local []bool, east []int32) int {
	s, least := r.shape, r.shape.clockAt+clockLen+r.shape.tail
	out, local = out[:len(spans)], local[:len(spans)]
	var last frame
	for i, nextTry := 0, 1; i < len(spans); i++ {
		if i == nextTry {
			if model := spans[i-1]; model.Hi-model.Lo == least && s.hourMask == 0 {
				alike := simd.Clocks(text.Cells{Buf: buf[:len(buf)-text.Padding], Spans: spans[i:]}, model, s.clockAt, last.Micros, out[i:])
				scratch.Fill(local[i:i+alike], last.Local)
				if len(east) > 0 {
					scratch.Fill(east[i:i+alike], last.East)
				}
				i += alike
			}
			if nextTry = i + 32; i == len(spans) {
				break
			}
		}
		cell := spans[i]
		if cell.Hi-cell.Lo < least {
			return i
		}
		b := (*[32]byte)(buf[cell.Lo : int(cell.Lo)+32])
		head0, head1, tail := binary.LittleEndian.Uint64(b[:])&s.headMask[0], binary.LittleEndian.Uint64(b[8:])&s.headMask[1], word(buf, cell.Hi-s.tail)&s.tailMask
		if (head0^last.key.head0)|(head1^last.key.head1)|(tail^last.key.tail) != 0 || i == 0 {
			key := frameKey{s.id, head0, head1, tail}
			if last = r.known[key.slot()]; last.key != key {
				return i
			}
		}
		micros, ok := wholeClock((binary.LittleEndian.Uint64(b[min(s.clockAt, 16):]) ^ zeroClock) &^ s.hourMask)
		if cell.Hi-cell.Lo > least {
			micros, ok = s.clock(buf, cell)
		}
		if !ok {
			return i
		}
		out[i], local[i] = last.Micros+micros, last.Local
		if len(east) > 0 {
			east[i] = last.East
		}
	}
	return len(spans)
}

const zeroClock = 0x30303a30303a3030 // 00:00:00

// wholeClock reads the eight bytes hh:mm:ss, less zeroClock, as microseconds.
func wholeClock(w uint64) (int64, bool) {
	pairs := (w*10 + w>>8) & 0x00ff0000ff0000ff
	// The sums carry into a byte's top bit if it is above 9, or above 0 for a colon, or a pair is above 23 or 59.
	wrong := (w | (w + 0x76767f76767f7676) | (pairs + 0x0044000044000068)) & 0x8080808080808080
	// One product adds up 3600 h + 60 m in its top 24 bits.
	return int64((pairs&0xffffffff*(3600<<40+60<<16))>>40+pairs>>48) * second, wrong == 0
}
