package ptx

import (
	_ "embed"
	"errors"
	"math"
	"math/bits"
	"strings"
	"testing"
)

// run runs a kernel's body with the address of 512 bytes in %out and the thread's number in %t, and returns the bytes.
func run(body string, blocks, threads int) ([]byte, error) {
	var memory Memory
	kernels, err := Load(`.version 6.5
		.visible .entry test(.param .u64 out) {
		.shared .align 4 .b8 tile[256];
		ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %out; mad.lo.u32 %mine, %t, 4, tile;
		`+body+"\n}", &memory)
	if err != nil {
		return nil, err
	}
	out := memory.Alloc(512)
	data, err := memory.Bytes(out, 512)
	return data, errors.Join(err, kernels["test"].Run(&memory, blocks, threads, []uint64{out}))
}

func TestResults(t *testing.T) {
	for code, want := range map[string]uint64{
		"mul.hi.s64 %x, -3, 0x4000000000000000;":                                          math.MaxUint64,
		"mul.hi.u64 %x, -3, 0x4000000000000000;":                                          1<<62 - 1,
		"mul.wide.s32 %x, 0xffffffff, 5;":                                                 1<<64 - 5,
		"shr.s32 %y, 0x80000000, 40; cvt.u64.u32 %x, %y;":                                 math.MaxUint32,
		"rem.s64 %x, -7, 4;":                                                              1<<64 - 3,
		"bfi.b64 %x, 0xff, 0x1001, 4, 4;":                                                 0x10f1,
		"bfe.s64 %x, 0xf0, 4, 4;":                                                         math.MaxUint64,
		"mov.b64 {%a, %b}, 0x100000002; mov.b64 %x, {%b, %a};":                            0x200000001,
		"cvt.rzi.s64.f64 %x, 0dC3E0000000000001;":                                         1 << 63,
		"cvt.rzi.s64.f64 %x, 0dC006000000000000;":                                         1<<64 - 2,
		"min.f64 %x, 0d7FF8000000000000, 0d4000000000000000;":                             math.Float64bits(2),
		"setp.gtu.f32 %p, 0f7FC00000, 0f00000000; selp.b64 %x, 7, 8, %p;":                 7,
		"setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.b64 %x, 7, 8, %p;":                  8,
		"mov.u64 %x, 0; again: add.u64 %x, %x, 3; setp.lt.u64 %p, %x, 10; @%p bra again;": 12,
	} {
		data, err := run(code+" st.global.u64 [%out], %x;", 1, 1)
		if err != nil || load(data[:8]) != want {
			t.Errorf("%s gives %#x, want %#x (%v)", code, data[:8], want, err)
		}
	}
}

func TestFloat16RoundsToTheNearestAndTiesToEven(t *testing.T) {
	if fromHalf(0x3c00) != 1 || fromHalf(1) != 0x1p-24 || fromHalf(0xfbff) != -65504 || toHalf(65520) != halfInfinity {
		t.Fatal("the known values are wrong")
	}
	for half := range uint16(halfInfinity - 1) {
		x, middle := fromHalf(half), (fromHalf(half)+fromHalf(half+1))/2
		if toHalf(-x) != half|halfSign || toHalf(middle) != half+half%2 || toHalf(math.Nextafter(middle, 0)) != half {
			t.Fatalf("%#x is rounded wrongly", half)
		}
	}
}

func TestFaults(t *testing.T) {
	const (
		fill      = "st.shared.u32 [%mine], %t;"
		neighbour = "xor.b32 %at, %mine, 4; ld.shared.u32 %x, [%at];"
		otherWarp = "xor.b32 %at, %mine, 128; ld.shared.u32 %x, [%at];"
		syncWarp  = "bar.warp.sync -1;"
		sync      = "bar.sync 0;"
		first     = "setp.eq.u32 %p, %t, 0; @%p "
	)
	for _, c := range []struct {
		code   string
		blocks int
		want   string
	}{
		{fill + sync + otherWarp + sync + fill, 2, ""},
		{fill + syncWarp + neighbour + syncWarp + fill, 2, ""},
		{fill + neighbour, 1, "reads byte 4 of a buffer in a race with one that writes"},
		{fill + syncWarp + otherWarp, 1, "race"},
		{fill + sync + otherWarp + syncWarp + fill, 1, "race"},
		{"ld.shared.u32 %x, [tile];" + syncWarp + "setp.eq.u32 %p, %t, 63; @%p st.shared.u32 [tile], 1;", 1, "race with one that reads"},
		{"st.global.u32 [%own], 1;", 1, ""},
		{"st.global.u32 [%own], 1;" + sync, 2, "race"},
		{"red.global.add.u32 [%out], 1;", 2, ""},
		{"red.global.add.u32 [%out], 1;" + first + "ld.global.u8 %x, [%out+3];", 1, "race with one that updates"},
		{"ld.global.nc.u32 %x, [%own]; st.global.u32 [%own], 1;", 1, "race"},
		{"ld.global.u32 %x, [%own+260];", 1, "thread 63 reads 4 bytes at 512, which is out of bounds"},
		{"ld.global.u32 %x, [%own+-4];", 1, "out of bounds"},
		{"ld.shared.u32 %x, [%mine+4];", 1, "out of bounds"},
		{"ld.global.v2.u32 {%x, %y}, [%own];", 1, "misaligned"},
		{first + "bra wait; vote.sync.any.pred %q, %p, -1; wait: " + sync, 1, "wait for others"},
		{first + "ret; shfl.sync.idx.b32 %x|%q, %t, 0, 31, -1;", 1, "takes no part"},
		{"call.uni pow, (%t);", 1, "does not have this instruction"},
	} {
		_, err := run(c.code, c.blocks, 64)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %q", c.code, err, c.want)
		}
	}
}

//go:generate sh ../../gpu/cuda/ptx testdata/maths.cu
//go:embed testdata/maths.ptx
var mathsPTX string

func TestCUDAsFunctionsGiveWhatGosDo(t *testing.T) {
	const threads, results = 40, 10
	var memory Memory
	kernels, err := Load(mathsPTX, &memory)
	if err != nil || kernels["maths"].MostThreads() != 128 {
		t.Fatalf("got %v, %v", kernels, err)
	}
	out := memory.Alloc(8 * threads * results)
	data, err := memory.Bytes(out, 8*threads*results)
	if err := errors.Join(err, kernels["maths"].Run(&memory, 1, threads, []uint64{out})); err != nil {
		t.Fatal(err)
	}
	for thread := range uint32(threads) {
		x, word := float64(float32(thread+1)*0.37), thread*0x9e3779b9
		for i, want := range [results]float64{
			math.Exp(-x), math.Log1p(x), math.Round(x), math.Round(-1.5 * x), min(max(x-3, 0), 1), math.Atan2(x, -2), math.Exp(x), math.Sqrt(x),
			float64(bits.RotateLeft32(word, 5)), float64(bits.ReverseBytes32(word)),
		} {
			if got := math.Float64frombits(load(data[8*(int(thread)*results+i):][:8])); !(math.Abs(got-want) <= 3e-7*math.Abs(want)) {
				t.Errorf("function %d of %v gives %v, want %v", i, x, got, want)
			}
		}
	}
}
