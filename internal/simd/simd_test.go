package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/internal/text"
)

func eachKernel(t *testing.T, test func(t *testing.T, k kernels, rng *rand.Rand)) {
	t.Helper()
	for _, k := range available {
		t.Run(k.name, func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

func randomText(rng *rand.Rand, alphabet string, n int) []byte {
	b := make([]byte, n+text.Padding) // the padding is filled too: it must not be mistaken for content
	for i := range b {
		b[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return b[:n]
}

func TestIndex(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		for n := range 9000 {
			newline := "\n\r"[n%2]
			buf := randomText(rng, []string{"abcdefg;\n\"\xff", ";", "\n", "a;\r\n\"", strings.Repeat("a;", 40) + "\"\n", "a;\n"}[n/2%6], n/30)
			wantSeparators, wantStops := make([]uint32, cap(buf)), make([]uint32, cap(buf))
			wantA, wantB := indexQuoted(buf, ';', newline, wantSeparators, wantStops)
			separators, stops := make([]uint32, cap(buf)), make([]uint32, cap(buf))
			a, b, quoted := k.index(buf, ';', newline, separators, stops)
			if !slices.Equal(separators[:a], wantSeparators[:wantA]) || !slices.Equal(stops[:b], wantStops[:wantB]) || quoted != slices.Contains(buf, '"') {
				t.Fatalf("index(%q) = %v, %v", buf, separators[:a], stops[:b])
			}
		}
		buf, separators, stops := append(make([]byte, 0, 100), "a;\"b;c\"\r\n\"d\"e;\"f\n"...), make([]uint32, 100), make([]uint32, 100)
		if a, b, _ := k.index(buf, ';', '\n', separators, stops); !slices.Equal(separators[:a], []uint32{1, 8, 13, 16}) || !slices.Equal(stops[:b], []uint32{8, 12, 15, 16}) {
			t.Errorf("index(%q) = %v, %v", buf, separators[:a], stops[:b])
		}
	})
}

func TestDecimals(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		cells := text.Cells{Buf: randomText(rng, "01234567890123456789012345678901234567890123456789..,--/:x", 1<<16)}
		for range 100_000 {
			lo := rng.Uint32N(1<<16 - 20)
			cells.Spans = append(cells.Spans, text.Span{Lo: lo, Hi: lo + rng.Uint32N(20)})
		}
		got := make([]float64, len(cells.Spans))
		k.decimals(cells, got)
		for i := range got {
			cell := strings.ReplaceAll(string(cells.At(i)), ",", ".")
			want, err := strconv.ParseFloat(cell, 64)
			if err != nil || len(strings.NewReplacer("-", "", ".", "").Replace(cell)) > maxDigits {
				want = math.NaN()
			}
			if math.Float64bits(got[i]) != math.Float64bits(want) && (!math.IsNaN(want) || !math.IsNaN(got[i])) {
				t.Fatalf("decimals(%q) = %v, want %v", cells.At(i), got[i], want)
			}
		}
	})
}

func TestArcsGiveTheSameBitsAsArc(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		for n := 1; n < 400; n++ {
			lat, lon := []float64{rng.Float64()*180 - 90}, []float64{rng.Float64()*360 - 180}
			for i := range n {
				size := math.Pow10(-rng.IntN(8)) * float64(rng.IntN(3))
				lat = append(lat, max(-90, min(90, lat[i]+rng.NormFloat64()*size)))
				lon = append(lon, lon[i]+rng.NormFloat64()*size)
			}
			got := make([]int64, n)
			k.arcs(lat, lon, got)
			for i := range got {
				if want := Arc(lat[i], lon[i], lat[i+1], lon[i+1]); got[i] != want {
					t.Fatalf("step %d of %d is %d, want %d", i, n, got[i], want)
				}
			}
		}
	})
}

func randomFixes(rng *rand.Rand, n int, epoch int64) []Fix {
	degrees := func() float64 {
		if rng.IntN(20) == 0 {
			return math.NaN()
		}
		places := math.Pow10(rng.IntN(8))
		return math.Round((rng.Float64()*360-180)*places)/places + 0
	}
	fixes := make([]Fix, n)
	for i := range fixes {
		fixes[i] = Fix{epoch + rng.Int64N(1<<48) - 1<<47, rng.Uint32N(1 << TagBits), degrees(), degrees()}
	}
	return fixes
}

