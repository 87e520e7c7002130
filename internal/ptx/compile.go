package ptx

import (
	"regexp"
	"slices"
	"strings"
)

// A flow is where lanes go after an instruction.
type flow int

const (
	onward   flow = iota
	together      // onward, once all its members have come
	branch
	blockBarrier
	exit
)

// An action is what an instruction does in some lanes of a warp.
type action func(w *warp, lanes uint32)

type instruction struct {
	statement
	guarded, negated bool
	guard            int // a register
	flow             flow
	target           int // of a branch
	members          int // the register that names the lanes that go together
	do               action
}

// A kind is a type of PTX, such as s32.
type kind struct {
	class byte // b, s, u, f, or p for a predicate
	bits  int
}

// extend returns the integer that a word stands for.
func (k kind) extend(word uint64) uint64 {
	unused := uint(64-k.bits) % 64
	if k.class == 's' {
		return uint64(int64(word<<unused) >> unused)
	}
	return word << unused >> unused
}

// An operation is an instruction's name taken apart, and its operands.
type operation struct {
	name      string
	modifiers []string
	kinds     []kind
	operands  []string
}

func (o operation) has(modifier string) bool { return slices.Contains(o.modifiers, modifier) }

var (
	parts    = regexp.MustCompile(`(?s)^(?:@(!?)(\S+)\s+)?([^\s;]+)\s*(.*);$`)
	operand  = regexp.MustCompile(`\{[^}]*\}|[^,\s][^,]*`)
	kindName = regexp.MustCompile(`^[bsuf](8|16|32|64)$`)
)

func (k *Kernel) compile(s statement, labels map[string]int) instruction {
	in := instruction{statement: s}
	in.text = strings.Join(strings.Fields(s.text), " ")
	if match := parts.FindStringSubmatch(s.text); match != nil {
		in.guarded, in.negated, in.guard = match[2] != "", match[1] != "", k.register(match[2])
		k.define(&in, parseOperation(match[3], match[4]), labels)
	}
	if in.do == nil && in.flow <= together {
		in.do = func(*warp, uint32) { fail("the fake GPU does not have this instruction") }
	}
	return in
}

func parseOperation(name, operands string) operation {
	words := strings.Split(name, ".")
	o := operation{name: words[0], modifiers: words[1:]}
	for _, word := range o.modifiers {
		if kindName.MatchString(word) {
			o.kinds = append(o.kinds, kind{word[0], number(word[1:])})
		} else if word == "pred" {
			o.kinds = append(o.kinds, kind{'p', 1})
		}
	}
	for _, text := range operand.FindAllString(operands, -1) {
		o.operands = append(o.operands, strings.TrimSpace(text))
	}
	return o
}

// define leaves an instruction that it does not know without an action.
func (k *Kernel) define(in *instruction, o operation, labels map[string]int) {
	switch o.name {
	case "bra":
		in.flow, in.target = branch, labels[o.operands[0]]
	case "ret", "exit":
		in.flow = exit
	case "bar", "barrier":
		if o.has("warp") {
			in.flow, in.members = together, k.register(o.operands[0])
			in.do = func(w *warp, _ uint32) { w.synced = w.memory.tick() }
		} else if o.has("sync") && len(o.operands) == 1 {
			in.flow = blockBarrier
		}
	case "shfl":
		in.flow, in.members, in.do = together, k.register(o.operands[4]), k.shuffle(o)
	case "vote":
		in.flow, in.members, in.do = together, k.register(o.operands[2]), k.vote(o)
	case "mma":
		in.flow, in.members, in.do = together, k.register("-1"), k.multiplyMatrices(o)
	case "ld", "st":
		in.do = k.move(o)
	case "atom", "red":
		in.do = k.atomic(o)
	default:
		if len(o.kinds) > 0 && len(o.operands) > 1 {
			in.do = k.calculate(o)
		}
	}
}

// vector returns the registers of an operand such as {a, b}, or of a plain one.
func (k *Kernel) vector(operand string) (registers []int) {
	for name := range strings.SplitSeq(strings.Trim(operand, "{}"), ",") {
		registers = append(registers, k.register(strings.TrimSpace(name)))
	}
	return registers
}

// calculate returns the action of an instruction in which each lane works on its own registers.
func (k *Kernel) calculate(o operation) action {
	if o.name == "mov" && strings.Contains(o.operands[0]+o.operands[1], "{") {
		return k.repack(o)
	}
	do := formulaOf(o)
	if do == nil || strings.Contains(o.operands[0], "|") {
		return nil
	}
	var at [5]int
	for i, operand := range o.operands {
		at[i] = k.register(operand)
	}
	return func(w *warp, lanes uint32) {
		r := w.registers
		out, a, b, c, d := &r[at[0]], &r[at[1]], &r[at[2]], &r[at[3]], &r[at[4]]
		for lane := range lanesOf(lanes) {
			out[lane] = do(a[lane], b[lane], c[lane], d[lane])
		}
	}
}

// repack joins registers into one, or takes one apart.
func (k *Kernel) repack(o operation) action {
	to, from, bits := k.vector(o.operands[0]), k.vector(o.operands[1]), o.kinds[0].bits
	piece := kind{'b', bits / len(from)}
	return func(w *warp, lanes uint32) {
		for lane := range lanesOf(lanes) {
			var whole uint64
			for i, r := range from {
				whole |= piece.extend(w.registers[r][lane]) << (i * piece.bits)
			}
			for i, r := range to {
				w.registers[r][lane] = whole >> (i * bits / len(to))
			}
		}
	}
}
