//go:build cuda

package cuda

import (
	"cmp"
	"unsafe"

	"gorgonia.org/cu"
)

// pinnedBytes is the size of one copy between host and device.
var pinnedBytes = 16 << 20

// A lane is two queues. The host fills the memory of one while the device copies and computes for the other.
type lane [2]queue

// A queue is a stream and its pinned memory. After an error it does nothing, and wait returns that error.
type queue struct {
	stream cu.Stream
	open   bool
	pinned []byte
	err    error
}

func newLane() (l *lane, err error) {
	l = new(lane)
	for i := range l {
		if l[i].stream, err = cu.MakeStream(cu.NonBlocking); err == nil {
			l[i].open = true
			l[i].pinned, err = allocPinned(pinnedBytes)
		}
		if err != nil {
			l.free()
			return nil, err
		}
	}
	return l, nil
}

func (l *lane) free() {
	for i := 0; l != nil && i < len(l); i++ {
		if l[i].pinned != nil {
			_ = cu.MemFreeHost(unsafe.Pointer(&l[i].pinned[0])) // these fail only on a lost device
		}
		if l[i].open {
			_ = l[i].stream.Destroy()
		}
	}
}

// finish waits for both queues, and makes them ready for the next user.
func (l *lane) finish() error {
	err := cmp.Or(l[0].err, l[1].err, l[0].stream.Synchronize(), l[1].stream.Synchronize())
	l[0].err, l[1].err = nil, nil
	return err
}

func (q *queue) do(call func() error) {
	if q.err == nil {
		q.err = call()
	}
}

func (q *queue) wait() error {
	q.do(q.stream.Synchronize)
	return q.err
}

// upload copies the first bytes of the pinned memory.
func (q *queue) upload(to cu.DevicePtr, size int) {
	q.do(func() error {
		return cu.MemcpyHtoDAsync(to, unsafe.Pointer(&q.pinned[:size][0]), int64(size), q.stream)
	})
}

// download copies to a part of the pinned memory.
func (q *queue) download(pinned []byte, from cu.DevicePtr) {
	q.do(func() error {
		return cu.MemcpyDtoHAsync(unsafe.Pointer(&pinned[0]), from, int64(len(pinned)), q.stream)
	})
}

func (q *queue) fill(start cu.DevicePtr, value byte, size int) {
	q.do(func() error { return cu.MemsetD8Async(start, value, int64(size), q.stream) })
}

// send copies any memory to the device, and waits.
func (q *queue) send(to cu.DevicePtr, data []byte) error {
	for len(data) > 0 && q.err == nil {
		n := copy(q.pinned, data)
		q.upload(to, n)
		_ = q.wait() // which sets q.err
		to, data = to+cu.DevicePtr(n), data[n:]
	}
	return q.err
}

// fetch copies from the device to any memory, and waits.
func (q *queue) fetch(data []byte, from cu.DevicePtr) error {
	for len(data) > 0 && q.err == nil {
		part := q.pinned[:min(len(data), len(q.pinned))]
		q.download(part, from)
		_ = q.wait() // which sets q.err
		from, data = from+cu.DevicePtr(len(part)), data[copy(data, part):]
	}
	return q.err
}

// A shape is the blocks of a launch, in two dimensions, and the threads of each.
type shape struct{ x, y, threads int }

func (q *queue) launch(kernel cu.Function, s shape, args ...cu.DevicePtr) {
	slots := make([]unsafe.Pointer, len(args))
	for i := range args {
		slots[i] = unsafe.Pointer(&args[i])
	}
	q.do(func() error { return kernel.Launch(s.x, s.y, 1, s.threads, 1, 1, 0, q.stream, slots) })
}
