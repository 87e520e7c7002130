package cores

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func counting(n int, task func(i int, yield func(int)) error) func() Task[int] {
	next := 0
	return func() Task[int] {
		if next == n {
			return nil
		}
		i := next
		next++
		return func(yield func(int)) error { return task(i, yield) }
	}
}

func TestStreamsShareOneBudgetAndCanNest(t *testing.T) {
	var working, most atomic.Int64
	work := func(i int, yield func(int)) error {
		if now := working.Add(1); now > most.Load() {
			most.Store(now)
		}
		slices.Sort(make([]int, 2000))
		working.Add(-1)
		yield(i)
		yield(i)
		return t.Context().Err()
	}
	var bundles sync.WaitGroup
	for range 4 * Count() {
		bundles.Go(func() {
			sum := 0
			err := Stream(counting(20, work), func(outer int) {
				if err := Stream(counting(3, work), func(inner int) { sum += outer + inner }); err != nil {
					t.Error(err)
				}
			})
			if want := 2 * (6*190 + 20*6); err != nil || sum != want {
				t.Errorf("got %d, %v; want %d", sum, err, want)
			}
		})
	}
	if bundles.Wait(); most.Load() > int64(Count()) {
		t.Errorf("%d tasks ran at once on %d cores", most.Load(), Count())
	}
}

func TestFailuresComeBack(t *testing.T) {
	boom := errors.New("boom")
	if err := Each(100, func(i int) error { return map[int]error{7: boom, 8: errors.ErrUnsupported}[i] }); !errors.Is(err, boom) {
		t.Errorf("Each returned %v", err)
	}
	if err := Stream(counting(1000, func(int, func(int)) error { panic("bang") }), nil); err == nil || !strings.Contains(err.Error(), "bang") {
		t.Errorf("Stream returned %v", err)
	}
	var g Group
	for i := range 10 {
		g.Go(func() error { return map[int]error{3: boom}[i] })
	}
	if err := g.Wait(); !errors.Is(err, boom) {
		t.Errorf("Wait returned %v", err)
	}
}

func TestPanicInEmitFreesTheCores(t *testing.T) {
	for range 3 * Count() { // a leak would leave a later round waiting for ever
		func() {
			defer func() {
				if recover() == nil {
					t.Error("the panic was swallowed")
				}
			}()
			_ = Stream(counting(100, func(i int, yield func(int)) error {
				for range 10 * Count() {
					yield(i)
				}
				return nil
			}), func(int) { panic("downstream failed") })
		}()
	}
}
