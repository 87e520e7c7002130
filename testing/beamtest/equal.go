package beamtest

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/google/go-cmp/cmp"

	"github.com/trackbeam/trackbeam/internal/codec"
)

// Equal fails the test unless col holds the wanted elements, in any order. A NaN equals nothing, not even a NaN.
func Equal[T any](p *Pipeline, col beam.PCollection, want ...T) {
	p.Helper()
	Near(p, col, 0, want...)
}

// Near is Equal with a tolerance for every float in an element: absolute up to a size of 1, and relative above.
// Unlike passert.EqualsFloat, it fails on NaN.
func Near[T any](p *Pipeline, col beam.PCollection, tolerance float64, want ...T) {
	p.Helper()
	Check(p, col, func(got []T) {
		p.Helper()
		if diff := Diff(got, want, tolerance); diff != "" {
			p.Error(diff)
		}
	})
}

// Diff compares two slices as Near does, and returns "" if they match.
func Diff[T any](got, want []T, tolerance float64) string {
	near := func(a, b float64) bool {
		return a == b || !math.IsInf(a-b, 0) && math.Abs(a-b) <= tolerance*max(1, math.Abs(a), math.Abs(b))
	}
	options := cmp.Options{
		cmp.FilterPath(isFloat, cmp.Comparer(func(a, b any) bool { return near(reflect.ValueOf(a).Float(), reflect.ValueOf(b).Float()) })),
		cmp.FilterValues(bothEmpty, cmp.Ignore()), // a coder may turn an empty slice into nil
		cmp.Exporter(func(reflect.Type) bool { return true }),
	}
	m := matcher[T]{
		got: slices.SortedFunc(slices.Values(got), codec.Compare), want: slices.SortedFunc(slices.Values(want), codec.Compare),
		equal: func(a, b T) bool { return cmp.Equal(a, b, options) },
	}
	return m.diff()
}

func isFloat(path cmp.Path) bool {
	t := path.Last().Type()
	return t != nil && (t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64)
}

func bothEmpty(a, b any) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	return x.Kind() == y.Kind() && (x.Kind() == reflect.Slice || x.Kind() == reflect.Map) && x.Len()+y.Len() == 0
}

// A matcher pairs elements off. Both sides are sorted, so a partner is nearly always at the same place.
type matcher[T any] struct {
	got, want []T
	equal     func(a, b T) bool
	partner   map[int]int // of each wanted element that has one
}

// pair finds got[i] a partner, taking one from another element if that one can find a new one.
func (m *matcher[T]) pair(i int, tried map[int]bool) bool {
	for distance := range 2 * max(len(m.got), len(m.want)) {
		j := i + (distance+1)/2*(1-2*(distance%2))
		if j < 0 || j >= len(m.want) || tried[j] || !m.equal(m.got[i], m.want[j]) {
			continue
		}
		tried[j] = true
		if rival, taken := m.partner[j]; !taken || m.pair(rival, tried) {
			m.partner[j] = i
			return true
		}
	}
	return false
}

func (m *matcher[T]) diff() string {
	const most = 5
	m.partner = map[int]int{}
	var lines []string
	searched := 0
	for ; searched < len(m.got) && len(lines) < most; searched++ {
		if !m.pair(searched, map[int]bool{}) {
			lines = append(lines, "unexpected: "+show(m.got[searched]))
		}
	}
	for j := 0; j < len(m.want) && len(lines) < 2*most; j++ {
		if _, paired := m.partner[j]; !paired {
			lines = append(lines, "not found:  "+show(m.want[j]))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("got %d elements, want %d; the first differences:\n%s", len(m.got), len(m.want), strings.Join(lines, "\n"))
}

func show(v any) string {
	if text, err := json.Marshal(v); err == nil && string(text) != "{}" { // follows pointers, which fmt does not
		return string(text)
	}
	return fmt.Sprintf("%+v", v)
}
