package fakegpu

import (
	"github.com/trackbeam/trackbeam/internal/driver"
	"github.com/trackbeam/trackbeam/internal/ptx"
)

// A stream is work that nobody has waited for yet.
type stream struct {
	waiting []func()
	done    int
}

func (s *stream) abandon() { s.waiting, s.done = nil, s.done+len(s.waiting) }

// An event stands for a stream's work up to some count.
type event struct {
	stream *stream
	count  int
}

func (c *context) NewStream() (driver.Stream, error) { return c.make(new(stream)) }

func (c *context) NewEvent() (driver.Event, error) { return c.make(new(event)) }

func (c *context) make(thing any) (any, error) {
	return thing, c.call(func() error {
		c.hold(thing, 1)
		return nil
	})
}

func (c *context) CloseStream(s driver.Stream) error { return c.drop(s) }

func (c *context) CloseEvent(e driver.Event) error { return c.drop(e) }

func (c *context) queue(on driver.Stream, work func()) error {
	return c.call(func() error {
		if c.held[on] == 0 {
			misuse("there is no such stream")
		}
		s := on.(*stream)
		s.waiting = append(s.waiting, work)
		return nil
	})
}

func (c *context) bytes(start driver.Address, size int) []byte {
	data, err := c.memory.Bytes(start, size)
	if err != nil {
		misuse("%v", err)
	}
	return data
}

func (c *context) Upload(s driver.Stream, to driver.Address, pinned []byte) error {
	return c.queue(s, func() {
		c.mustBePinned(pinned)
		c.counts.Uploaded += copy(c.bytes(to, len(pinned)), pinned)
	})
}

func (c *context) Download(s driver.Stream, pinned []byte, from driver.Address) error {
	return c.queue(s, func() {
		c.mustBePinned(pinned)
		copy(pinned, c.bytes(from, len(pinned)))
	})
}

func (c *context) Clear(s driver.Stream, start driver.Address, size int) error {
	return c.queue(s, func() { clear(c.bytes(start, size)) })
}

func (c *context) Launch(s driver.Stream, kernel driver.Kernel, blocks, threads int, arguments []uint64) error {
	if threads > kernel.(*ptx.Kernel).MostThreads() {
		return driver.ErrBadLaunch
	}
	return c.queue(s, func() {
		c.counts.Launches++
		c.lost = c.counts.Launches == setting("LOSE_AT", 0)
		if c.lost {
			return
		}
		if err := kernel.(*ptx.Kernel).Run(&c.memory, blocks, threads, arguments); err != nil {
			s.(*stream).abandon() // What follows would only fail in its wake.
			misuse("%v", err)
		}
	})
}

func (c *context) Record(on driver.Stream, e driver.Event) error {
	return c.call(func() error {
		s := on.(*stream)
		*e.(*event) = event{s, s.done + len(s.waiting)}
		return nil
	})
}

func (c *context) WaitForStream(on driver.Stream) error {
	return c.call(func() error {
		s := on.(*stream)
		return c.workUpTo(event{s, s.done + len(s.waiting)})
	})
}

func (c *context) WaitForEvent(e driver.Event) error {
	return c.call(func() error { return c.workUpTo(*e.(*event)) })
}

func (c *context) workUpTo(e event) error {
	s, idle := e.stream, setting("IDLE", 0) != 0
	if s == nil || s.done >= e.count {
		return nil
	}
	if !idle {
		defer c.log()
	}
	for s.done < e.count && !c.lost {
		work := s.waiting[0]
		s.waiting, s.done = s.waiting[1:], s.done+1
		if !idle {
			work()
		}
	}
	if c.lost {
		return errLost
	}
	return nil
}
