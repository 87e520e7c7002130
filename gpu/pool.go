package gpu

import (
	"container/list"
	"errors"
	"slices"
	"sync"

	"github.com/trackbeam/trackbeam/internal/driver"
)

// An allocation is memory that the driver has given.
type allocation struct {
	start driver.Address
	size  int
}

// A lease is one use of an allocation. It ends when its owner and every queue that has used it have let go.
type lease struct {
	allocation
	pool *pool
	used int // bytes

	// The pool guards the rest.
	owned  bool
	queues int
	spoilt bool // A queue that used it has failed, so it may hold anything.
	label  any
}

// A pool keeps freed memory for the next batch, since allocating and freeing make the whole device wait.
type pool struct {
	context driver.Context

	mu     sync.Mutex
	leases map[*lease]bool
	spare  []allocation // the oldest first

	shelf     list.List // of *lease, the oldest first
	byLabel   map[any]*list.Element
	shelved   int // bytes
	shelfRoom int
}

// get returns size bytes, which is not 0. If polite, it takes no more than three quarters of what could be had.
func (p *pool) get(size int, polite bool) (*lease, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.bestFit(size); i >= 0 {
		spare := p.spare[i]
		p.spare = slices.Delete(p.spare, i, i+1)
		driver.Reused(spare.start, size)
		return p.lend(spare, size), nil
	}
	if polite {
		room, err := p.room()
		if err != nil {
			return nil, err
		}
		if size > room/4*3 {
			return nil, driver.ErrNoMemory
		}
	}
	start, err := p.context.Alloc(size)
	for errors.Is(err, driver.ErrNoMemory) && len(p.spare)+p.shelf.Len() > 0 {
		if len(p.spare) == 0 {
			p.trimShelf(max(p.shelved-size, 0))
		}
		p.trimSpare(0)
		start, err = p.context.Alloc(size)
	}
	if err != nil {
		return nil, err
	}
	return p.lend(allocation{start, size}, size), nil
}

// bestFit returns the place of the smallest spare allocation that is large enough and not twice too large, or -1.
func (p *pool) bestFit(size int) int {
	best, limit := -1, 2*size+1
	for i, spare := range p.spare {
		if spare.size >= size && spare.size < limit {
			best, limit = i, spare.size
		}
	}
	return best
}

// room returns how much memory could be had.
func (p *pool) room() (int, error) {
	free, err := p.context.FreeMemory()
	for _, spare := range p.spare {
		free += spare.size
	}
	return free + p.shelved, err
}

func (p *pool) lend(a allocation, used int) *lease {
	if p.leases == nil {
		p.leases = map[*lease]bool{}
	}
	l := &lease{allocation: a, pool: p, used: used, owned: true}
	p.leases[l] = true
	return l
}

// unshelve returns what has a label, or nil.
func (p *pool) unshelve(label any) *lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := p.byLabel[label]
	if place == nil {
		return nil
	}
	l := p.takeDown(place)
	return p.lend(l.allocation, l.used)
}

func (p *pool) takeDown(place *list.Element) *lease {
	l := p.shelf.Remove(place).(*lease)
	delete(p.byLabel, l.label)
	p.shelved -= l.size
	return l
}

// hold keeps a lease from ending until release is called. It fails if the lease is not this pool's, or has been freed.
func (p *pool) hold(l *lease) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.leases[l] || !l.owned {
		return false
	}
	l.queues++
	return true
}

func (p *pool) release(l *lease, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.queues--
	l.spoilt = l.spoilt || failed
	p.endIfUnused(l)
}

func (p *pool) disown(l *lease, label any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.owned {
		l.owned, l.label = false, label
		p.endIfUnused(l)
	}
}

func (p *pool) endIfUnused(l *lease) {
	const mostSpare = 8 * mostLanes
	if l.owned || l.queues > 0 || !p.leases[l] {
		return
	}
	delete(p.leases, l)
	if older := p.byLabel[l.label]; older != nil {
		p.spare = append(p.spare, p.takeDown(older).allocation)
	}
	if l.label == nil || l.spoilt {
		p.spare = append(p.spare, l.allocation)
	} else {
		if p.byLabel == nil {
			p.byLabel = map[any]*list.Element{}
		}
		p.byLabel[l.label] = p.shelf.PushBack(l)
		p.shelved += l.size
		p.trimShelf(p.shelfRoom)
	}
	p.trimSpare(mostSpare)
}

// trimShelf makes the oldest on the shelf spare, until it holds at most so many bytes.
func (p *pool) trimShelf(bytes int) {
	for p.shelved > bytes {
		p.spare = append(p.spare, p.takeDown(p.shelf.Front()).allocation)
	}
}

// trimSpare frees the oldest spare allocations, until at most so many are left.
func (p *pool) trimSpare(count int) {
	for ; len(p.spare) > count; p.spare = p.spare[1:] {
		// This fails only on a lost device, which the next call finds out.
		_ = p.context.Bind(func() error { return p.context.Free(p.spare[0].start) })
	}
}

// close frees everything, also what was never given back.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.leases {
		p.spare = append(p.spare, l.allocation)
	}
	clear(p.leases)
	p.trimShelf(0)
	p.trimSpare(0)
}
