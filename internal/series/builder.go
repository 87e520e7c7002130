package series

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A Builder collects rows in any order and sorts them into blocks. The zero value is ready to use.
type Builder[V Value[V]] struct {
	keys   text.List
	tags   tagger
	rows   shelf[V]
	latest []Row[V] // those that are not on the shelf yet
	owners []uint32 // the key of each row

	next    []uint32 // by key: its count, then the place of its next row
	hashes  []uint64
	buckets []uint32
	order   []uint32
	plain   sorter[V]
	packed  sorter[uint32]
	spent   Block[V] // one whose contents are on disk now, and whose memory serves the next
}

// Key returns a code for key that holds until the next Build. Codes count up from 0 with each call; a key may have
// several.
func (b *Builder[V]) Key(key []byte) uint32 {
	b.keys.Append(key)
	return uint32(b.keys.Len() - 1)
}

// Tag returns a code for tag that holds until the next Build.
func (b *Builder[V]) Tag(tag string) uint32 {
	if b.tags.codes == nil {
		b.tags = newTagger()
	}
	return b.tags.code(tag)
}

// Grow makes room for n more rows.
func (b *Builder[V]) Grow(n int) { b.owners = scratch.Grow(b.owners, n) }

// Spare returns room for n rows and the codes of their keys. Keep then adds the first so many of them.
// On a batch of rows, the pair is quicker than Add.
func (b *Builder[V]) Spare(n int) ([]Row[V], []uint32) {
	b.Grow(n)
	b.latest = slices.Grow(b.latest, n)
	return b.latest[len(b.latest):][:n], b.owners[len(b.owners):][:n]
}

// Keep adds the first n rows of the last Spare.
func (b *Builder[V]) Keep(n int) {
	const inCache = 256
	if b.latest, b.owners = b.latest[:len(b.latest)+n], b.owners[:len(b.owners)+n]; len(b.latest) >= inCache {
		b.shelve()
	}
}

// Add adds a row of the key with the given code.
func (b *Builder[V]) Add(key uint32, row Row[V]) {
	b.latest, b.owners = append(b.latest, row), append(b.owners, key)
	b.Keep(0)
}

func (b *Builder[V]) shelve() {
	b.rows.add(b.latest, cap(b.owners))
	b.latest = b.latest[:0]
}

// Len returns the number of rows added since the last Build.
func (b *Builder[V]) Len() int { return len(b.owners) }

// Build returns the rows as a block, and empties the builder.
func (b *Builder[V]) Build() *Block[V] {
	b.Tag("")
	b.shelve()
	block := &Block[V]{rows: b.spent.rows, runs: b.spent.runs[:0], keys: b.spent.keys[:0], tags: b.tags.tags, serial: rand.Uint64N(1 << 63), around: b.typicalTime()}
	next := scratch.Zeros(b.next, b.keys.Len())
	for _, key := range b.owners {
		next[key]++
	}
	b.layOut(block, next)
	block.rows.group(&b.rows, b.owners, next)
	b.sortRuns(block)
	b.next, b.spent = next, Block[V]{}
	b.Reset()
	return block
}

func (b *Builder[V]) sortRuns(block *Block[V]) {
	rows, byRow := &block.rows, rowOrder[V](block.tags)
	b.plain.compare = byRow
	b.packed.shift, b.packed.compare = simd.TagBits, func(x, y *packed) int {
		b.latest = append(b.latest[:0], rows.unpack(*x), rows.unpack(*y))
		return byRow(&b.latest[0], &b.latest[1])
	}
	var start uint32
	for _, r := range block.runs {
		if len(rows.Packed) > 0 {
			b.packed.sort(rows.Packed[start:r.rowEnd])
		} else {
			b.plain.sort(rows.Plain[start:r.rowEnd])
		}
		start = r.rowEnd
	}
	b.packed.compare = nil // which would keep the block alive
}

// Reset drops the rows and codes since the last Build.
func (b *Builder[V]) Reset() {
	b.keys.Reset()
	b.rows.reset()
	b.tags, b.latest, b.owners = tagger{}, b.latest[:0], b.owners[:0]
}

// BuildWithin is Build that puts the block on disk if the run has no memory left for it. V must hold no pointers.
func BuildWithin[V Value[V]](area *spill.Area, b *Builder[V]) (*Block[V], error) {
	block := b.Build()
	if area.Fits(block.rows.size() + spill.Size(block.runs) + len(block.keys)) {
		return block, nil
	}
	b.spent = *block
	block.disk = area
	return block, cmp.Or(block.rows.spill(area), spill.Move(area, &block.runs), spill.Move(area, &block.keys))
}

// layOut gives the block its runs, and turns each key's count into the place of its first row.
func (b *Builder[V]) layOut(block *Block[V], counts []uint32) {
	order := b.sortKeys()
	block.runs, block.keys = scratch.Grow(block.runs, len(order)), scratch.Grow(block.keys, len(b.keys.Data))
	var rows uint32
	for _, code := range order {
		count, hash, key := counts[code], b.hashes[code], b.keys.At(int(code))
		if count == 0 {
			continue
		}
		if last := len(block.runs) - 1; last < 0 || block.runs[last].hash != hash || string(block.key(last)) != string(key) {
			block.keys = append(block.keys, key...)
			block.runs = append(block.runs, run{hash: hash, keyEnd: uint32(len(block.keys))})
		}
		counts[code], rows = rows, rows+count
		block.runs[len(block.runs)-1].rowEnd = rows
	}
}

// sortKeys returns the key codes in order. Hashes are uniform, so their top bits do nearly all of the sorting.
func (b *Builder[V]) sortKeys() []uint32 {
	n := b.keys.Len()
	width := bits.Len(uint(n)) + 1
	hashes, ends, order := scratch.Resize(b.hashes, n), scratch.Zeros(b.buckets, 1<<width), scratch.Resize(b.order, n)
	b.hashes, b.buckets, b.order = hashes, ends, order
	for code := range hashes {
		hashes[code] = xxh3.Hash(b.keys.At(code))
		ends[hashes[code]>>(64-width)]++
	}
	largest := countsToStarts(ends)
	for code, hash := range hashes {
		order[ends[hash>>(64-width)]] = uint32(code)
		ends[hash>>(64-width)]++
	}
	compare := func(x, y uint32) int { return compareKeys(hashes[x], b.keys.At(int(x)), hashes[y], b.keys.At(int(y))) }
	if largest > smallBucket {
		slices.SortFunc(order, compare)
		return order
	}
	for i := 1; i < n; i++ {
		for j := i; j > 0 && hashes[order[j]] <= hashes[order[j-1]] && compare(order[j], order[j-1]) < 0; j-- {
			order[j], order[j-1] = order[j-1], order[j]
		}
	}
	return order
}

func (b *Builder[V]) typicalTime() int64 {
	var times [15]int64
	for i := 0; i < len(times) && b.Len() > 0; i++ {
		times[i] = b.rows.at(i * b.Len() / len(times)).Time
	}
	slices.Sort(times[:])
	return times[len(times)/2]
}
