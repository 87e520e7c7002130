package gpu

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/trackbeam/trackbeam/internal/driver"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A Queue is one Run's turn on the GPU, which does what is queued in order. It is for the goroutine that it was given to.
//
// Only Download waits. After an error a queue does nothing more, and Run returns that error, as do Download and Write.
type Queue struct {
	device    *device
	lane      *lane
	err       error
	held      map[*lease]bool
	temporary []Buffer
}

// A Value is what a column holds.
type Value interface {
	~bool | ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// ErrNoMemory is why Reserve refuses.
var ErrNoMemory = driver.ErrNoMemory

var errEnded = errors.New("gpu: a Queue was used after its Run")

// Alloc returns room for n values, which holds rubbish. It lasts until the Run ends.
func (q *Queue) Alloc[T Value](n int) Buffer {
	if n < 0 {
		q.fail(fmt.Errorf("gpu: there can be no buffer of %d values", n))
	}
	if q.err != nil {
		return Buffer{}
	}
	b, err := q.allocate(n*int(unsafe.Sizeof(*new(T))), false)
	q.fail(err)
	b.kind = reflect.TypeFor[T]().Kind()
	q.temporary = append(q.temporary, b)
	return b
}

// Upload returns a copy of values on the GPU, which lasts until the Run ends. The caller may change them at once.
func (q *Queue) Upload[T Value](values []T) Buffer {
	b := q.Alloc[T](len(values))
	q.Copy(b, values)
	return b
}

// Copy is Upload to the start of a buffer that is there already.
func (q *Queue) Copy[T Value](to Buffer, values []T) {
	q.expect[T](to)
	data := scratch.As[byte](values)
	for done := 0; done < len(data) && q.use(to, len(data)); {
		_ = q.Write(to.Slice(done, len(data)), func(staging []byte) int {
			n := copy(staging, data[done:])
			done += n
			return n
		})
	}
}

// Write is Copy for data that has yet to be put together, which saves copying it twice. Fill gets the memory from which
// the GPU copies, as large as the buffer or 16 MiB if that is less, and returns how many bytes it has put there.
func (q *Queue) Write(to Buffer, fill func(staging []byte) int) error {
	if !q.use(to, 0) {
		return q.err
	}
	staging, err := q.lane.stage(q.device.context, to.size)
	if !q.check(err) {
		return q.err
	}
	if n := fill(staging); n > 0 {
		q.check(q.device.context.Upload(q.lane.stream, to.Address(), staging[:n]))
	}
	return q.err
}

// Download waits for all that is queued, and fills values from the start of a buffer.
func (q *Queue) Download[T Value](values []T, from Buffer) error {
	q.expect[T](from)
	data, context := scratch.As[byte](values), q.device.context
	for done := 0; done < len(data) && q.use(from, len(data)); {
		staging, err := q.lane.stage(context, len(data)-done)
		if q.check(err) && q.check(context.Download(q.lane.stream, staging, from.Address()+uint64(done))) && q.check(q.lane.wait(context)) {
			done += copy(data[done:], staging)
		}
	}
	return q.err
}

// Clear fills a buffer with zeros.
func (q *Queue) Clear(b Buffer) {
	if q.use(b, 0) && b.size > 0 {
		q.check(q.device.context.Clear(q.lane.stream, b.Address(), b.size))
	}
}

// Reserve returns a buffer of so many bytes that outlasts the Run, until it is freed. It refuses with ErrNoMemory to
// take more than three quarters of what is free, and the queue then carries on, so the caller can ask for less.
func (q *Queue) Reserve(size int) (Buffer, error) {
	if size < 0 {
		q.fail(fmt.Errorf("gpu: there can be no buffer of %d bytes", size))
	}
	if q.err != nil {
		return Buffer{}, q.err
	}
	b, err := q.allocate(size, true)
	if !errors.Is(err, ErrNoMemory) {
		q.fail(err)
	}
	return b, err
}

// Unshelve takes back the buffer that was shelved under a label, if it is still there. It is then as if from Reserve.
func (q *Queue) Unshelve(label any) (Buffer, bool) {
	l := q.device.memory.unshelve(label)
	if l == nil {
		return Buffer{}, false
	}
	return Buffer{lease: l, size: l.used}, true
}

// Processors returns the number of the GPU's multiprocessors, by which to size a grid whose threads loop.
func (q *Queue) Processors() int { return q.device.processors }

func (q *Queue) allocate(size int, polite bool) (Buffer, error) {
	l, err := q.device.memory.get(max(size, 1), polite)
	if err != nil {
		return Buffer{}, q.device.blame(err)
	}
	return Buffer{lease: l, size: size}, nil
}

// use reports whether the queue can go on with a buffer that must have at least so many bytes, and keeps that alive.
// A queue that has failed holds it too, so that it is known to be spoilt.
func (q *Queue) use(b Buffer, size int) bool {
	switch {
	case errors.Is(q.err, errEnded):
	case !q.held[b.lease] && !q.device.memory.hold(b.lease):
		q.fail(errors.New("gpu: a buffer has been freed, is of an earlier Run or of another GPU, or was never made"))
	default:
		if q.held == nil {
			q.held = map[*lease]bool{}
		}
		q.held[b.lease] = true
		if b.size < size {
			q.fail(fmt.Errorf("gpu: %d bytes are copied to or from a buffer of %d", size, b.size))
		}
	}
	return q.err == nil
}

// expect fails if a buffer was made for other values than T.
func (q *Queue) expect[T Value](b Buffer) {
	if kind := reflect.TypeFor[T]().Kind(); b.kind != reflect.Invalid && b.kind != kind {
		q.fail(fmt.Errorf("gpu: %s values are copied to or from a buffer of %s", kind, b.kind))
	}
}

// check notes the outcome of a call to the driver, and reports whether the queue can go on.
func (q *Queue) check(err error) bool {
	q.fail(q.device.blame(err))
	return q.err == nil
}

func (q *Queue) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

// finish waits for the GPU, and lets go of the Run's buffers. Succeeded is what the work itself says.
func (q *Queue) finish(succeeded bool) {
	if q.lane.stream != nil {
		q.check(q.lane.wait(q.device.context))
	}
	for _, b := range q.temporary {
		b.Free()
	}
	for l := range q.held {
		q.device.memory.release(l, q.err != nil || !succeeded)
	}
}
