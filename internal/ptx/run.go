package ptx

import (
	"math"
	"slices"
)

const warpSize = 32

// A register holds a value for each lane. Bits above the value's width are of no account.
type register = [warpSize]uint64

// A block is the threads that are running, and what they share.
type block struct {
	kernel  *Kernel
	memory  *Memory
	shared  []*region
	warps   []*warp
	index   int
	current *instruction

	// These are readings of the memory's clock.
	launched, begun, barrier uint64
}

// A warp runs its lanes together for as long as they take the same branches.
type warp struct {
	*block
	number    int
	registers []register
	local     [warpSize][]byte
	live      uint32
	paths     []path // in the order of their places
	synced    uint64 // the memory's clock at the last __syncwarp
}

// A path is the lanes that are at one place in the code.
type path struct {
	place   int
	lanes   uint32
	blocked bool
}

// Run runs a grid of blocks, one after another. An error is a *Fault.
func (k *Kernel) Run(memory *Memory, blocks, threads int, arguments []uint64) (err error) {
	b := &block{kernel: k, memory: memory, launched: memory.tick()}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case *Fault:
			caught.Kernel, caught.Block, caught.Line, caught.Instruction = k.name, b.index, b.current.line, b.current.text
			err = caught
		default:
			panic(caught)
		}
	}()
	for _, size := range k.shared {
		b.shared = append(b.shared, &region{size: size})
	}
	for first := 0; first < threads; first += warpSize {
		b.warps = append(b.warps, b.newWarp(blocks, threads, arguments))
	}
	for b.index = range blocks {
		b.run(threads)
	}
	return nil
}

func (b *block) newWarp(blocks, threads int, arguments []uint64) *warp {
	k := b.kernel
	w := &warp{block: b, number: len(b.warps), registers: make([]register, len(k.registers))}
	for index, word := range k.constants {
		w.registers[index] = register(slices.Repeat([]uint64{word}, warpSize))
	}
	for i, name := range k.parameters {
		w.set(name, func(int) int { return int(arguments[i]) })
	}
	sizes := map[string]int{"%ntid.x": threads, "%ntid.y": 1, "%ntid.z": 1, "%nctaid.x": blocks, "%nctaid.y": 1, "%nctaid.z": 1, "WARP_SZ": warpSize}
	for name, size := range sizes {
		w.set(name, func(int) int { return size })
	}
	w.set("%tid.x", w.thread)
	w.set("%laneid", func(lane int) int { return lane })
	for lane := range w.local {
		w.local[lane] = make([]byte, k.localBytes)
	}
	return w
}

func (w *warp) thread(lane int) int { return w.number*warpSize + lane }

// set fills a register, if the kernel uses it.
func (w *warp) set(name string, value func(lane int) int) {
	if index, used := w.kernel.registers[name]; used {
		for lane := range warpSize {
			w.registers[index][lane] = uint64(value(lane))
		}
	}
}

func (b *block) run(threads int) {
	b.begun = b.memory.tick()
	for _, r := range b.shared {
		spoil(r.bytes())
	}
	for _, w := range b.warps {
		w.set("%ctaid.x", func(int) int { return b.index })
		w.live = math.MaxUint32 >> max(w.thread(warpSize)-threads, 0)
		w.paths = append(w.paths[:0], path{lanes: w.live})
	}
	for running := true; running; {
		b.barrier, running = b.memory.tick(), false
		for _, w := range b.warps {
			w.run()
			running = running || w.live != 0
		}
	}
}

// run goes on until every lane has ended, or has passed into a barrier of the block.
func (w *warp) run() {
	for {
		// The earliest path goes first, which brings lanes back together where their branches meet.
		i := slices.IndexFunc(w.paths, func(p path) bool { return !p.blocked })
		if i < 0 {
			break
		}
		p, next := w.paths[i], math.MaxInt
		w.paths = slices.Delete(w.paths, i, i+1)
		if i < len(w.paths) {
			next = w.paths[i].place
		}
		w.follow(p, next)
	}
	for i := range w.paths {
		w.current = &w.kernel.instructions[w.paths[i].place]
		if w.current.flow != blockBarrier {
			fail("only lanes %#08x of warp %d come here, and they wait for others", w.paths[i].lanes, w.number)
		}
		w.paths[i] = path{place: w.paths[i].place + 1, lanes: w.paths[i].lanes}
	}
}

// follow runs a path until it branches, must wait or comes to the given place.
func (w *warp) follow(p path, until int) {
	for ; p.place < until; p.place++ {
		in := &w.kernel.instructions[p.place]
		w.current = in
		lanes := p.lanes
		if in.guarded {
			lanes = w.ballot(in.guard, lanes)
			if in.negated {
				lanes ^= p.lanes
			}
		}
		switch {
		case lanes == 0:
		case in.flow == onward:
			in.do(w, lanes)
		case in.flow == together && w.members(in, lanes)&w.live&^lanes == 0:
			in.do(w, lanes)
		default:
			w.join(path{place: p.place + 1, lanes: p.lanes &^ lanes})
			w.divert(in, p.place, lanes)
			return
		}
	}
	w.join(p)
}

func (w *warp) divert(in *instruction, place int, lanes uint32) {
	switch in.flow {
	case branch:
		w.join(path{place: in.target, lanes: lanes})
	case exit:
		w.live &^= lanes
		for i := range w.paths { // They may have been waiting for these lanes.
			w.paths[i].blocked = false
		}
	default:
		w.join(path{place: place, lanes: lanes, blocked: true})
	}
}

// join adds a path. Where there is one already, the two go on as one, and try again if they were blocked.
func (w *warp) join(p path) {
	i, found := slices.BinarySearchFunc(w.paths, p.place, func(other path, place int) int { return other.place - place })
	switch {
	case p.lanes == 0:
	case found:
		w.paths[i] = path{place: p.place, lanes: p.lanes | w.paths[i].lanes}
	default:
		w.paths = slices.Insert(w.paths, i, p)
	}
}

// members returns the lanes that must run an instruction together.
func (w *warp) members(in *instruction, lanes uint32) (members uint32) {
	for lane := range lanesOf(lanes) {
		members |= uint32(w.registers[in.members][lane])
	}
	return members
}

// ballot returns those of some lanes in which a predicate holds.
func (w *warp) ballot(predicate int, lanes uint32) (holds uint32) {
	for lane, word := range &w.registers[predicate] {
		holds |= uint32(word&1) << lane
	}
	return holds & lanes
}
