package text

import (
	"math/rand/v2"
	"testing"
)

func TestDictionaryNumbersLikeAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var d Dictionary
	for range 3 {
		d.Reset()
		cells := Cells{Buf: make([]byte, 5000, 5000+Padding)}
		for i := range cells.Buf {
			cells.Buf[i] = "\x00\x00ab"[rng.IntN(4)] // zeros, which must not pass for padding
		}
		for range 50_000 {
			lo := rng.Uint32N(4900)
			cells.Spans = append(cells.Spans, Span{lo, lo + rng.Uint32N(24)})
		}
		codes := make([]uint32, len(cells.Spans))
		d.Codes(cells, codes)
		want := map[string]uint32{"": 0}
		for i, code := range codes {
			s := cells.At(i)
			if _, known := want[string(s)]; !known {
				want[string(s)] = uint32(len(want))
			}
			if code != want[string(s)] || d.Code(s) != code || string(d.At(int(code))) != string(s) {
				t.Fatalf("%q has code %d, want %d", s, code, want[string(s)])
			}
		}
	}
}
