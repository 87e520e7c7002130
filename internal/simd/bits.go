package simd

import "encoding/binary"

// BitsPadding is how many bytes must follow the numbers that Bits reads.
const BitsPadding = 32

// Bits reads numbers of up to 32 bits that follow each other in data, from some bit on. It sets out to each plus an
// offset, and returns the largest without that.
func Bits(out []uint32, data []byte, bit, width uint, offset uint32) (largest uint32) {
	_ = data[(bit+uint(len(out))*width)/8+BitsPadding-1]
	return best.bits(out, data, bit, width, offset)
}

func bitsGo(out []uint32, data []byte, bit, width uint, offset uint32) (largest uint32) {
	mask := uint64(1)<<width - 1
	for i := range out {
		number := uint32(binary.LittleEndian.Uint64(data[bit/8:bit/8+8]) >> (bit % 8) & mask)
		out[i], largest, bit = number+offset, max(largest, number), bit+width
	}
	return largest
}
