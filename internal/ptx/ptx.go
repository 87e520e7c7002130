// Package ptx runs PTX kernels on the CPU, for tests, and stops at what a GPU would forgive or garble: an access that
// leaves its buffer or is misaligned, a race between threads, or a barrier that only some lanes reach.
//
// It knows the usual instructions for arithmetic, memory and warps. It has no calls, so no printf, pow or recursion. An
// instruction that it lacks is an error once a thread comes to it.
package ptx

import (
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Kernel is an entry of a module.
type Kernel struct {
	name         string
	parameters   []string
	instructions []instruction
	registers    map[string]int // Constants and special registers get one too.
	constants    map[int]uint64 // by register
	symbols      map[string]uint64
	shared       []int // the size of each variable
	localBytes   int
	mostThreads  int
}

// Parameters returns how many arguments the kernel takes.
func (k *Kernel) Parameters() int { return len(k.parameters) }

// MostThreads returns how large a block may be.
func (k *Kernel) MostThreads() int { return k.mostThreads }

// A statement is a line of source without its comment.
type statement struct {
	line int
	text string
}

var (
	comment   = regexp.MustCompile(`//.*`)
	token     = regexp.MustCompile(`(?s)\.(?:entry|func)\b[^{;]*[{;]|\.(?:version|target|address_size|loc|file)\b[^\n]*|[\w$]+:\s|[{}]|[^\s;][^;]*;`)
	entry     = regexp.MustCompile(`\.entry\s+([\w$]+)`)
	parameter = regexp.MustCompile(`\.param\s+\.\w+\s+([\w$]+)`)
	variable  = regexp.MustCompile(`(?s)^\.(shared|local|global|const)\s+(?:\.align\s+\d+\s+)?\.[a-z](\d+)\s+([\w$]+)(?:\[(\d+)\])?\s*(?:=\s*\{?([^}]*)\}?)?;`)
	bounds    = regexp.MustCompile(`\.maxntid\s+(\d+)`)
	linkage   = regexp.MustCompile(`\.(?:visible|weak)\s`)
)

// Load reads a module, puts its tables into memory, and returns its kernels by name.
func Load(text string, memory *Memory) (map[string]*Kernel, error) {
	if !strings.Contains(text, ".version") {
		return nil, errors.New("the module is not PTX")
	}
	text = linkage.ReplaceAllString(comment.ReplaceAllString(text, ""), "")
	kernels := map[string]*Kernel{}
	var outside, inside []statement
	depth, line, done := 0, 1, 0
	for _, span := range token.FindAllStringIndex(text, -1) {
		line += strings.Count(text[done:span[0]], "\n")
		done = span[0]
		s := statement{line, strings.TrimSpace(text[span[0]:span[1]])}
		switch {
		case strings.HasSuffix(s.text, "{"):
			depth++
			inside = append(inside, s)
		case s.text == "}" && depth == 1:
			depth--
			if name := entry.FindStringSubmatch(inside[0].text); name != nil {
				kernels[name[1]] = newKernel(name[1], inside[0].text, slices.Concat(outside, inside[1:]), memory)
			}
			inside = nil
		case s.text == "}":
			depth--
		case depth > 0:
			inside = append(inside, s)
		default:
			outside = append(outside, s)
		}
	}
	if depth != 0 {
		return nil, errors.New("the module's braces do not match")
	}
	return kernels, nil
}

func newKernel(name, header string, body []statement, memory *Memory) *Kernel {
	k := &Kernel{name: name, registers: map[string]int{}, constants: map[int]uint64{}, symbols: map[string]uint64{}}
	for _, match := range parameter.FindAllStringSubmatch(header, -1) {
		k.parameters = append(k.parameters, match[1])
	}
	k.mostThreads = 1024
	if bound := bounds.FindStringSubmatch(header); bound != nil {
		k.mostThreads = number(bound[1])
	}
	labels := map[string]int{}
	var code []statement
	for _, s := range body {
		if declared := variable.FindStringSubmatch(s.text); declared != nil {
			k.declare(declared[1], declared[3], number(declared[2])/8, max(number(declared[4]), 1), declared[5], memory)
		} else if label, isLabel := strings.CutSuffix(s.text, ":"); isLabel {
			labels[label] = len(code)
		} else if s.text[0] != '.' && s.text != "{" {
			code = append(code, s)
		}
	}
	for _, s := range append(code, statement{text: "ret;"}) {
		k.instructions = append(k.instructions, k.compile(s, labels))
	}
	return k
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // The patterns let through only digits, or nothing, which counts as 0.
	return n
}

func (k *Kernel) declare(space, name string, width, count int, values string, memory *Memory) {
	switch space {
	case "shared":
		k.shared = append(k.shared, width*count)
		k.symbols[name] = uint64(len(k.shared)) << sharedBits
	case "local":
		const alignment = 16
		k.symbols[name] = uint64(k.localBytes)
		k.localBytes += (width*count + alignment - 1) / alignment * alignment
	default:
		k.symbols[name] = memory.Alloc(width * count)
		data := memory.region(k.symbols[name]).bytes()
		clear(data)
		for i, value := range strings.Split(values, ",") {
			word, _ := constant(strings.TrimSpace(value))
			store(data[i*width:][:width], word)
		}
	}
}

// constant reads an integer, or the bits of a float.
func constant(text string) (word uint64, ok bool) {
	if len(text) > 2 && text[0] == '0' && strings.ContainsRune("fFdD", rune(text[1])) {
		text = "0x" + text[2:]
	}
	digits, negative := strings.CutPrefix(strings.TrimSuffix(text, "U"), "-")
	word, err := strconv.ParseUint(digits, 0, 64)
	if negative {
		word = -word
	}
	return word, err == nil
}

// register returns the register that holds an operand.
func (k *Kernel) register(operand string) int {
	index, known := k.registers[operand]
	if known {
		return index
	}
	index = len(k.registers)
	k.registers[operand] = index
	if word, isConstant := constant(operand); isConstant {
		k.constants[index] = word
	} else if address, isSymbol := k.symbols[operand]; isSymbol {
		k.constants[index] = address
	}
	return index
}

// A Fault is something that a kernel must not do.
type Fault struct {
	Kernel, Instruction, What string
	Line, Block               int
}

func (f *Fault) Error() string {
	return fmt.Sprintf("kernel %s, block %d, at line %d of the PTX (%s): %s", f.Kernel, f.Block, f.Line, f.Instruction, f.What)
}

// fail ends the launch. Run recovers it.
func fail(format string, arguments ...any) { panic(&Fault{What: fmt.Sprintf(format, arguments...)}) }

// lanesOf iterates over the bits of a mask.
func lanesOf(mask uint32) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for mask != 0 && yield(bits.TrailingZeros32(mask)%warpSize) {
			mask &= mask - 1
		}
	}
}
