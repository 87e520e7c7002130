// Package throttle writes a collection to a service that pushes back.
//
// It bounds the calls of the whole job, slows down when the service refuses them, and gives each row a key by which the
// service can tell a repeat. A row is written at least once, or comes out as a DeadLetter.
package throttle

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/calls"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

// A Keyed is a row with its idempotency key, which is the same in every attempt of a job, whatever batch the row is in.
type Keyed[T any] struct {
	Key string
	Row T
}

// A Writer is a struct, or a pointer to one, whose exported fields travel to the workers as JSON.
//
// If it also has the method Key(T) string, that gives the keys, which can then hold from one job to the next.
type Writer[T any] interface {
	// Write is called concurrently, must not keep the slice, and must return when the context ends.
	Write(ctx context.Context, batch []Keyed[T]) error
}

// Overloaded marks an error from Write as a refusal, after which all calls wait for retryAfter and then come more slowly.
func Overloaded(err error, retryAfter time.Duration) error {
	return calls.Verdict{Overloaded: true, RetryAfter: retryAfter}.On(err)
}

// BadRow marks an error from Write as certainly a row's fault, which spares retries.
func BadRow(err error) error { return calls.Verdict{BadInput: true}.On(err) }

// Unavailable marks an error from Write as no row's fault. Failures to connect need no mark.
func Unavailable(err error) error { return calls.Verdict{}.On(err) }

// StatusError returns the error that Write should give for an HTTP response, which is nil for a success.
func StatusError(r *http.Response) error {
	err := fmt.Errorf("the service answers %s", r.Status)
	switch r.StatusCode {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header := r.Header.Get("Retry-After")
		if at, notDate := http.ParseTime(header); notDate == nil {
			return Overloaded(err, max(time.Until(at), 0))
		}
		if seconds, _ := strconv.ParseFloat(header, 64); seconds > 0 {
			return Overloaded(err, time.Duration(min(seconds, 1e9)*float64(time.Second)))
		}
		return Overloaded(err, 0)
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestTimeout:
		return Unavailable(err)
	case http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return BadRow(err)
	}
	switch r.StatusCode / 100 {
	case 2:
		return nil
	case 5:
		return Unavailable(err)
	}
	return err
}

type (
	// Batching bounds a batch by count, bytes and wait.
	Batching = calls.Batching
	// Retries give each call a deadline, and say how long to keep trying.
	Retries = calls.Retries
)

// Params tune Write. The zero value has the defaults.
type Params struct {
	Batching
	Retries
	Parallelism    int     // the most calls at once, in the whole job; 4 if 0
	CallsPerSecond float64 // the most in the whole job; if 0, as many as the service accepts
	// Workers is how many may share those two evenly; 1 if 0. The direct runner takes their shares one after another.
	Workers int
}

// A DeadLetter is a row that the service does not accept.
type DeadLetter[T any] struct {
	Keyed[T]
	Cause string
}

// Register makes a writer's type known to workers. Call it from an init function.
func Register[T any, W Writer[T]](W) {
	wire.Register[Keyed[T]]()
	wire.Register[DeadLetter[T]]()
	beam.RegisterDoFn(&keyFn[T, W]{})
	beam.RegisterDoFn(&writeFn[T, W]{})
}

// Write writes a PCollection<T> as each of its windows fires, and returns a PCollection<DeadLetter[T]>.
func Write[T any, W Writer[T]](s beam.Scope, rows beam.PCollection, writer W, p Params) beam.PCollection {
	const t = check.Transform("throttle.Write")
	t.Elements(rows, reflect.TypeFor[T]())
	t.NoSessions(rows)
	t.Registered(reflect.TypeFor[writeFn[T, W]](), "throttle.Register(yourWriter)")
	t.Encodable(reflect.TypeFor[T]())
	t.Valid(cmp.Or(p.Batching.Validate(), p.Retries.Validate()))
	p.Parallelism, p.Workers = cmp.Or(p.Parallelism, 4), cmp.Or(p.Workers, 1)
	t.Positive("Workers", p.Workers)
	if p.Parallelism < p.Workers || !(p.CallsPerSecond >= 0 && p.CallsPerSecond < 1e12) {
		t.Failf("Parallelism is %d and CallsPerSecond %v; the first must be at least Workers, and the second 0 or more", p.Parallelism, p.CallsPerSecond)
	}
	s = s.Scope(string(t))
	// The grouping fixes the keys before any is used, and a runner gives each group to one worker at a time.
	shares := beam.GroupByKey(s, beam.ParDo(s, &keyFn[T, W]{Writer: writer, Workers: p.Workers}, rows))
	return beam.ParDo(s, &writeFn[T, W]{Name: rand.Text(), Writer: writer, Params: p}, shares)
}

type keyFn[T any, W Writer[T]] struct {
	Writer  W
	Workers int
}

func (fn *keyFn[T, W]) ProcessElement(row T) (int, Keyed[T]) {
	key := rand.Text()
	share := int(xxh3.HashString(key) % uint64(fn.Workers))
	if w, ok := any(fn.Writer).(interface{ Key(T) string }); ok {
		key = w.Key(row)
	}
	return share, Keyed[T]{key, row}
}

// callers outlive DoFns, so that what one window has learnt of the service serves the next.
var callers sync.Map

var (
	writtenCount = beam.NewCounter("trackbeam.throttle", "written")
	deadCount    = beam.NewCounter("trackbeam.throttle", "dead_letters")
)

type writeFn[T any, W Writer[T]] struct {
	Name   string
	Writer W
	Params Params
}

func (fn *writeFn[T, W]) ProcessElement(ctx context.Context, share int, rows func(*Keyed[T]) bool, emit func(DeadLetter[T])) error {
	type batch = calls.Batch[Keyed[T], struct{}, struct{}]
	p := fn.Params
	atOnce := (p.Parallelism + share) / p.Workers
	known, _ := callers.LoadOrStore(fmt.Sprint(fn.Name, share), calls.NewCaller(p.Retries, atOnce, p.CallsPerSecond/float64(p.Workers)))
	queue := calls.NewQueue(ctx, p.Batching, atOnce, func(ctx context.Context, b *batch) error {
		return known.(*calls.Caller).Settle(ctx, 0, len(b.Inputs), b.Causes, func(ctx context.Context, lo, hi int) error { return fn.Writer.Write(ctx, b.Inputs[lo:hi:hi]) })
	})
	defer queue.Close()
	finished := func(b *batch) {
		written := int64(len(b.Inputs))
		for i, cause := range b.Causes {
			if cause != nil {
				written--
				emit(DeadLetter[T]{b.Inputs[i], cause.Error()})
			}
		}
		writtenCount.Inc(ctx, written)
		deadCount.Inc(ctx, int64(len(b.Inputs))-written)
	}
	for row := range wire.Values(rows) {
		if err := queue.Add(row, struct{}{}, finished); err != nil {
			return fault.Report(ctx, err)
		}
	}
	return fault.Report(ctx, queue.Drain(finished))
}
