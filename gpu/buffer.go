package gpu

import (
	"fmt"
	"reflect"
)

// A Buffer is memory on the GPU. The zero value is none.
type Buffer struct {
	lease        *lease
	offset, size int
	kind         reflect.Kind // of its values, if it was made for some
}

// Size returns the number of bytes.
func (b Buffer) Size() int { return b.size }

// Slice returns the bytes from one offset up to another.
func (b Buffer) Slice(from, to int) Buffer {
	if b.lease == nil { // The queue that was to give it has failed, and will say so.
		return b
	}
	if from < 0 || from > to || to > b.size {
		panic(fmt.Sprintf("gpu: bytes %d to %d are not in a buffer of %d", from, to, b.size))
	}
	return Buffer{b.lease, b.offset + from, to - from, b.kind}
}

// Address returns the pointer by which a kernel knows the buffer, for putting into a struct.
func (b Buffer) Address() uint64 {
	if b.lease == nil {
		return 0
	}
	return b.lease.start + uint64(b.offset)
}

// Free gives back a buffer from Reserve or Unshelve, once the runs that use it have ended. It may be called again.
func (b Buffer) Free() { b.Shelve(nil) }

// Shelve is Free, but leaves the contents for Unshelve to find under a label, which must be comparable. That lets data
// outlast a bundle or a DoFn. It replaces what had the label. It is dropped when its memory is needed, when the
// process's last session closes, or if a Run that used it has failed.
func (b Buffer) Shelve(label any) {
	if b.lease != nil {
		b.lease.pool.disown(b.lease, label)
	}
}
