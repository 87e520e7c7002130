// Package stream is the main job on an unbounded source: steps and a labelled matrix for each window of event time.
// It needs Prism or Dataflow. docs/stream.md is its manual.
package stream

import (
	"cmp"
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

// Config is everything that a stream can be told. Start from DefaultConfig.
type Config struct {
	Tracks geo.Params
	Timing geo.Timing

	KmWeight, StuckWeight, StationaryWithin float64 // as in pipeline.Config

	MaxAccuracy, MaxHDOP float64 // as in fixio.Params

	Model  string // a model.json by which to label; if empty, rows have no cluster
	Output string // a folder for each window's matrix; if empty, nothing is written
	Format tableio.Format
}

// DefaultConfig returns the batch job's defaults, with geo.DefaultTiming.
func DefaultConfig() Config {
	c := pipeline.DefaultConfig()
	return Config{Tracks: c.Tracks, Timing: geo.DefaultTiming(), KmWeight: c.KmWeight, StuckWeight: c.StuckWeight, StationaryWithin: c.StationaryWithin, Format: c.Format}
}

// A Rejected is a message that counts in no window. One that could not be decoded has its text, and any other its fix.
type Rejected struct {
	Reason  string
	Fix     geo.Fix
	Message []byte
}

// Outputs are a stream's results. Each message counts in Matrix, or is in Filled or Rejected.
type Outputs struct {
	Matrix   beam.PCollection // *columnar.Batch of pipeline.MatrixSchema, in fixed windows
	Steps    beam.PCollection // geo.Step[geo.Fix], in fixed windows
	Filled   beam.PCollection // geo.Filled[geo.Fix], in fixed windows
	Rejected beam.PCollection // Rejected, in the global window; a grouping by event time would drop the late ones
	Tables   beam.PCollection // a *tableio.Table for each window, once it is written; only with Config.Output
}

// Expand adds the job to a pipeline. The messages are a PCollection<[]byte> in the global window, as Decode reads them.
// After an error, the pipeline must not be run.
func Expand(ctx context.Context, s beam.Scope, messages beam.PCollection, c Config) (out Outputs, err error) {
	limits, err := track.QualityLimitsOf(c.MaxAccuracy, c.MaxHDOP)
	err = cmp.Or(err, c.Tracks.Validate(), c.Timing.Validate(), c.Format.Validate(), store.Check(c.Output))
	if err == nil && c.Output != "" {
		err = tableio.CheckNoWindows(ctx, c.Output)
	}
	if err != nil {
		return out, err
	}
	s = s.Scope("trackbeam.stream")
	fixes, malformed := beam.ParDo2(s, &decodeFn{limits}, messages)
	tracks := geo.Follow(s, fixes, geo.Itself, c.Tracks, c.Timing)
	out.Steps, out.Filled, out.Rejected = tracks.Steps, tracks.Filled, beam.Flatten(s, malformed, beam.ParDo(s, asRejected, tracks.Rejected))

	job := pipeline.DefaultConfig()
	job.KmWeight, job.StuckWeight, job.StationaryWithin, job.Model = c.KmWeight, c.StuckWeight, c.StationaryWithin, c.Model
	if out.Matrix, err = pipeline.Label(ctx, s, tracks.Totals, job); err == nil && c.Output != "" {
		out.Tables = tableio.WriteWindows(s, out.Matrix, tableio.Params{Dir: c.Output, Schema: pipeline.MatrixSchema(), Format: c.Format})
	}
	return out, err
}

func init() {
	wire.Register[geo.Fix]()
	wire.Register[Rejected]()
	beam.RegisterDoFn(&decodeFn{})
	beam.RegisterDoFn(asRejected)
}

// decodeFn turns away the messages that cannot be read, and those that say that their fix is bad.
type decodeFn struct{ Limits track.QualityLimits }

func (fn *decodeFn) ProcessElement(ctx context.Context, message []byte, fixes func(geo.Fix), rejected func(Rejected)) {
	fix, keys, err := decode(message)
	reason, turnedAway := keys.doubt(fn.Limits), Rejected{Fix: fix}
	if err != nil {
		reason, turnedAway = track.Unreadable, Rejected{Message: message}
	}
	if reason == track.None {
		fixes(fix)
		return
	}
	turnedAway.Reason = reason.String()
	beam.NewCounter(track.RejectedMetrics, turnedAway.Reason).Inc(ctx, 1)
	rejected(turnedAway)
}

func asRejected(r geo.Rejected[geo.Fix]) Rejected { return Rejected{Reason: r.Reason, Fix: r.Row} }
