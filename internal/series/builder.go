package series

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/internal/large"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A Builder collects rows in any order and sorts them into blocks. The zero value is ready to use.
type Builder[V Value[V]] struct {
	keys   text.List
	tags   tagger
	rows   []Row[V]
	owners []uint32 // the key of each row

	next    []uint32 // by key: its count, then the place of its next row
	hashes  []uint64
	buckets []uint32
	order   []uint32
	sorter  sorter[V]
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
func (b *Builder[V]) Grow(n int) {
	if n += len(b.rows); n > min(cap(b.rows), cap(b.owners)) {
		n = max(n, 2*cap(b.rows))
		b.rows, b.owners = append(large.Make[Row[V]](n)[:0], b.rows...), append(make([]uint32, 0, n), b.owners...)
	}
}

// Spare returns room for n rows and the codes of their keys. Keep then adds the first so many of them.
// On a batch of rows, the pair is quicker than Add.
func (b *Builder[V]) Spare(n int) ([]Row[V], []uint32) {
	b.Grow(n)
	return b.rows[len(b.rows):][:n], b.owners[len(b.owners):][:n]
}

// Keep adds the first n rows of the last Spare.
func (b *Builder[V]) Keep(n int) { b.rows, b.owners = b.rows[:len(b.rows)+n], b.owners[:len(b.rows)+n] }

// Add adds a row of the key with the given code.
func (b *Builder[V]) Add(key uint32, row Row[V]) {
	b.rows, b.owners = append(b.rows, row), append(b.owners, key)
}

// Len returns the number of rows added since the last Build.
func (b *Builder[V]) Len() int { return len(b.rows) }

// Build returns the rows as a block, and empties the builder.
func (b *Builder[V]) Build() *Block[V] {
	b.Tag("")
	block := &Block[V]{rows: b.spent.rows[:0], runs: b.spent.runs[:0], keys: b.spent.keys[:0], tags: b.tags.tags, serial: rand.Uint64N(1 << 63), around: b.typicalTime()}
	if b.spent = (Block[V]{}); cap(block.rows) < len(b.rows) {
		block.rows = large.Make[Row[V]](len(b.rows))
	}
	block.rows = block.rows[:len(b.rows)]
	next := zeros(b.next, b.keys.Len())
	for _, key := range b.owners {
		next[key]++
	}
	b.layOut(block, next)
	group(block.rows, b.rows, b.owners, next)
	for track := range block.Tracks {
		b.sorter.sort(track.Rows, track.Tags)
	}
	b.next = next
	b.Reset()
	return block
}

// Reset drops the rows and codes since the last Build.
func (b *Builder[V]) Reset() {
	b.keys.Reset()
	b.tags, b.rows, b.owners = tagger{}, b.rows[:0], b.owners[:0]
}

// BuildWithin is Build that puts the block on disk if the run has no memory left for it. V must hold no pointers.
func BuildWithin[V Value[V]](area *spill.Area, b *Builder[V]) (*Block[V], error) {
	block := b.Build()
	if area.Fits(spill.Size(block.rows) + spill.Size(block.runs) + len(block.keys)) {
		return block, nil
	}
	b.spent = *block
	block.disk = area
	return block, cmp.Or(spill.Move(area, &block.rows), spill.Move(area, &block.runs), spill.Move(area, &block.keys))
}

// group copies rows to the next places of their keys.
func group[V any](dst, rows []Row[V], owners, next []uint32) {
	for i, key := range owners[:len(rows)] {
		dst[next[key]] = rows[i]
		next[key]++
	}
}

// layOut gives the block its runs, and turns each key's count into the place of its first row.
func (b *Builder[V]) layOut(block *Block[V], counts []uint32) {
	order := b.sortKeys()
	block.runs, block.keys = slices.Grow(block.runs, len(order)), slices.Grow(block.keys, len(b.keys.Data))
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
	hashes, ends, order := resize(b.hashes, n), zeros(b.buckets, 1<<width), resize(b.order, n)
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
	for i := 0; i < len(times) && len(b.rows) > 0; i++ {
		times[i] = b.rows[i*len(b.rows)/len(times)].Time
	}
	slices.Sort(times[:])
	return times[len(times)/2]
}
