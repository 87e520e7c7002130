package text

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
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

// Visible reports, at a glance, that a string is short, and ASCII with no space or control at either end.
func (d *Dictionary) Visible(code int) bool {
	s := d.At(code)
	return (d.digests[code].lo|d.digests[code].hi)&0x8080808080808080 == 0 && len(s) > 0 && s[0] > ' ' && s[len(s)-1] > ' '
}

// Codes sets codes[i] to the code of cell i.
//
// The table is often out of cache. Each of its two look-ups gets a short loop of its own, in which the processor can
// wait for many at once.
func (d *Dictionary) Codes(cells Cells, codes []uint32) {
	const tile = 256
	var digests [tile]digest
	buf := cells.Padded()
	for lo := 0; lo < len(cells.Spans); lo += tile {
		spans := cells.Spans[lo:min(lo+tile, len(cells.Spans))]
		wanted, codes := digests[:len(spans)], codes[lo:][:len(spans)]
		digestAll(buf, spans, wanted, codes, uint64(len(d.slots)-1))
		slots := d.slots
		for i, slot := range codes {
			codes[i] = slots[slot]
		}
		for _, i := range misses(d.digests, wanted, codes, new([tile]uint8)) {
			if s := buf[spans[i].Lo:spans[i].Hi]; len(s) > maxShort {
				codes[i] = d.Code(s)
			} else {
				codes[i] = d.find(wanted[i], s)
			}
		}
	}
}

// digestAll gives each cell's digest and first slot. A long cell gets a digest that matches none.
func digestAll(buf []byte, spans []Span, digests []digest, slots []uint32, mask uint64) {
	digests, slots = digests[:len(spans)], slots[:len(spans)]
	for i, span := range spans {
		_ = buf[int(span.Lo)+15]
		want := shortDigest((*[16]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), span.Lo)), min(span.Hi-span.Lo, maxShort+1))
		digests[i], slots[i] = want, uint32(want.hash()&mask)
	}
}

// misses lists the places where the code is not that of the wanted digest.
func misses(known, wanted []digest, codes []uint32, list *[256]uint8) []uint8 {
	n := 0
	for i, code := range codes[:len(wanted)] {
		list[uint8(n)] = uint8(i)
		difference := (known[code].lo ^ wanted[i].lo) | (known[code].hi ^ wanted[i].hi)
		n += int((difference | -difference) >> 63)
	}
	return list[:n]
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