func TestPackLosesNothingOrSaysSo(t *testing.T) {
	same := make([]uint32, 1<<TagBits)
	for i := range same {
		same[i] = uint32(i)
	}
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		for n := 2; n < 2000; n++ {
			epoch := rng.Int64()>>4 - 1<<58
			fixes, packed, back := randomFixes(rng, 2+n%70, epoch), make([]Packed, 2+n%70), make([]Fix, 2+n%70)
			cut := uint32(1 + rng.IntN(len(fixes)-1))
			rest := uint32(len(fixes)) - cut
			ok := k.pack(packed, fixes, epoch)
			k.unpack(back, packed, []Move{{rest, cut}, {0, rest}}, epoch, same)
			if want := slices.Concat(fixes[cut:], fixes[:cut]); !ok || fmt.Sprint(back) != fmt.Sprint(want) {
				t.Fatalf("%v came back as %v (%v)", want, back, ok)
			}
			f := &fixes[rng.IntN(len(fixes))]
			odd := []float64{1e-8, math.Pi, math.Copysign(0, -1), math.Inf(1), 215, -214.7483648, 1e300, math.Nextafter(25, 26)}[n/5%8]
			[]func(){func() { f.Lat = odd }, func() { f.Lon = odd }, func() { f.Tag = 1 << TagBits }, func() { f.Time = epoch + 1<<47 }, func() { f.Time = epoch - 1<<47 - 1 }}[n%5]()
			if k.pack(packed, fixes, epoch) {
				t.Fatalf("%v was packed", *f)
			}
		}
	})
}

func TestBits(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernels, rng *rand.Rand) {
		data := make([]byte, 1000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		for n := range 5000 {
			width, got := uint(n%33), make([]uint32, rng.IntN(100))
			first := width * rng.UintN(20)
			largest, want := k.bits(got, data, first, width, 1), []uint32{0}
			for i := range got {
				var number uint32
				for b := range width {
					at := first + uint(i)*width + b
					number |= uint32(data[at/8]>>(at%8)&1) << b
				}
				if want = append(want, number); got[i] != number+1 {
					t.Fatalf("number %d of width %d is %d, want 1 + %d", i, width, got[i], number)
				}
			}
			if largest != slices.Max(want) {
				t.Fatalf("the largest of %v is not %d", want, largest)
			}
		}
	})
}

func TestScans(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := range 5000 {
		x, times, lengths := make([]float64, 1+n%50), make([]int64, 2+n%50), make([]int64, 1+n%50)
		for i := range x {
			x[i], times[i+1] = rng.NormFloat64(), times[i]+rng.Int64N(1001)
			lengths[i] = 7 * (times[i+1] - times[i])
		}
		if least, greatest := Range(x); least != slices.Min(x) || greatest != slices.Max(x) {
			t.Fatalf("the range of %v is not %v to %v", x, least, greatest)
		}
		odd := rng.IntN(len(x) + 1)
		if odd < len(x) {
			if x[odd] = math.NaN(); n%2 == 0 {
				lengths[odd]++
			} else {
				times[odd+1] = times[odd] + 1001
			}
		}
		if nan, usual := FirstNaN(x), UsualSteps(times, lengths, 7, 1000); nan != odd || usual != odd {
			t.Fatalf("the first odd one is at %d, not %d or %d", odd, nan, usual)
		}
	}
}

// A shortcut must stop within the four items that hold the first unusual one.
func TestShortcuts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 3000 {
		const n = 40
		fixes, odd := make([]Fix, 1+n), rng.IntN(n+1)
		c := Columns{make([]int32, n), make([]int64, n), make([]float64, n), make([]float64, n), make([]uint32, n)}
		for i := range fixes {
			fixes[i] = Fix{int64(i), rng.Uint32(), rng.Float64()*180 - 90, rng.Float64()*360 - 180}
		}
		want := 0
		if accelerate {
			want = odd &^ 3
		}
		check := func(name string, took int, right func(i int) bool) {
			for i := range took {
				if !right(i) {
					t.Fatalf("%s: item %d is wrong", name, i)
				}
			}
			if took != want {
				t.Fatalf("%s took %d, with an odd one at %d in round %d", name, took, odd, round)
			}
		}

		spoilt := append(slices.Clone(fixes), Fix{})
		f := &spoilt[1+odd]
		[]func(){func() { f.Time-- }, func() { f.Lat = math.NaN() }, func() { f.Lon = math.NaN() }}[round%3]()
		check("Transpose", Transpose(spoilt[:1+n], 1, &c, 0), func(i int) bool {
			return fixes[c.Rows[i]] == Fix{c.Times[i], c.Tags[i], c.Lats[i], c.Lons[i]} && int(c.Rows[i]) == 1+i
		})

		times, lats, lons, out := make([]int64, 1+n), make([]float64, 1+n), make([]float64, 1+n), make([]Fix, n)
		for i, f := range fixes {
			times[i], lats[i], lons[i] = f.Time, f.Lat, f.Lon
		}
		[]func(){func() { times[odd] = -1 }, func() { lats[odd] = -90.1 }, func() { lons[odd] = 180.1 }, func() { lats[odd] = 0 }, func() { lons[odd] = math.NaN() }}[round%5]()
		check("Plausible", Plausible(times[:n], lats, lons, -1, out), func(i int) bool { return out[i] == Fix{times[i], 0, lats[i], lons[i]} })

		var cells text.Cells
		for i := range 1 + n {
			times[i] = rng.Int64N(86400)
			cell := time.Unix(times[i], 0).UTC().Format(time.RFC3339)
			if i == odd {
				cell = "1970-01-0" + []string{"2T00:00:00Z", "1T24:00:00Z", "1T00:60:00Z", "1T00:00:60Z", "1T00:0a:00Z", "1T00;00:00Z", "1T00:00:00z", "1T00:00:00Z "}[round%8]
			}
			cells.Spans = append(cells.Spans, text.Span{Lo: uint32(len(cells.Buf)), Hi: uint32(len(cells.Buf) + len(cell))})
			cells.Buf = slices.Grow(append(cells.Buf, cell...), text.Padding)
		}
		model := cells.Spans[(odd+1)%n]
		cells.Spans = cells.Spans[:n]
		check("Clocks", Clocks(cells, model, 11, 5, c.Times), func(i int) bool { return c.Times[i] == 5+times[i]*1e6 })
	}
}

