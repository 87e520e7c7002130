package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	beamlog "github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct" //nolint:staticcheck // deprecated, but the fastest runner for one machine
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	_ "github.com/trackbeam/trackbeam/gpu/cuda" // which is empty without the tag cuda
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
	_ "github.com/trackbeam/trackbeam/storage/gcs"
	_ "github.com/trackbeam/trackbeam/storage/s3"
)

// runners are those that this binary links, under all their names.
var runners = []string{"direct", "dataflow", "prism", "universal", "DirectRunner", "DataflowRunner", "PrismRunner", "PortableRunner", "portable"}

// A job is what both commands run.
type job[Summary any] interface {
	Run(ctx context.Context, runner string) (*Summary, error)
	ID() string
	Discard()
}

// execute runs a job on the chosen runner, and returns its summary.
func execute[Summary any](ctx context.Context, o *options, j job[Summary], expand func(beam.Scope), inputBytes int64) (*Summary, error) {
	o.initBeam()
	if !o.onDataflow() {
		if *o.memory > 0 && os.Getenv("GOMEMLIMIT") == "" {
			const least = 256 << 20 // below which the collector would never rest
			debug.SetMemoryLimit(max(*o.memory, least))
		}
		ctx, hide := showProgress(ctx, os.Stderr, inputBytes, !o.verbose)
		defer hide()
		return j.Run(ctx, o.runner)
	}
	p, s := beam.NewPipelineWithRoot()
	expand(s)
	if err := submit(ctx, p); err != nil {
		if errors.Is(err, errJobFailed) {
			j.Discard()
		}
		return nil, err
	}
	data, err := store.ReadFile(ctx, store.Join(*o.output, outdir.Summary))
	if err != nil {
		return nil, err
	}
	var of struct{ Run string }
	summary := new(Summary)
	if err = cmp.Or(json.Unmarshal(data, &of), json.Unmarshal(data, summary)); err == nil && of.Run != j.ID() {
		err = fmt.Errorf("the job is done, but the result in %s is another run's", *o.output)
	}
	return summary, err
}

func (o *options) initBeam() {
	beam.Init()
	if !o.verbose && beamFlag("dry_run") != "true" { // which prints through the log
		beamlog.SetLogger(silence{})
		slog.SetDefault(slog.New(slog.DiscardHandler)) // Prism's, and the log package's
	}
}

type silence struct{}

func (silence) Log(_ context.Context, severity beamlog.Severity, _ int, message string) {
	if severity == beamlog.SevFatal { // Beam is about to exit
		fmt.Fprintln(os.Stderr, "trackbeam:", message)
	}
}
