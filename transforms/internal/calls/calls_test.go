package calls

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

// These run on a simulated clock.

func TestPaceFindsAQuota(t *testing.T) {
	const quota, calls = 100, 12_000
	for _, c := range []struct {
		limit      float64
		burst      int // 0 for a quota that starts afresh each second
		retryAfter time.Duration
	}{{0, 10, 0}, {0, 2, 0}, {0, 2, time.Second}, {0, 10, time.Second}, {0, 100, time.Second}, {0, 0, 0}, {quota, 10, time.Second}, {5 * quota, 10, time.Second}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var mu sync.Mutex
				began, bucket, used, refused, work := time.Now(), rate.NewLimiter(quota, c.burst), map[int64]int{}, 0, make(chan struct{}, calls)
				serve := func(context.Context, int, int) error {
					time.Sleep(10 * time.Millisecond)
					mu.Lock()
					defer mu.Unlock()
					wait, now := c.retryAfter, time.Now()
					if used[now.Unix()]++; c.burst == 0 {
						wait = now.Truncate(time.Second).Add(time.Second).Sub(now)
					}
					if c.burst == 0 && used[now.Unix()] <= quota || bucket.Allow() {
						return nil
					}
					refused++
					return &Verdict{Err: errors.New("slow down"), Overloaded: true, RetryAfter: wait}
				}
				for range calls {
					work <- struct{}{}
				}
				close(work)
				caller, workers := NewCaller(Retries{}, 8, c.limit), new(sync.WaitGroup)
				for range 9 {
					workers.Go(func() {
						for range work {
							if err := caller.Settle(t.Context(), 0, 1, nil, serve); err != nil {
								t.Error(err)
							}
						}
					})
				}
				workers.Wait()
				if share := calls / time.Since(began).Seconds() / quota; share < 0.9 || refused > calls/20 {
					t.Errorf("reached %.2f of the quota, with %d calls refused", share, refused)
				}
			})
		})
	}
}

func TestPaceRecoversFromAnOutage(t *testing.T) {
	for _, limit := range []float64{0, 100} {
		synctest.Test(t, func(t *testing.T) {
			began, caller := time.Now(), NewCaller(Retries{}, 1, limit)
			serve := func(context.Context, int, int) error {
				time.Sleep(10 * time.Millisecond)
				if since := time.Since(began); since > 5*time.Second && since < 65*time.Second {
					return &Verdict{Err: errors.New("down"), Overloaded: true}
				}
				return nil
			}
			for range 3000 { // 30 s of work
				if err := caller.Settle(t.Context(), 0, 1, nil, serve); err != nil {
					t.Fatal(err)
				}
			}
			if took := time.Since(began); took > 130*time.Second { // on synctest's clock
				t.Errorf("with the limit %v, half a minute of calls and a minute's outage took %v", limit, took)
			}
		})
	}
}

func TestBatchLeavesAfterItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, sent := time.Now(), make(chan time.Duration, 1)
		q := NewQueue(t.Context(), Batching{MaxWait: time.Second}, 1, func(context.Context, *Batch[int, int, int]) error {
			sent <- time.Since(began)
			return nil
		})
		defer q.Close()
		if err := q.Add(1, 1, nil); err != nil || <-sent != time.Second {
			t.Errorf("the batch left at another time (%v)", err)
		}
	})
}
