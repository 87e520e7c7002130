package calls

import (
	"context"
	"math"
	"sync"
	"time"
)

// A pace spaces calls evenly, and finds the rate that a service accepts.
//
// A refusal cuts the rate to just under what got through in the second before. The rate then creeps up, faster with
// each accepted call, so that a quota is seldom probed. After an outage it is sought afresh.
type pace struct {
	mu          sync.Mutex
	limit, rate float64       // calls a second
	searching   bool          // the rate is a first guess, and doubles twice a second
	next        time.Time     // before which no call starts
	cut, grown  time.Time     // when the rate last went down, and up
	pause       time.Duration // that the last refusal asked for
	streak      float64       // calls accepted since the rate went down
	inVain      int           // cuts in a row after which no call was accepted
	recent      []time.Time   // the calls that were accepted in the last second
}

const usualCut = 0.04

func newPace(limit float64) *pace {
	if limit <= 0 {
		limit = math.Inf(1)
	}
	return &pace{limit: limit, rate: limit, cut: time.Now()}
}

// wait returns the time at which it let the call start.
func (p *pace) wait(ctx context.Context) (time.Time, error) {
	const catchUp = 10 * time.Millisecond // what a late timer may make up for
	for {
		p.mu.Lock()
		now := time.Now()
		ahead := p.next.Sub(now)
		if ahead <= 0 {
			p.next = now.Add(max(ahead, -catchUp) + time.Duration(float64(time.Second)/p.rate))
		}
		p.mu.Unlock()
		if ahead <= 0 {
			return now, nil
		}
		if err := sleep(ctx, ahead); err != nil {
			return now, err
		}
	}
}

func (p *pace) accepted() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.forget(now)
	if p.recent = append(p.recent, now); p.rate == p.limit {
		return
	}
	// The rate regains a usual cut in so many calls that the next refusal, and its pause, cost a small share of them.
	horizon := max(50, 30*min(p.pause.Seconds(), 2)*p.rate)
	p.streak++
	growth := min(3*usualCut*p.streak*p.streak/(horizon*horizon*horizon), 0.01)
	if p.searching {
		growth = 2 * math.Ln2 * min(max(now.Sub(p.grown).Seconds(), 0), 1)
	}
	p.rate, p.grown = min(p.rate*math.Exp(growth), p.limit), now
}

func (p *pace) forget(now time.Time) {
	for len(p.recent) > 0 && now.Sub(p.recent[0]) > time.Second {
		p.recent = p.recent[1:]
	}
}

func (p *pace) refused(began time.Time, retryAfter time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if math.IsInf(p.rate, 1) { // the first rush has used up any burst
		retryAfter = max(retryAfter, 100*time.Millisecond)
	}
	if resume := now.Add(retryAfter); resume.After(p.next) {
		p.next = resume
	}
	if began.Before(p.cut) { // at the old rate
		return
	}
	p.forget(now)
	const slowest = 0.1
	lasted := max(now.Sub(p.cut), time.Millisecond).Seconds()
	through := float64(len(p.recent)) / min(lasted, 1)
	switch {
	case math.IsInf(p.rate, 1):
		p.rate, p.searching = max(float64(len(p.recent))/(min(lasted, 1)+retryAfter.Seconds())/2, 1), true
	case p.searching && p.streak > 0: // the quota lies between the last second's mean and the rate at its end
		p.rate, p.searching = max((min(through, p.rate)+p.rate)/2, slowest), false
	default: // the sooner a rate is refused after a rest, the further it is above the quota
		cut := min(max(0.1*min(p.pause.Seconds(), 1)/lasted, usualCut), 0.15)
		p.rate = max((1-cut)*min(p.rate, max(through, p.rate/2)), slowest)
	}
	if p.inVain++; p.streak > 0 {
		p.inVain = 0
	} else if p.inVain >= 3 { // an outage says nothing of the quota
		p.searching = true
	}
	p.cut, p.grown, p.pause, p.streak, p.recent = now.Add(retryAfter), now.Add(retryAfter), retryAfter, 0, nil
}
