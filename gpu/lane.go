package gpu

import (
	"sync"

	"github.com/trackbeam/trackbeam/internal/driver"
)

// mostLanes is how many calls a GPU serves at once.
const mostLanes = 4

// stagingBytes is the most that goes between host and GPU in one copy.
var stagingBytes = 16 << 20

// A lane is a stream and its pinned memory. The host fills one half of that while the GPU copies from the other.
type lane struct {
	stream driver.Stream
	pinned []byte
	copied [2]driver.Event // by half: the GPU has done with it

	half, used int // where the next copy is staged
}

// open makes whatever the lane lacks.
func (l *lane) open(c driver.Context) error {
	if l.stream == nil {
		stream, err := c.NewStream()
		if err != nil {
			return err
		}
		l.stream = stream
	}
	for half := range l.copied {
		if l.copied[half] == nil {
			event, err := c.NewEvent()
			if err != nil {
				return err
			}
			l.copied[half] = event
		}
	}
	var err error
	if l.pinned == nil {
		l.pinned, err = c.Pin(2 * stagingBytes)
	}
	return err
}

// close ignores errors, which only a lost device gives.
func (l *lane) close(c driver.Context) {
	if l.pinned != nil {
		_ = c.Unpin(l.pinned)
	}
	for _, event := range l.copied {
		if event != nil {
			_ = c.CloseEvent(event)
		}
	}
	if l.stream != nil {
		_ = c.CloseStream(l.stream)
	}
}

// stage returns pinned memory that no queued copy uses: as much as is wanted, or a whole half.
func (l *lane) stage(c driver.Context, wanted int) ([]byte, error) {
	const alignment = 256
	size := len(l.pinned) / 2
	wanted = min(wanted, size)
	if l.used+wanted > size {
		if err := c.Record(l.stream, l.copied[l.half]); err != nil {
			return nil, err
		}
		l.half, l.used = 1-l.half, 0
		if err := c.WaitForEvent(l.copied[l.half]); err != nil {
			return nil, err
		}
	}
	staged := l.pinned[l.half*size+l.used:][:wanted:wanted]
	l.used += (wanted + alignment - 1) / alignment * alignment
	return staged, nil
}

// wait waits for all that is queued, after which the pinned memory is free.
func (l *lane) wait(c driver.Context) error {
	l.used = 0
	return c.WaitForStream(l.stream)
}

// lanes hands out the lane that was used last, so that a lone caller pins the memory of only one.
type lanes struct {
	turns chan struct{}
	mu    sync.Mutex
	free  []*lane
}

func (ls *lanes) take() *lane {
	ls.turns <- struct{}{}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	last := len(ls.free) - 1
	if last < 0 {
		return new(lane)
	}
	l := ls.free[last]
	ls.free = ls.free[:last]
	return l
}

func (ls *lanes) give(l *lane) {
	ls.mu.Lock()
	ls.free = append(ls.free, l)
	ls.mu.Unlock()
	<-ls.turns
}

func (ls *lanes) close(c driver.Context) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.free {
		l.close(c)
	}
	ls.free = nil
}
