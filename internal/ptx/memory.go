package ptx

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// The high bits of an address name its region, so that a stray one lands in no other.
const (
	regionBits   = 36
	sharedBits   = 24 // likewise for a block's shared variables
	sharedWindow = 1 << regionBits
	localWindow  = 2 << regionBits
)

// Memory is a GPU's. The zero value is empty.
type Memory struct {
	regions map[uint64]*region
	last    uint64 // the number of the newest
	clock   uint64
}

type region struct {
	size    int
	data    []byte
	history []*page
}

// bytes makes the data when it is first needed.
func (r *region) bytes() []byte {
	if r.data == nil {
		r.data = make([]byte, r.size)
		spoil(r.data)
	}
	return r.data
}

// spoil keeps a kernel from getting away with counting on zeros.
func spoil(data []byte) {
	for i := range data {
		data[i] = 0x5a
	}
}

// Alloc returns the address of so many bytes of rubbish.
func (m *Memory) Alloc(size int) uint64 {
	if m.regions == nil {
		m.regions, m.last = map[uint64]*region{}, localWindow>>regionBits
	}
	m.last++
	m.regions[m.last] = &region{size: size}
	return m.last << regionBits
}

// Renew makes what Alloc gave as if it had just given so many bytes.
func (m *Memory) Renew(start uint64, size int) { m.regions[start>>regionBits] = &region{size: size} }

// Free takes back what Alloc gave.
func (m *Memory) Free(start uint64) { delete(m.regions, start>>regionBits) }

// Bytes returns the memory from an address on.
func (m *Memory) Bytes(start uint64, size int) ([]byte, error) {
	r, offset := m.region(start), int(start%(1<<regionBits))
	if r == nil || offset+size > r.size {
		return nil, fmt.Errorf("%d bytes at %#x are not in a buffer", size, start)
	}
	return r.bytes()[offset:][:size], nil
}

func (m *Memory) region(address uint64) *region { return m.regions[address>>regionBits] }

func (m *Memory) tick() uint64 {
	m.clock++
	return m.clock
}

// A place is an operand in brackets.
type place struct {
	base   int // a register
	offset uint64
	window uint64 // for an address that is not generic
}

func (k *Kernel) place(o operation, operand string) place {
	base, offset, _ := strings.Cut(strings.Trim(operand, "[]"), "+")
	p := place{base: k.register(base), window: windowOf(o)}
	p.offset, _ = constant(offset)
	return p
}

func windowOf(o operation) uint64 {
	switch {
	case o.has("shared"):
		return sharedWindow
	case o.has("local"):
		return localWindow
	}
	return 0
}

func convertAddress(o operation) formula {
	shift := choose(o.has("to"), -windowOf(o), windowOf(o))
	return func(a, _, _, _ uint64) uint64 { return a + shift }
}

// reach checks a lane's access, and returns its bytes.
func (w *warp) reach(p place, lane, size int, how access) []byte {
	address := w.registers[p.base][lane] + p.offset
	if p.window != 0 {
		address = p.window + uint64(uint32(address))
	}
	var r *region
	offset, since := int(address%(1<<regionBits)), w.launched
	switch address - uint64(offset) {
	case localWindow:
		r = &region{size: len(w.local[lane]), data: w.local[lane]}
	case sharedWindow:
		if variable := offset>>sharedBits - 1; variable >= 0 && variable < len(w.shared) {
			r, offset, since = w.shared[variable], offset%(1<<sharedBits), w.begun
		}
	default:
		r = w.memory.region(address)
	}
	switch {
	case r == nil:
		fail("thread %d %s address %#x, which is out of bounds", w.thread(lane), how, address)
	case offset+size > r.size:
		fail("thread %d %s %d bytes at %d, which is out of bounds in a buffer of %d", w.thread(lane), how, size, offset, r.size)
	case offset%size != 0:
		fail("thread %d %s %d bytes at %d, which is misaligned", w.thread(lane), how, size, offset)
	case address>>regionBits != localWindow>>regionBits:
		w.watch(r, offset, size, lane, how, since)
	}
	return r.bytes()[offset:][:size]
}

func load(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

func store(data []byte, value uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], value)
	copy(data, word[:])
}

// move returns the action of a load or a store.
func (k *Kernel) move(o operation) action {
	storing, of := o.name == "st", o.kinds[0]
	if storing {
		slices.Reverse(o.operands[:2])
	}
	values, p, width := k.vector(o.operands[0]), k.place(o, o.operands[1]), of.bits/8
	how := choose(storing, write, choose(o.has("nc"), constantRead, read))
	switch {
	case o.has("param") && (storing || p.offset != 0):
		return nil
	case o.has("param"):
		return func(w *warp, lanes uint32) {
			for lane := range lanesOf(lanes) {
				w.registers[values[0]][lane] = of.extend(w.registers[p.base][lane])
			}
		}
	}
	return func(w *warp, lanes uint32) {
		var data []byte
		var address uint64
		for lane := range lanesOf(lanes) {
			// One check serves all lanes that read the same constants.
			if how != constantRead || data == nil || w.registers[p.base][lane] != address {
				data, address = w.reach(p, lane, width*len(values), how), w.registers[p.base][lane]
			}
			for i, r := range values {
				if storing {
					store(data[i*width:][:width], w.registers[r][lane])
				} else {
					w.registers[r][lane] = of.extend(load(data[i*width:][:width]))
				}
			}
		}
	}
}

func (k *Kernel) atomic(o operation) action {
	if o.name == "red" {
		o.operands = slices.Insert(o.operands, 0, "_")
	}
	of, name := o.kinds[0], o.modifiers[len(o.modifiers)-2]
	combine := formulaOf(operation{name: name, kinds: o.kinds})
	switch name {
	case "exch":
		combine = func(_, b, _, _ uint64) uint64 { return b }
	case "inc":
		combine = func(a, b, _, _ uint64) uint64 { return choose(of.less(a, b), a+1, 0) }
	case "dec":
		combine = func(a, b, _, _ uint64) uint64 { return choose(a == 0 || of.less(b, a), b, a-1) }
	case "cas":
		combine = func(a, b, c, _ uint64) uint64 { return choose(of.extend(a) == of.extend(b), c, a) }
	}
	if combine == nil {
		return nil
	}
	out, p := k.register(o.operands[0]), k.place(o, o.operands[1])
	b, c := k.register(o.operands[2]), k.register(o.operands[len(o.operands)-1])
	return func(w *warp, lanes uint32) {
		for lane := range lanesOf(lanes) {
			data := w.reach(p, lane, of.bits/8, update)
			old := load(data)
			store(data, combine(old, w.registers[b][lane], w.registers[c][lane], 0))
			w.registers[out][lane] = old
		}
	}
}
