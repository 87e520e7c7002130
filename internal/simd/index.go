package simd

import "github.com/trackbeam/trackbeam/internal/text"

// Index lists the positions in buf of the separators (delimiters and newlines) and of the stops (newlines and quotes),
// and returns how many of each it found. All three slices need text.Padding items of capacity beyond len(buf).
func Index(buf []byte, delimiter, newline byte, separators, stops []uint32) (int, int) {
	room := len(buf) + text.Padding
	_ = buf[:room]
	return best.index(buf, delimiter, newline, separators[:room], stops[:room])
}

func indexGo(buf []byte, delimiter, newline byte, separators, stops []uint32) (nSeparators, nStops int) {
	var class [256]uint8
	class[delimiter], class['"'], class[newline] = 1, 2, 3
	for i, b := range buf {
		separators[nSeparators], stops[nStops] = uint32(i), uint32(i)
		nSeparators += int(class[b] & 1)
		nStops += int(class[b] >> 1)
	}
	return nSeparators, nStops
}
