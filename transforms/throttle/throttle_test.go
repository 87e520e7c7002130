package throttle_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"golang.org/x/time/rate"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/retrytest"
	"github.com/trackbeam/trackbeam/transforms/throttle"
)

type poster struct{ URL string }

func (p poster) Write(ctx context.Context, batch []throttle.Keyed[int]) error {
	body, _ := json.Marshal(batch)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, bytes.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return throttle.StatusError(response)
}

func init() { throttle.Register(poster{}) }

// A service stores rows by their keys. It refuses negative ones, and calls beyond its quota.
type service struct {
	quota      *rate.Limiter
	retryAfter string
	flaky      bool // now and then fails after it has stored a batch

	mu                                 sync.Mutex
	rows                               map[string]int
	calls, refused, atOnce, mostAtOnce int
}

func (s *service) start(t testing.TB) poster {
	s.rows = map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch []throttle.Keyed[int]
		_ = json.NewDecoder(r.Body).Decode(&batch) // a call that was given up has none
		s.mu.Lock()
		s.atOnce++
		s.mostAtOnce = max(s.mostAtOnce, s.atOnce)
		s.mu.Unlock()
		time.Sleep(3 * time.Millisecond)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch s.calls, s.atOnce = s.calls+1, s.atOnce-1; {
		case !s.quota.Allow():
			s.refused++
			w.Header().Set("Retry-After", s.retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		case slices.ContainsFunc(batch, func(k throttle.Keyed[int]) bool { return k.Row < 0 }):
			w.WriteHeader(http.StatusBadRequest)
		default:
			for _, k := range batch {
				s.rows[k.Key] = k.Row
			}
			if s.flaky && s.calls%20 == 0 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}
	}))
	t.Cleanup(server.Close)
	return poster{server.URL}
}

// numbers has each twice, so that equal rows must get different keys.
func numbers(n int) (all []int) {
	for i := range n {
		all = append(all, i/2)
	}
	return all
}

func TestNothingIsLostOrDoubled(t *testing.T) {
	for _, workers := range []int{1, 2} {
		beamtest.Run(t, func(p *beamtest.Pipeline) {
			s := &service{quota: rate.NewLimiter(400, 20), retryAfter: "0.05", flaky: true}
			dead := throttle.Write(p.Scope, beam.CreateList(p.Scope, append(numbers(1000), -1)), s.start(p), throttle.Params{MaxCount: 5, Parallelism: 5, Workers: workers})
			beamtest.Check(p, dead, func(got []throttle.DeadLetter[int]) {
				if len(got) != 1 || got[0].Row != -1 || got[0].Key == "" || !strings.Contains(got[0].Cause, "400") {
					p.Errorf("the dead letters are %+v", got)
				}
				if diff := beamtest.Diff(slices.Collect(maps.Values(s.rows)), numbers(1000), 0); diff != "" || s.mostAtOnce > 5 {
					p.Errorf("with %d calls at once: %s", s.mostAtOnce, diff)
				}
			})
		})
	}
}

func TestKeysOutlastRetriedBundles(t *testing.T) {
	beamtest.Init()
	s := &service{quota: rate.NewLimiter(rate.Inf, 0)}
	p, scope := beam.NewPipelineWithRoot()
	throttle.Write(scope, beam.CreateList(scope, numbers(200)), s.start(t), throttle.Params{})
	if _, err := retrytest.Run(t.Context(), p, retrytest.Options{}); err != nil || len(s.rows) != 200 || s.calls < 12 {
		t.Errorf("%d calls stored %d rows (%v)", s.calls, len(s.rows), err)
	}
}

func TestServiceThatNeverAcceptsFailsTheJob(t *testing.T) {
	s := &service{quota: rate.NewLimiter(0, 0), retryAfter: time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}
	err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		throttle.Write(p.Scope, beam.Create(p.Scope, 1), s.start(t), throttle.Params{})
	})
	if !strings.Contains(fmt.Sprint(err), "429") || s.calls != 1 {
		t.Errorf("got %v after %d calls", err, s.calls)
	}
}

// The service takes 200 calls a second, in bursts of up to 20, and tells those that it refuses to wait a little or a second.
func BenchmarkQuota(b *testing.B) {
	const quota, calls = 200, 15_000
	for name, c := range map[string]struct {
		limit      float64
		retryAfter string
	}{"known": {quota, "1"}, "unknown": {0, ""}, "unknown with Retry-After": {0, "1"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s, began := &service{quota: rate.NewLimiter(quota, 20), retryAfter: c.retryAfter}, time.Now()
				err := beamtest.RunOn(b, "direct", func(p *beamtest.Pipeline) {
					throttle.Write(p.Scope, beam.CreateList(p.Scope, numbers(10*calls)), s.start(b), throttle.Params{MaxCount: 10, CallsPerSecond: c.limit})
				})
				if err != nil || len(s.rows) != 10*calls {
					b.Fatalf("stored %d rows (%v)", len(s.rows), err)
				}
				b.ReportMetric(100*calls/time.Since(began).Seconds()/quota, "%quota")
				b.ReportMetric(100*float64(s.refused)/float64(s.calls), "%refused")
			}
		})
	}
}

func TestServerErrorsAreNoRowsFault(t *testing.T) {
	for _, status := range []int{http.StatusInternalServerError, http.StatusRequestTimeout, http.StatusTooManyRequests} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "NaN")
			w.WriteHeader(status)
		}))
		defer server.Close()
		err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
			throttle.Write(p.Scope, beam.Create(p.Scope, 1, 2), poster{server.URL}, throttle.Params{Patience: 300 * time.Millisecond})
		})
		if !strings.Contains(fmt.Sprint(err), "unavailable for too long") {
			t.Errorf("status %d gives %v", status, err)
		}
	}
	if err := cmp.Or(throttle.BadRow(nil), throttle.Overloaded(nil, 0), throttle.Unavailable(nil)); err != nil {
		t.Errorf("marking no error gives %#v", err)
	}
}
