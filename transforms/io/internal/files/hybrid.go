package files

import (
	"encoding/binary"
	"errors"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

var (
	errShortPage  = errors.New("a page has fewer values than it says")
	errWideNumber = errors.New("a page has a level or an index that is out of range")
)

// A hybrid decodes Parquet's mix of repeated and bit-packed numbers, in which levels and dictionary indices come.
type hybrid struct {
	data  []byte // with spare capacity, so that any number can be loaded as a whole word
	width int
	next  int // the byte at which the next run starts

	some [256]uint32

	left     int // numbers in this run
	repeated bool
	bit      int // where the next number is
}

func (h *hybrid) reset(data []byte, width int) error {
	if width > 32 {
		return errors.New("a page has numbers of more than 32 bits")
	}
	h.data = append(append(h.data[:0], data...), make([]byte, simd.BitsPadding)...)[:len(data)]
	h.width, h.next, h.left = width, 0, 0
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
		count, repeated := int(header>>1), header&1 == 0
		if !repeated {
			count, bytes = 8*count, count*h.width
			if lacking := start + bytes - len(h.data); 0 < lacking && lacking < h.width { // some writers cut the last group short
				count, bytes = 8*(bytes-lacking)/h.width, bytes-lacking
			}
		}
		if start+bytes > len(h.data) {
			return 0, errShortPage
		}
		if repeated && h.width%8 != 0 && h.data[start+bytes-1]>>(h.width%8) != 0 {
			return 0, errWideNumber
		}
		h.left, h.repeated, h.bit, h.next = count, repeated, 8*start, start+bytes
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

// others takes the next n numbers, and appends the places, counted from first, of those below the usual one.
func (h *hybrid) others(places []int, first, n int, usual uint32) ([]int, error) {
	numbers := &h.some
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
		if largest, _ := h.read(numbers[:n], 0); largest > usual { // the run has so many
			return nil, errWideNumber
		}
		for i, number := range numbers[:n] {
			if number != usual {
				places = append(places, first+i)
			}
		}
	}
	return places, nil
}
