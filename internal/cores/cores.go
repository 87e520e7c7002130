// Package cores shares the machine's cores among the DoFns of a process.
//
// The direct runner calls every DoFn from one goroutine, while a Dataflow worker runs many bundles at once.
// Drawing on one budget keeps the first busy without oversubscribing the second.
package cores

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// budget holds one token for each goroutine that this package has at work.
var budget = make(chan struct{}, runtime.GOMAXPROCS(0))

// Count returns the number of cores in the budget.
func Count() int { return cap(budget) }

func tryAcquire() bool {
	select {
	case budget <- struct{}{}:
		return true
	default:
		return false
	}
}

func release() { <-budget }

// Each calls do for 0 to n-1, on the caller's goroutine and on any cores that are free.
// It stops at a failure and returns the error of the lowest index that failed.
func Each(n int, do func(i int) error) error {
	var next atomic.Int64
	errs := make([]error, n)
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if errs[i] = guard(func() error { return do(int(i)) }); errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	var helpers sync.WaitGroup
	for i := 1; i < min(n, Count()) && tryAcquire(); i++ {
		helpers.Go(func() {
			defer release()
			work()
		})
	}
	work()
	helpers.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// A Group runs jobs in the background while cores are free. The zero value is ready to use.
type Group struct {
	jobs sync.WaitGroup
	mu   sync.Mutex
	err  error
}

// Go starts job on a free core, or runs it at once on the caller's if there is none.
func (g *Group) Go(job func() error) {
	run := func() {
		err := guard(job)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.err == nil {
			g.err = err
		}
	}
	if !tryAcquire() {
		run()
		return
	}
	g.jobs.Go(func() {
		defer release()
		run()
	})
}

// Wait waits for every job and returns the first error.
func (g *Group) Wait() error {
	g.jobs.Wait()
	return g.err
}

// A Task produces values by calling yield.
type Task[T any] func(yield func(T)) error

// Stream runs the tasks that next returns until it returns nil, and passes what they produce to emit.
// Both next and emit are called on the caller's goroutine, as Beam requires of trackers and emitters,
// and next only when a core is ready for the task.
func Stream[T any](next func() Task[T], emit func(T)) error {
	values := make(chan T, Count())
	done := make(chan error, Count())
	abandoned := make(chan struct{}) // frees the tasks if emit panics, which is how Beam reports a failure downstream
	defer close(abandoned)
	yield := func(v T) {
		release() // emit may be waiting for a core
		select {
		case values <- v:
		case <-abandoned:
		}
		budget <- struct{}{}
	}

	var failure error
	for running, more := 0, true; more || running > 0 || len(values) > 0; {
		var core chan<- struct{}
		if more && running < Count() {
			core = budget
		}
		select {
		case core <- struct{}{}:
			task := claim(next)
			if more = task != nil; more {
				running++
				go func() {
					defer release()
					done <- guard(func() error { return task(yield) })
				}()
			}
		case v := <-values:
			emit(v)
		case err := <-done:
			running--
			if err != nil && failure == nil {
				failure, more = err, false
			}
		}
	}
	return failure
}

// claim calls next, and gives back the core that was taken for the task if none comes.
func claim[T any](next func() Task[T]) (task Task[T]) {
	defer func() {
		if task == nil {
			release()
		}
	}()
	return next()
}

// guard turns a panic into an error, since Beam recovers only those on the DoFn's own goroutine.
func guard(job func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	return job()
}
