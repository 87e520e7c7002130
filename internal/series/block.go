// Package series orders keyed, timed rows without knowing about Beam.
//
// All rows stand in one total order: by the hash of the key, the key, the time, the value and the tag. A Builder sorts
// rows into Blocks. A Plan, made from a sample, cuts the order into cells of about equal size, so that a large key
// spans several. Since blocks are sorted, a block's share of a cell is a View and needs no copy. A Merger joins the
// views of one cell into Tracks.
package series

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/spill"
)

// A Value is what a row holds. Compare orders the rows of one key and time, and returns 0 only if they are alike.
type Value[V any] interface{ Compare(V) int }

// A Row is a value at a time.
type Row[V any] struct {
	Time  int64  // microseconds since 1970
	Tag   uint32 // optional text, such as a city: an index into the Tags beside the row, with 0 for none
	Value V
}

// A Track is the rows of one key in order, or a time slice of them.
type Track[V any] struct {
	Key  []byte
	Rows []Row[V]
	Tags []string
}

// A Block is a sorted batch of rows of many keys. It never changes once built.
type Block[V Value[V]] struct {
	runs []run
	keys []byte
	rows shelf[V]
	tags []string

	serial uint64 // of row 0; random, to set identical rows of different blocks apart
	around int64  // a typical time: merging blocks in this order leaves little to sort

	disk *spill.Area // set if the runs, keys and rows are there
}

// A run is the rows of one key. Each field that ends a range starts that of the next run.
type run struct {
	hash           uint64
	keyEnd, rowEnd uint32
}

// Len returns the number of rows.
func (b *Block[V]) Len() int { return b.rows.len() }

// Tracks yields the rows of each key.
func (b *Block[V]) Tracks(yield func(Track[V]) bool) {
	rows, tags := View[V]{Block: b, Hi: b.Len()}.rows()
	for i, r := range b.runs {
		if !yield(Track[V]{b.key(i), rows[b.before(i).rowEnd:r.rowEnd], tags}) {
			return
		}
	}
}

func (b *Block[V]) before(i int) run {
	if i == 0 {
		return run{}
	}
	return b.runs[i-1]
}

func (b *Block[V]) key(i int) []byte { return b.keys[b.before(i).keyEnd:b.runs[i].keyEnd] }

// release gives back the memory that reading a block on disk has taken.
func (b *Block[V]) release() {
	if b.disk != nil {
		spill.Release(b.runs)
		spill.Release(b.keys)
		spill.Release(b.rows.Plain)
		spill.Release(b.rows.Packed)
	}
}

// A View is the rows [Lo, Hi) of a block, which lie in the runs from First to Last.
type View[V Value[V]] struct {
	Block               *Block[V]
	Lo, Hi, First, Last int
}

// runs yields the index of each run that the view touches, and how many of its rows are in view.
func (v View[V]) runs(yield func(run, rows int) bool) {
	for i, lo := v.First, v.Lo; lo < v.Hi; i++ {
		hi := min(int(v.Block.runs[i].rowEnd), v.Hi)
		if !yield(i, hi-lo) {
			return
		}
		lo = hi
	}
}

func compareKeys(hashA uint64, keyA []byte, hashB uint64, keyB []byte) int {
	if hashA != hashB {
		return cmp.Compare(hashA, hashB)
	}
	return bytes.Compare(keyA, keyB)
}

// compareRows orders two rows of one key.
func compareRows[V Value[V]](a *Row[V], tagA string, b *Row[V], tagB string) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	if order := a.Value.Compare(b.Value); order != 0 {
		return order
	}
	return CompareTags(tagA, tagB)
}

// rowOrder is compareRows for rows with the same tags.
func rowOrder[V Value[V]](tags []string) func(a, b *Row[V]) int {
	return func(a, b *Row[V]) int { return compareRows(a, tags[a.Tag], b, tags[b.Tag]) }
}

// CompareTags orders tags by their bytes, with the empty one last.
func CompareTags(a, b string) int {
	if a == "" || b == "" {
		return len(b) - len(a)
	}
	return strings.Compare(a, b)
}

// tagger numbers tags.
type tagger struct {
	tags  []string
	codes map[string]uint32
}

func newTagger() tagger { return tagger{[]string{""}, map[string]uint32{"": 0}} }

func (t *tagger) code(tag string) uint32 {
	code, ok := t.codes[tag]
	if !ok {
		code = uint32(len(t.tags))
		t.codes[tag], t.tags = code, append(t.tags, tag)
	}
	return code
}

// renumber returns a code for each of the block's tags that occurs in the view, in the memory of codes.
func (v View[V]) renumber(to *tagger, codes []uint32) []uint32 {
	tags := v.Block.tags
	if codes = scratch.Zeros(codes, len(tags)); len(tags) <= (v.Hi-v.Lo)/8 { // quicker than looking at the rows
		for old, tag := range tags {
			codes[old] = to.code(tag)
		}
		return codes
	}
	for row := v.Lo; row < v.Hi; row++ {
		if old := v.Block.rows.tag(row); old != 0 && codes[old] == 0 {
			codes[old] = to.code(tags[old])
		}
	}
	return codes
}

// rows returns a copy of the view's rows, and their tags.
func (v View[V]) rows() ([]Row[V], []string) {
	rows, tags := make([]Row[V], v.Hi-v.Lo), newTagger()
	if len(rows) > 0 {
		v.Block.rows.move(rows, v.Lo, []simd.Move{{N: uint32(len(rows))}}, v.renumber(&tags, nil))
	}
	return rows, tags.tags
}
