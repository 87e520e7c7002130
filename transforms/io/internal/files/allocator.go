package files

import (
	"math/bits"
	"sync"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A recycler is an Arrow allocator that hands the page buffers of one row group on to the next.
type recycler [bits.UintSize + 1]sync.Pool // by the bits in the capacity

var pageBuffers recycler

func (r *recycler) Allocate(size int) []byte {
	roomy := size + size/8 // pages of one column differ a little
	if old, ok := r[bits.Len(uint(roomy))].Get().(*[]byte); ok && cap(*old) >= size {
		return scratch.Zeros(*old, size)
	}
	return scratch.Make[byte](roomy)[:size]
}

func (r *recycler) Reallocate(size int, old []byte) []byte {
	if size <= cap(old) {
		clear(old[min(len(old), size):size])
		return old[:size]
	}
	defer r.Free(old)
	larger := r.Allocate(size)
	copy(larger, old)
	return larger
}

func (r *recycler) Free(old []byte) { r[bits.Len(uint(cap(old)))].Put(&old) }
