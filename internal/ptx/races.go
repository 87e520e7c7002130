package ptx

// An access is what a thread does to memory.
type access int

const (
	read access = iota
	write
	update       // atomically
	constantRead // of what the kernel promises that no thread writes
)

func (a access) String() string {
	return [...]string{"reads", "writes", "updates", "reads as constant"}[a]
}

// A touch is when a byte was accessed, by the memory's clock, and by whom in the block that ran then.
type touch uint64

const whoBits = 12

// Beside a thread's number, these say who touched a byte.
const (
	lanesOfWarp = 1 << 10 // with the number of one of them
	anyWarps    = 1 << 11
	anyBlocks   = 1<<whoBits - 1
)

func (t touch) when() uint64 { return uint64(t >> whoBits) }
func (t touch) who() int     { return int(t % (1 << whoBits)) }

const pageBytes = 1 << 10

// A page holds, for each byte, the last touch of each kind that a later access must be ordered after.
type page [pageBytes][constantRead]touch

// watch fails if nothing orders an access after a conflicting one. Touches from before since do not count.
func (w *warp) watch(r *region, offset, size, lane int, how access, since uint64) {
	if r.history == nil {
		r.history = make([]*page, (r.size+pageBytes-1)/pageBytes)
	}
	if r.history[offset/pageBytes] == nil {
		r.history[offset/pageBytes] = new(page)
	}
	me, own := w.thread(lane), how
	if how == constantRead {
		me, own = anyBlocks, read
	}
	history := r.history[offset/pageBytes][offset%pageBytes:][:size]
	var before [constantRead]touch
	for i := range history {
		if i > 0 && history[i] == before { // Neighbours mostly have one history.
			history[i] = history[i-1]
			continue
		}
		before = history[i]
		for other, t := range before {
			if (access(other) != own || own == write) && t.when() >= since && !w.follows(t, me) {
				fail("thread %d %s byte %d of a buffer in a race with one that %s it", w.thread(lane), how, offset+i, access(other))
			}
		}
		history[i][own] = w.merge(before[own], me, since)
	}
}

// follows reports whether what a thread does now is sure to come after a touch of the same launch.
func (w *warp) follows(t touch, me int) bool {
	switch {
	case t.when() < w.begun || t.who() == anyBlocks || me == anyBlocks:
		return false
	case t.when() < w.barrier || t.who() == me:
		return true
	}
	return w.isOwn(t) && t.when() < w.synced
}

func (w *warp) isOwn(t touch) bool { return t.who()&^lanesOfWarp/warpSize == w.number }

// merge returns a touch that stands for an old one and for a thread's new one.
func (w *warp) merge(old touch, me int, since uint64) touch {
	who := anyWarps
	switch {
	case old.when() < since || w.follows(old, me):
		who = me
	case old.when() < w.begun || old.who() == anyBlocks || me == anyBlocks:
		who = anyBlocks
	case w.isOwn(old):
		who = lanesOfWarp | me
	}
	return touch(w.memory.clock<<whoBits | uint64(who))
}
