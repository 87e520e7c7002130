package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	beamlog "github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct" //nolint:staticcheck // deprecated, but the fastest runner for one machine
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	_ "github.com/trackbeam/trackbeam/gpu/cuda" // which is empty without the tag cuda
)

// runners are those that this binary links, under all their names.
var runners = []string{"direct", "prism", "universal", "DirectRunner", "PrismRunner", "PortableRunner", "portable"}

// startBeam readies Beam, and shows progress until hide is called.
func (o *options) startBeam(ctx context.Context, inputBytes int64) (_ context.Context, hide func()) {
	beam.Init()
	if !o.verbose {
		beamlog.SetLogger(silence{})
		slog.SetDefault(slog.New(slog.DiscardHandler)) // Prism's, and the log package's
	}
	return showProgress(ctx, os.Stderr, inputBytes, !o.verbose)
}

type silence struct{}

func (silence) Log(_ context.Context, severity beamlog.Severity, _ int, message string) {
	if severity == beamlog.SevFatal { // Beam is about to exit
		fmt.Fprintln(os.Stderr, "trackbeam:", message)
	}
}
