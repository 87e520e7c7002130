package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	beamlog "github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct" //nolint:staticcheck // deprecated, but the fastest runner for one machine
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	"github.com/trackbeam/trackbeam/pipeline"
)

// runners are those that this binary links, under all their names.
var runners = []string{"direct", "prism", "universal", "DirectRunner", "PrismRunner", "PortableRunner", "portable"}

func run(ctx context.Context, args []string) error {
	o, err := parseFlags(args)
	if errors.Is(err, flag.ErrHelp) {
		o.printHelp(os.Stdout)
		return nil
	} else if err != nil {
		return usageError{err}
	}
	job, err := pipeline.New(o.config)
	if err != nil {
		return err
	}
	printColumns(os.Stdout, job)

	beam.Init()
	if !o.verbose {
		beamlog.SetLogger(silence{})
		slog.SetDefault(slog.New(slog.DiscardHandler)) // Prism's, and the log package's
	}
	ctx, hide := showProgress(ctx, os.Stderr, job.Source.Size(), !o.verbose)
	summary, err := job.Run(ctx, o.runner)
	if hide(); err != nil {
		return err
	}
	printSummary(os.Stdout, summary, o.config.Output)
	return nil
}

type silence struct{}

func (silence) Log(_ context.Context, severity beamlog.Severity, _ int, message string) {
	if severity == beamlog.SevFatal { // Beam is about to exit
		fmt.Fprintln(os.Stderr, "trackbeam:", message)
	}
}
