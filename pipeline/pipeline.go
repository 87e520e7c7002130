// Package pipeline is the main job: GPS fixes in, a clustered decision matrix out. docs/rules.md states its rules.
//
// It is built from the public transforms alone. Run runs it by itself; Job.Expand adds it to a pipeline of your own.
// Either way, the program imports a Beam runner and calls beam.Init first.
package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Job is a Config that has been checked against its files. It is good for one run.
type Job struct {
	Source *fixio.Source // the files and the columns chosen; nil in LabelStage

	config  Config
	first   *firstStage
	model   *kmeans.Model
	output  outdir.Dir
	started time.Time
}

// New validates the configuration, inspects the input and checks that the output folder is free.
func New(ctx context.Context, c Config) (*Job, error) {
	j := &Job{config: c, started: time.Now()}
	err := c.Validate()
	if err == nil {
		j.model, err = j.config.savedModel(ctx)
	}
	if err == nil && c.Output != "" {
		c.Source.Exclude = c.Output
		j.output, err = outdir.Prepare(ctx, c.Output, c.Overwrite, c.extras()...)
	}
	if err == nil && c.Stage == LabelStage {
		j.first, err = openFirstStage(ctx, &j.config)
	} else if err == nil {
		j.Source, err = fixio.Inspect(ctx, c.Source)
	}
	if err != nil {
		return nil, err
	}
	return j, nil
}

// ID returns what the job's summary will have as its Run. It is empty without Config.Output.
func (j *Job) ID() string { return j.output.Run }

// Outputs are the job's results, in the global window.
type Outputs struct {
	Matrix                 beam.PCollection // *columnar.Batch of MatrixSchema; a misread input fails the pipeline before any appears
	Rejected               beam.PCollection // *columnar.Batch of geo.RejectedSchema; not in LabelStage
	Fixes                  beam.PCollection // *columnar.Batch of geo.FixesSchema; empty without Config.Fixes, and not in LabelStage
	Stops, Trips, HotSpots beam.PCollection // *columnar.Batch of their schemas in package geo; only if asked for, and not in LabelStage
	Model                  beam.PCollection // one *kmeans.Model
	Summary                beam.PCollection // one *Summary, once the output folder holds the result
}

// Expand adds the job to a pipeline as one composite transform.
func (j *Job) Expand(s beam.Scope) (out Outputs) {
	s = s.Scope("trackbeam")
	params := j.config.clusterParams()
	var account, digest beam.PCollection
	if j.first != nil {
		out.Matrix, account, digest = j.first.read(s)
		params.MostRows = j.first.summary.MatrixRows
	} else {
		out, account, digest = j.measure(s)
		params.MostRows = j.Source.MostRows()
	}

	// Rule 7 fits one model to the whole matrix, and labels each row.
	clusters := kmeans.Cluster(s, out.Matrix, j.model, params)
	if out.Matrix, out.Model = clusters.Assigned, clusters.Model; j.model == nil {
		out.Matrix, out.Model = name(s, out.Matrix, out.Model, params.Features)
	}
	var members beam.PCollection
	out.Matrix, members = label(s, out.Matrix, out.Model)
	out.Summary = j.publish(s, out, account, members, clusters.Usage, digest)
	out.Matrix = beam.ParDo(s, &selectFn{j.config.matrixSchema()}, out.Matrix)
	return out
}

// measure returns the tables, with a matrix that has no clusters yet, the account of all rows, and digests for the report.
func (j *Job) measure(s beam.Scope) (out Outputs, account, digest beam.PCollection) {
	c, rules := &j.config, j.config.Tracks
	want := geo.Tables{Fixes: c.Fixes, Stops: c.Stops, Trips: c.Trips, HotSpots: c.HotSpots, Movement: true, SketchOneIn: j.sketchOneIn()}
	cities, zone := j.Source.Timezones()
	want.CityZones, rules.Timezone = cities, cmp.Or(rules.Timezone, zone)

	// Rule 1 rejects bad rows. Rules 2 to 6 order each id's fixes, clean them and add up their steps.
	fixes := fixio.Read(s, j.Source)
	tracks := geo.Analyze(s, fixes.Blocks, rules, want, slices.Concat([]lag.Option{j.Source.Shuffle()}, c.Shuffle)...)
	account = audit(s, j.Source, fixes.Census, tracks.Tally, c)

	spell := func(name string, table beam.PCollection) beam.PCollection {
		return fixio.SpellCities(s.Scope(name), table, fixes.Census)
	}
	out = Outputs{
		Matrix:   score(s, spell("Matrix", columnar.Rebatch(s, tracks.Totals, matrixBatches)), account, c),
		Rejected: beam.Flatten(s, fixes.Rejected, spell("Rejected", tracks.Rejected)),
		Fixes:    spell("Fixes", tracks.Fixes),
		HotSpots: tracks.HotSpots,
	}
	if c.Stops {
		out.Stops = spell("Stops", tracks.Stops)
	}
	if c.Trips {
		out.Trips = spell("Trips", tracks.Trips)
	}
	if want.SketchOneIn > 0 {
		digest = beam.Flatten(s, beam.ParDo(s, digestSketch, tracks.Sketch), beam.ParDo(s, &digestFn{OfRejected: true}, out.Rejected))
	}
	return out, account, digest
}

// matrixBatches are large enough to hide Beam's cost for each, and small enough that there is one for every core.
var matrixBatches = columnar.Limits{MaxRows: 1 << 15}

// Run runs the job on the named runner, and returns the summary that it wrote. It needs Config.Output.
// A run that fails leaves the output folder as it was.
func (j *Job) Run(ctx context.Context, runner string) (*Summary, error) {
	return result.Run[Summary](ctx, runner, j.config.Memory, j.output, func(s beam.Scope) { j.Expand(s) })
}

// Discard removes the hidden files that a failed pipeline has left in the output folder. Run calls it by itself.
func (j *Job) Discard() {
	if j.config.Output != "" {
		j.output.Discard()
	}
}