func TestSuspectStepsLeaveOutOnlyUsualOnes(t *testing.T) {
	rng, limits := rand.New(rand.NewPCG(1, 3)), StepLimits{Speed: 90, Duration: 18, Surge: 2, Gain: 20, Slack: 50}
	var suspects []int32
	for size := range 200 {
		times, lengths := make([]int64, size), make([]int64, size)
		for i := 1; i < size; i++ {
			times[i], lengths[i] = times[i-1]+1+rng.Int64N(20), rng.Int64N(400)
		}
		suspects = SuspectSteps(times, lengths, limits, suspects)
		speed := func(i int) float64 { return float64(lengths[i]) / float64(times[i]-times[i-1]) }
		for i := 2; i < size-1; i++ {
			took := float64(times[i] - times[i-1])
			most := min(min(speed(i-1), speed(i+1))+min(limits.Surge*took, limits.Gain)+limits.Slack/took, limits.Speed)
			_, listed := slices.BinarySearch(suspects, int32(i))
			unusual, usual := speed(i) > most || took >= limits.Duration, speed(i) < 0.99*most && took < limits.Duration
			if unusual && !listed || usual && listed && accelerate && i < size-5 {
				t.Fatalf("step %d of %d, at %v against %v: listed is %v", i, size, speed(i), most, listed)
			}
		}
	}
}

func TestRing(t *testing.T) {
	ring := Ring{X: 1, Y: 2, Scale: 0.5, Inner: 1, Outer: 9}
	for odd := range 30 {
		for _, outside := range []float64{2, 4, math.NaN()} {
			x, y := slices.Repeat([]float64{1}, 30), slices.Repeat([]float64{6}, 30)
			x[odd], y[odd] = outside, 2
			if got := ring.Holds(x, y); got > odd || got < odd&^3 {
				t.Fatalf("got %d, with one outside at %d", got, odd)
			}
		}
	}
}

func TestNarrowNoticesAnyLoss(t *testing.T) {
	for n := range 40 {
		x, out := make([]float64, n), make([]float32, n)
		for i := range x {
			x[i] = float64(float32(math.Ldexp(float64(i)-7.3, 7*i-150)))
		}
		if !Narrow(out, x) || !slices.EqualFunc(out, x, func(a float32, b float64) bool { return float64(a) == b }) {
			t.Errorf("%v becomes %v", x, out)
		}
		for i, kept := range x {
			for _, x[i] = range []float64{0.1, 1e39, 1e-50} {
				if Narrow(out, x) {
					t.Errorf("%v passes as number %d of %d", x[i], i, n)
				}
			}
			x[i] = kept
		}
	}
}

func TestScansStopAtTheFirstThatIsUnlike(t *testing.T) {
	for n := 1; n < 30; n++ {
		for odd := 1; odd <= n; odd++ { // At n, there is none.
			times, numbers, codes := make([]int64, n+1), make([]int64, n+1), make([]uint32, n+1)
			for i := range times {
				times[i], numbers[i], codes[i] = int64(10*i), int64(i%3-1), 7
			}
			times[odd], numbers[odd], codes[odd] = times[odd]-1, int64(odd%2*4-2), 1<<31|7
			under, within, alike := HasStepUnder(times[:n], 10), Within(numbers[:n], -1, 1), Alike(codes[:n])
			if under != (odd < n) || within != odd || alike != odd {
				t.Errorf("number %d of %d gives %v, %d and %d", odd, n, under, within, alike)
			}
		}
	}
}
