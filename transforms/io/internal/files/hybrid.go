package files

import (
	"encoding/binary"
	"errors"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

var errShortPage = errors.New("a page has fewer values than it says")

// A hybrid decodes Parquet's mix of repeated and bit-packed numbers, in which levels and dictionary indices come.
type hybrid struct {
	data  []byte // with spare capacity, so that any number can be loaded as a whole word
	width int
	next  int // the byte at which the next run starts

	left     int // numbers in this run
	repeated bool
	bit      int // where the next number is
}

func (h *hybrid) reset(data []byte, width int) error {
	if width > 32 {
		return errors.New("a page has numbers of more than 32 bits")
	}
	*h = hybrid{data: append(append(h.data[:0], data...), make([]byte, simd.BitsPadding)...)[:len(data)], width: width}
	return nil
}

// run returns how many numbers, up to n, are left in this run or else the next.
func (h *hybrid) run(n int) (int, error) {
	for h.left == 0 {
		header, size := binary.Uvarint(h.data[h.next:])
		if size <= 0 || header>>32 != 0 {
			return 0, errShortPage
		}
		start, bytes := h.next+size, (h.width+7)/8
		if h.left, h.repeated, h.bit = int(header>>1), header&1 == 0, 8*start; !h.repeated {
			if bytes = min(h.left*h.width, len(h.data)-start); h.width > 0 { // some writers cut the last group short
				h.left = 8 * bytes / h.width
			} else {
				h.left *= 8
			}
		}
		if h.next = start + bytes; h.next > len(h.data) {
			h.next, h.left = len(h.data), 0
		}
	}
	return min(n, h.left), nil
}

func (h *hybrid) peek() uint32 {
	return uint32(binary.LittleEndian.Uint64(h.data[h.bit/8:h.bit/8+8]) >> (h.bit % 8) & (1<<h.width - 1))
}

// read sets out to the next numbers plus an offset, and returns the largest without that.
func (h *hybrid) read(out []uint32, offset uint32) (largest uint32, _ error) {
	for len(out) > 0 {
		n, err := h.run(len(out))
		if err != nil {
			return 0, err
		}
		if h.repeated {
			number := h.peek()
			scratch.Fill(out[:n], number+offset)
			largest = max(largest, number)
		} else {
			largest = max(largest, simd.Bits(out[:n], h.data[:cap(h.data)], uint(h.bit), uint(h.width), offset))
			h.bit += n * h.width
		}
		h.left, out = h.left-n, out[n:]
	}
	return largest, nil
}

// others takes the next n numbers, and appends the places, counted from first, of those that are not the usual one.
func (h *hybrid) others(places []int, first, n int, usual uint32) ([]int, error) {
	var numbers [256]uint32
	for end := first + n; first < end; first += n {
		var err error
		if n, err = h.run(end - first); err != nil {
			return nil, err
		}
		if h.repeated && h.peek() == usual {
			h.left -= n
			continue
		}
		n = min(n, len(numbers))
		_, _ = h.read(numbers[:n], 0) // the run has so many
		for i, number := range numbers[:n] {
			if number != usual {
				places = append(places, first+i)
			}
		}
	}
	return places, nil
}
