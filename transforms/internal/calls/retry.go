package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Retries say how long to keep trying. A field that is 0 takes its default.
type Retries struct {
	Timeout  time.Duration // 30 s for each call
	Attempts int           // 3 for an element that fails by itself, or a batch that times out
	Patience time.Duration // 2 minutes of a service that is down or overloaded, after which the bundle fails
	// MostFailures is how many elements may fail, with no call succeeding in between, before the bundle does: 100.
	// Those whose error is marked as their own fault do not count.
	MostFailures int
}

// Validate reports a negative bound.
func (r Retries) Validate() error {
	if r.Timeout < 0 || r.Attempts < 0 || r.Patience < 0 || r.MostFailures < 0 {
		return fmt.Errorf("the retries are %+v; no bound may be negative", r)
	}
	return nil
}

// A Verdict is an error that says whose fault it is.
type Verdict struct {
	Err        error
	BadInput   bool // or else it is the service's
	Overloaded bool
	RetryAfter time.Duration
}

// On returns the verdict as one on an error, or nil for nil.
func (v Verdict) On(err error) error {
	if err == nil {
		return nil
	}
	v.Err = err
	return &v
}

func (v *Verdict) Error() string { return v.Err.Error() }
func (v *Verdict) Unwrap() error { return v.Err }

// verdictOf returns nil if the fault could be either's.
func verdictOf(err error) *Verdict {
	if v, ok := errors.AsType[*Verdict](err); ok {
		return v
	}
	if _, ok := errors.AsType[*net.OpError](err); ok && !timedOut(err) || status.Code(err) == codes.Unavailable {
		return &Verdict{Err: err}
	}
	return nil
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded
}

// A Caller makes all of a process's calls on one service.
type Caller struct {
	retries Retries
	slots   chan struct{}
	pace    *pace

	// Healthy, if it is set, tells a failing service from a failing element.
	Healthy func(context.Context) error

	failures    atomic.Int64 // since the last success
	lastSuccess atomic.Pointer[time.Time]
}

// NewCaller returns a caller with at most so many calls at once, and so many a second if that is above 0.
func NewCaller(r Retries, atOnce int, perSecond float64) *Caller {
	r = Retries{cmp.Or(r.Timeout, 30*time.Second), cmp.Or(r.Attempts, 3), cmp.Or(r.Patience, 2*time.Minute), cmp.Or(r.MostFailures, 100)}
	return &Caller{retries: r, slots: make(chan struct{}, atOnce), pace: newPace(perSecond)}
}

func (c *Caller) once(ctx context.Context, call func(context.Context) error) (err error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	began, err := c.pace.wait(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.retries.Timeout)
	defer cancel()
	defer func() {
		if r := recover(); r != nil { // Beam recovers only those on the DoFn's own goroutine
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	if err = call(ctx); err == nil {
		c.pace.accepted()
	} else if v := verdictOf(err); v != nil && v.Overloaded {
		c.pace.refused(began, min(v.RetryAfter, c.retries.Patience))
	}
	return err
}

// Insist makes a call until it succeeds or patience runs out, whatever its errors.
func (c *Caller) Insist(ctx context.Context, call func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, c.once(ctx, call) },
		backoff.WithBackOff(newBackOff()), backoff.WithMaxElapsedTime(c.retries.Patience))
	return err
}

func newBackOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 10 * time.Second}
}

// Settle gets each of the elements from lo up to hi through a call, or gives it a cause. It halves a batch that fails
// until the element at fault is alone. Its error is one that must fail the bundle.
func (c *Caller) Settle(ctx context.Context, lo, hi int, causes []error, call func(ctx context.Context, lo, hi int) error) error {
	blamed, err := c.try(ctx, hi-lo == 1, func(ctx context.Context) error { return call(ctx, lo, hi) })
	switch {
	case err != nil || blamed == nil:
		return err
	case hi-lo > 1:
		if err := c.Settle(ctx, lo, (lo+hi)/2, causes, call); err != nil {
			return err
		}
		return c.Settle(ctx, (lo+hi)/2, hi, causes, call)
	case verdictOf(blamed) == nil && c.failures.Add(1) > int64(c.retries.MostFailures):
		return fmt.Errorf("more than %d elements in a row failed, so the fault is not theirs: %w", c.retries.MostFailures, blamed)
	}
	causes[lo] = blamed
	return nil
}

// try waits out the service's own troubles, and returns an error that is left to blame on the batch.
func (c *Caller) try(ctx context.Context, alone bool, call func(context.Context) error) (blamed, fatal error) {
	pauses, since, attempts := newBackOff(), time.Now(), 0
	for {
		err := c.once(ctx, call)
		if err == nil {
			c.failures.Store(0)
			c.lastSuccess.Store(new(time.Now()))
			return nil, nil
		}
		verdict := verdictOf(err)
		if verdict == nil && c.Healthy != nil && (alone || timedOut(err)) && ctx.Err() == nil {
			if down := c.once(ctx, c.Healthy); down != nil {
				verdict = &Verdict{Err: down}
			}
		}
		if last := c.lastSuccess.Load(); verdict != nil && verdict.Overloaded && last != nil && last.After(since) {
			since = *last // others get through, so this one's turn will come
		}
		if verdict == nil {
			attempts++
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case verdict != nil && verdict.BadInput, verdict == nil && (attempts >= c.retries.Attempts || !alone && !timedOut(err)):
			return err, nil
		case verdict != nil && time.Since(since)+verdict.RetryAfter > c.retries.Patience:
			return nil, fmt.Errorf("the service has been unavailable for too long (%v): %w", c.retries.Patience, verdict)
		}
		if err := sleep(ctx, pauses.NextBackOff()); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
