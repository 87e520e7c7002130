package main

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/trackbeam/trackbeam/internal/progress"
)

// patience is how long a run may take before it gets a bar.
const patience = 250 * time.Millisecond

// showProgress draws a bar if out is a terminal, until hide is called.
func showProgress(ctx context.Context, out *os.File, inputBytes int64, wanted bool) (_ context.Context, hide func()) {
	if !wanted || !term.IsTerminal(int(out.Fd())) {
		return ctx, func() {}
	}
	var done [progress.Stages]atomic.Int64
	stop := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		bar := progressbar.NewOptions(1000, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(false))
		for wait := patience; ; wait = 100 * time.Millisecond {
			select {
			case <-stop:
				_ = bar.Clear() // a bar that cannot be drawn is no reason to fail
				return
			case <-time.After(wait):
			}
			stage, share := stageOf(float64(done[progress.BytesRead].Load())/float64(max(inputBytes, 1)), done[progress.RowsRead].Load(), done[progress.RowsOrdered].Load())
			bar.Describe(stage)
			_ = bar.Set(int(1000 * share))
		}
	})
	return progress.With(ctx, func(stage progress.Stage, n int64) { done[stage].Add(n) }), func() {
		close(stop)
		painter.Wait()
	}
}

// stageOf returns what the job is doing, and about what share of its time has passed.
func stageOf(shareRead float64, rowsRead, rowsOrdered int64) (string, float64) {
	const reading, measuring = 0.6, 0.3
	switch {
	case rowsRead == 0 && shareRead >= 1: // a table, which has no tracks
	case rowsOrdered == 0:
		return "Reading   ", reading * min(shareRead, 1)
	case rowsOrdered < rowsRead:
		return "Measuring ", reading + measuring*float64(rowsOrdered)/float64(rowsRead)
	}
	return "Clustering", reading + measuring
}
