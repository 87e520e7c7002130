package gpu

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"sync"

	"github.com/trackbeam/trackbeam/internal/driver"
)

// A Module is kernels in PTX, such as the script gpu/cuda/ptx makes of a CUDA file. Keep it in a package variable: each
// GPU compiles a Module once, when one of its kernels is first launched, and keeps it.
type Module struct {
	ptx        string
	parameters func() map[string][]string // by kernel: the PTX types, such as u64
}

// NewModule returns the module with the given text.
func NewModule(ptx string) *Module {
	return &Module{ptx, sync.OnceValue(func() map[string][]string { return parametersOf(ptx) })}
}

func parametersOf(ptx string) map[string][]string {
	entry := regexp.MustCompile(`\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?`)
	parameter := regexp.MustCompile(`\.param\s+(?:\.align\s+\d+\s+)?\.(\w+)[^,\[]*(\[)?`)
	kernels := map[string][]string{}
	for _, kernel := range entry.FindAllStringSubmatch(ptx, -1) {
		types := []string{}
		for _, match := range parameter.FindAllStringSubmatch(kernel[2], -1) {
			if match[2] != "" {
				match[1] = "struct"
			}
			types = append(types, match[1])
		}
		kernels[kernel[1]] = types
	}
	return kernels
}

// A Kernel is a function of a module.
type Kernel struct {
	module *Module
	name   string
}

// Kernel returns the kernel that is declared extern "C" __global__ with the given name.
func (m *Module) Kernel(name string) Kernel { return Kernel{m, name} }

// A Grid is the threads of a launch: so many blocks of so many each.
type Grid struct{ Blocks, Threads int }

// ThreadEach returns a grid with at least a thread for each of n rows.
func ThreadEach(n int) Grid {
	const threads = 256
	return Grid{Blocks: (n + threads - 1) / threads, Threads: threads}
}

// Launch queues a kernel, unless the grid has no blocks. Its arguments are checked against its parameters: a Buffer for
// a pointer, an integer of 32 or 64 bits for one that holds it, and a float32 or float64 for one of the same size.
// PTX does not tell a pointer from an integer of 64 bits, nor what it points to, so those are the caller's to get right.
func (q *Queue) Launch(k Kernel, grid Grid, arguments ...any) {
	for _, argument := range arguments {
		if b, isBuffer := argument.(Buffer); isBuffer {
			q.use(b, 0)
		}
	}
	if q.err != nil {
		return
	}
	words, err := k.encode(arguments)
	if err != nil {
		q.fail(fmt.Errorf("gpu: kernel %s: %w", k.name, err))
	}
	if q.err != nil || grid.Blocks == 0 {
		return
	}
	compiled, err := q.device.modules.find(q.device.context, k)
	if err != nil {
		q.fail(deviceError{fmt.Errorf("%s does not load the module of kernel %s, whose PTX may be faulty or newer than the driver: %w", q.device.name, k.name, err)})
		return
	}
	err = driver.ErrBadLaunch
	if min(grid.Blocks, grid.Threads) > 0 && max(grid.Blocks, grid.Threads) <= math.MaxInt32 {
		err = q.device.context.Launch(q.lane.stream, compiled, grid.Blocks, grid.Threads, words)
	}
	if errors.Is(err, driver.ErrBadLaunch) {
		q.fail(fmt.Errorf("gpu: kernel %s in %d blocks of %d threads: %w", k.name, grid.Blocks, grid.Threads, err))
		return
	}
	q.check(err)
}

// encode returns a kernel's arguments as the driver takes them.
func (k Kernel) encode(arguments []any) ([]uint64, error) {
	if k.module == nil {
		return nil, errors.New("it is of no module")
	}
	types, found := k.module.parameters()[k.name]
	if !found {
		return nil, errors.New(`its module has none of that name; is it declared extern "C"?`)
	}
	if len(arguments) != len(types) {
		return nil, fmt.Errorf("it takes %d arguments, and was given %d", len(types), len(arguments))
	}
	words := make([]uint64, len(arguments))
	for i, argument := range arguments {
		var fits bool
		words[i], fits = wordOf(argument, types[i])
		if !fits {
			return nil, fmt.Errorf("argument %d, of type %T, does not fit its parameter, which is %s in PTX", i+1, argument, types[i])
		}
	}
	return words, nil
}

func wordOf(argument any, ptxType string) (word uint64, fits bool) {
	is64 := ptxType == "u64" || ptxType == "s64" || ptxType == "b64"
	is32 := ptxType == "u32" || ptxType == "s32" || ptxType == "b32"
	switch x := argument.(type) {
	case Buffer:
		return x.Address(), is64
	case int:
		return wordOf(int64(x), ptxType)
	case int32:
		return wordOf(int64(x), ptxType)
	case int64:
		return uint64(x), is64 || is32 && x == int64(int32(x))
	case uint:
		return wordOf(uint64(x), ptxType)
	case uint32:
		return wordOf(uint64(x), ptxType)
	case uint64:
		return x, is64 || is32 && x <= math.MaxUint32
	case float32:
		return uint64(math.Float32bits(x)), ptxType == "f32"
	case float64:
		return math.Float64bits(x), ptxType == "f64"
	}
	return 0, false
}

// modules are what one context has compiled. They go with it.
type modules struct {
	mu      sync.Mutex
	byText  map[string]driver.Module // so that a Module that is made again and again costs no memory on the GPU
	kernels map[Kernel]driver.Kernel
}

func (m *modules) find(c driver.Context, k Kernel) (driver.Kernel, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kernels == nil {
		m.byText, m.kernels = map[string]driver.Module{}, map[Kernel]driver.Kernel{}
	}
	if kernel, found := m.kernels[k]; found {
		return kernel, nil
	}
	if m.byText[k.module.ptx] == nil {
		module, err := c.Load(k.module.ptx)
		if err != nil {
			return nil, err
		}
		m.byText[k.module.ptx] = module
	}
	kernel, err := c.Kernel(m.byText[k.module.ptx], k.name)
	if err != nil {
		return nil, err
	}
	m.kernels[k] = kernel
	return kernel, nil
}
