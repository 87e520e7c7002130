package text

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// A Dictionary numbers strings from 0 in order of first appearance. Code 0 is always the empty string.
// It does the job of a map[string]uint32 in a fraction of the time, because ids and cities are mostly short enough to
// be compared as two words.
type Dictionary struct {
	List
	slots   []uint32 // open addressing; a code, with 0 for a free slot
	digests []digest // by code
}

// A digest is a short string itself, with its length in the top byte, or the hash of a long one.
type digest struct{ lo, hi uint64 }

const (
	maxShort = 15
	long     = 0xff << 56
	minSlots = 1 << 12
)

var (
	longSeed     = maphash.MakeSeed()
	seedA, seedB = rand.Uint64(), rand.Uint64()
	masks        = func() (m [maxShort + 1]digest) {
		for n := range m {
			m[n] = digest{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
		}
		return m
	}()
)

func shortDigest(b *[16]byte, n uint32) digest {
	m := masks[n&maxShort]
	return digest{binary.LittleEndian.Uint64(b[:]) & m.lo, binary.LittleEndian.Uint64(b[8:])&m.hi | uint64(n)<<56}
}

func (d digest) hash() uint64 {
	hi, lo := bits.Mul64(d.lo^seedA, d.hi^seedB)
	return (hi ^ lo) * 0x9e3779b97f4a7c15 >> 32
}

// Reset empties the dictionary and keeps its memory. A Dictionary must be reset before its first use.
func (d *Dictionary) Reset() {
	d.List.Reset()
	d.Append(nil)
	d.digests = append(d.digests[:0], digest{})
	if d.slots == nil {
		d.slots = make([]uint32, minSlots)
	}
	clear(d.slots)
}

// Code returns the code of s, adding it if it is new.
func (d *Dictionary) Code(s []byte) uint32 {
	if len(s) > maxShort {
		return d.find(digest{maphash.Bytes(longSeed, s), long}, s)
	}
	var padded [16]byte
	copy(padded[:], s)
	return d.find(shortDigest(&padded, uint32(len(s))), s)
}

// Codes sets codes[i] to the code of cell i.
func (d *Dictionary) Codes(cells Cells, codes []uint32) {
	buf := cells.Padded()
	codes = codes[:len(cells.Spans)]
	for i, span := range cells.Spans {
		n := span.Hi - span.Lo
		if n > maxShort {
			codes[i] = d.Code(buf[span.Lo:span.Hi])
			continue
		}
		want := shortDigest((*[16]byte)(buf[span.Lo:int(span.Lo)+16]), n)
		code := d.slots[want.hash()&uint64(len(d.slots)-1)]
		if d.digests[code] != want {
			code = d.find(want, buf[span.Lo:span.Hi])
		}
		codes[i] = code
	}
}

func (d *Dictionary) find(want digest, s []byte) uint32 {
	if len(s) == 0 {
		return 0
	}
	mask := uint64(len(d.slots) - 1)
	slot := want.hash() & mask
	for ; d.slots[slot] != 0; slot = (slot + 1) & mask {
		if code := d.slots[slot]; d.digests[code] == want && (want.hi != long || bytes.Equal(d.At(int(code)), s)) {
			return code
		}
	}
	code := uint32(len(d.digests))
	d.slots[slot] = code
	d.digests = append(d.digests, want)
	d.Append(s)
	if 4*len(d.digests) > len(d.slots) { // sparse, because a second probe costs a mispredicted branch
		d.grow()
	}
	return code
}

func (d *Dictionary) grow() {
	d.slots = make([]uint32, 2*len(d.slots))
	mask := uint64(len(d.slots) - 1)
	for i, digest := range d.digests[1:] {
		slot := digest.hash() & mask
		for d.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		d.slots[slot] = uint32(i + 1)
	}
}
