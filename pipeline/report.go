package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/dustin/go-humanize/english"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/report"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

type addDigestsFn = tally.Fn[report.Digest, *report.Digest]

func init() {
	wire.Register[report.Digest]()
	for _, fn := range []any{&digestFn{}, &addDigestsFn{}, digestSketch} {
		beam.RegisterDoFn(fn)
	}
}

// sketchOneIn samples the steps for the report's map, to what costs a few milliseconds.
func (j *Job) sketchOneIn() uint64 {
	const enoughSteps = 100_000
	switch c := &j.config; {
	case j.first != nil:
		return j.first.summary.Handover.SketchOneIn
	case c.Output == "" || !c.Report && c.Stage != MatrixStage:
		return 0
	}
	return uint64(max(j.Source.LikelyRows()/enoughSteps, 1))
}

func (j *Job) reportedRun() report.Run {
	rules, usual := j.config.Tracks, geo.DefaultParams()
	return report.Run{StopRadius: cmp.Or(rules.StopRadius, usual.StopRadius), StopDuration: cmp.Or(rules.StopDuration, usual.StopDuration), SketchOneIn: j.sketchOneIn()}
}

// digestTracks returns nothing if no sketch was asked for.
func digestTracks(s beam.Scope, sketch, rejected beam.PCollection) beam.PCollection {
	if !sketch.IsValid() {
		return beam.PCollection{}
	}
	return beam.Flatten(s, beam.ParDo(s, digestSketch, sketch), beam.ParDo(s, &digestFn{OfRejected: true}, rejected))
}

func digestSketch(s *geo.Sketch) *report.Digest { return &report.Digest{Sketch: *s} }

// digestFn condenses a bundle of the matrix or of the rejected rows.
type digestFn struct {
	OfRejected bool
	digest     *report.Digest
}

func (fn *digestFn) StartBundle(func(*report.Digest)) { fn.digest = new(report.Digest) }

func (fn *digestFn) ProcessElement(b *columnar.Batch, _ func(*report.Digest)) {
	if fn.OfRejected {
		fn.digest.SeeRejected(b)
	} else {
		fn.digest.SeeMatrix(b, Congested)
	}
}

func (fn *digestFn) FinishBundle(emit func(*report.Digest)) { emit(fn.digest) }

func (s *Summary) findings() (findings []string) {
	say := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }
	vehicles := func(n int64) string {
		return fmt.Sprintf("%s (%.0f%%)", english.Plural(int(n), "vehicle", ""), 100*float64(n)/float64(s.MatrixRows))
	}
	if len(s.Clusters) > 0 && !slices.ContainsFunc(s.Clusters, func(c Cluster) bool { return c.Label == Congested }) {
		say("No group of vehicles is clearly slower than the rest.")
	}
	for _, c := range s.Clusters {
		switch {
		case c.Rows == 0:
		case c.Label == Congested:
			say("The slowest group, labelled congested, has %s. Under way it makes %.1f km/h.", vehicles(c.Rows), c.MovingSpeed)
		case c.Label == Efficient:
			say("The fastest group, labelled efficient, has %s. Under way it makes %.1f km/h.", vehicles(c.Rows), c.MovingSpeed)
		}
	}
	if caveat := s.Caveat(); caveat != "" {
		say("%s", caveat)
	}
	if s.Stationary > 0 {
		say("%s never left one place, which counts as stationary and not as congested.", vehicles(s.Stationary))
	}
	if rejected := s.Rows.TotalRejected(); 100*rejected >= s.Rows.Read {
		say("%.0f%% of the rows were rejected; data quality, below, says why.", 100*float64(rejected)/float64(s.Rows.Read))
	}
	if len(s.Skipped) > 0 {
		say("%s could not be read, and summary.json says why.", english.Plural(len(s.Skipped), "file", ""))
	}
	return findings
}
