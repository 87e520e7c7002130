//go:build cuda

package cuda

import (
	"errors"
	"slices"
	"sync"

	"gorgonia.org/cu"
)

// A buffer is memory on the device. The zero value is none.
type buffer struct {
	start cu.DevicePtr
	size  int
}

// A pool keeps freed buffers for the next batch, since allocating and freeing make the whole device wait.
// Its methods need the device's context.
type pool struct {
	mu    sync.Mutex
	spare []buffer // the oldest first
}

func (p *pool) get(size int) (buffer, error) {
	p.mu.Lock()
	if i := slices.IndexFunc(p.spare, func(b buffer) bool { return b.size >= size && b.size/2 <= size }); i >= 0 {
		defer p.mu.Unlock()
		b := p.spare[i]
		p.spare = slices.Delete(p.spare, i, i+1)
		return b, nil
	}
	p.mu.Unlock()
	start, err := cu.MemAlloc(int64(size))
	if errors.Is(err, cu.OutOfMemory) {
		p.trim()
		start, err = cu.MemAlloc(int64(size))
	}
	if err != nil {
		return buffer{}, err
	}
	return buffer{start, size}, nil
}

// put takes a buffer on which no work is under way, and clears the caller's.
func (p *pool) put(b *buffer) {
	const most = 4 * lanes
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.size > 0 {
		p.spare, *b = append(p.spare, *b), buffer{}
	}
	p.keep(most)
}

func (p *pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keep(0)
}

func (p *pool) keep(n int) {
	for ; len(p.spare) > n; p.spare = p.spare[1:] {
		_ = cu.MemFree(p.spare[0].start) // fails only on a lost device, which the next call finds out
	}
}

// free returns how much memory could be had.
func (p *pool) free() (int, error) {
	free, _, err := cu.MemInfo()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.spare {
		free += int64(b.size)
	}
	return int(free), err
}

// A layout places arrays one after another in a buffer.
type layout int

func (l *layout) add(size int) (offset cu.DevicePtr) {
	const alignment = 256
	offset = cu.DevicePtr(*l)
	*l += layout((size + alignment - 1) &^ (alignment - 1))
	return offset
}
