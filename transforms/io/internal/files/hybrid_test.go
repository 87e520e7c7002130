package files

import (
	"encoding/binary"
	"slices"
	"testing"
)

// plainHybrid follows Parquet's specification a bit at a time.
func plainHybrid(data []byte, width, most int) (numbers []uint32) {
	number := func(at int) (n uint32) {
		for b := range width {
			n |= uint32(data[(at+b)/8]>>((at+b)%8)&1) << b
		}
		return n
	}
	for len(numbers) < most {
		header, size := binary.Uvarint(data)
		if size <= 0 || header>>32 != 0 {
			break
		}
		count, step, bytes := int(header>>1), 0, (width+7)/8
		if header&1 == 1 {
			count, step, bytes = 8*count, width, count*width
		}
		data = data[size:]
		if header&1 == 1 && bytes-len(data) >= max(width, 1) || header&1 == 0 && bytes <= len(data) && bytes > 0 && int(data[bytes-1]) >= 1<<(width-8*(bytes-1)) {
			break
		}
		for i := 0; i < count && len(numbers) < most && i*step+width <= 8*len(data); i++ {
			numbers = append(numbers, number(i*step))
		}
		data = data[min(bytes, len(data)):]
	}
	return numbers
}

func FuzzHybrid(f *testing.F) {
	f.Add([]byte("\x03\x88\xc6\xfa\x10\x05\x07\x88\xc6\xfa\x88\xc6\xfa\x88"), uint8(3), uint8(5))
	f.Add([]byte("\x90\x03\x01\x05\xef\xff\x02\x00"), uint8(1), uint8(200))
	f.Add([]byte("\x07\x00\x0a"), uint8(0), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, width, step uint8) {
		const most = 1000
		var h hybrid
		if h.reset(data, int(width)) != nil {
			return
		}
		want := plainHybrid(data, int(width), most)
		got := make([]uint32, len(want))
		for part := range slices.Chunk(got, 1+int(step)) {
			if largest, err := h.read(part, 0); err != nil || largest != slices.Max(part) {
				t.Fatalf("the largest of %v is not %d: %v", part, largest, err)
			}
		}
		if _, err := h.read(make([]uint32, 1), 0); !slices.Equal(got, want) || err == nil && len(want) < most {
			t.Fatalf("got %v and then %v, want %v", got, err, want)
		}
		_ = h.reset(data, int(width))
		usual := slices.Max(append(want, 0))
		others, err := h.others(nil, 0, len(want), usual)
		for i, number := range want {
			if _, listed := slices.BinarySearch(others, i); err != nil || listed == (number == usual) {
				t.Fatalf("the others of %v are not %v: %v", want, others, err)
			}
		}
	})
}
