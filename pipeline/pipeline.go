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
	if err := c.Validate(); err != nil {
		return nil, err
	}
	if err := j.open(ctx); err != nil {
		return nil, err
	}
	return j, nil
}

// open finds the model, the output folder and the input, and completes the configuration with what they say.
func (j *Job) open(ctx context.Context) (err error) {
	c := &j.config
	if j.model, err = c.savedModel(ctx); err != nil {
		return err
	}
	if c.Output != "" {
		c.Source.Exclude = c.Output
		if j.output, err = outdir.Prepare(ctx, c.Output, c.Overwrite, c.extras()...); err != nil {
			return err
		}
	}
	if c.Stage == LabelStage {
		j.first, err = openFirstStage(ctx, c)
	} else {
		source := c.Source
		source.MaxBad = 1 // The audit judges the files, together with the tracks.
		j.Source, err = fixio.Inspect(ctx, source)
	}
	return err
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
func (j *Job) Expand(s beam.Scope) Outputs {
	s = s.Scope("trackbeam")
	var m measured
	if j.first != nil {
		m = j.first.read(s, &j.config)
	} else {
		m = j.measure(s)
	}

	// Rule 9 fits one model to the whole matrix, ranks its clusters by speed, and labels each row.
	clusters := j.cluster(s, m)
	assigned, model := clusters.Assigned, clusters.Model
	labelled, members := label(s, assigned, model)

	out := m.tables
	out.Matrix, out.Model = beam.ParDo(s, &selectFn{j.matrixSchema()}, labelled), model
	out.Summary = j.publish(s, m, labelled, model, members, clusters.Usage)
	return out
}

// measured is what rules 1 to 8 make of the input.
type measured struct {
	scored   beam.PCollection // the matrix, without clusters
	mostRows int64            // that it can have
	tables   Outputs          // the others
	account  beam.PCollection // of all rows
	digest   beam.PCollection // for the report, if there is to be one
}

func (j *Job) measure(s beam.Scope) measured {
	c := &j.config

	// Rule 1 rejects bad rows.
	fixes := fixio.Read(s, j.Source)

	// Rules 2 to 8 order each id's fixes, drop the wrong ones, fill blanks, find stops, measure, and add up by city and id.
	rules, want := j.analysis()
	tracks := geo.Analyze(s, fixes.Blocks, rules, want, slices.Concat([]lag.Option{j.Source.Shuffle()}, c.Shuffle)...)

	// Every row is accounted for, and a misread file is never a result.
	account := audit(s, j.Source, fixes.Census, tracks.Tally, c, hoursOf(rules, want))

	// A city is shown in its most frequent spelling.
	spell := func(name string, table beam.PCollection) beam.PCollection {
		return fixio.SpellCities(s.Scope(name), table, fixes.Census)
	}
	scored := score(s, spell("Matrix", columnar.Rebatch(s, tracks.Totals, matrixBatches)), account, c)
	tables := Outputs{
		Rejected: beam.Flatten(s, fixes.Rejected, spell("Rejected", tracks.Rejected)),
		Fixes:    spell("Fixes", tracks.Fixes),
		HotSpots: tracks.HotSpots,
	}
	if c.Stops {
		tables.Stops = spell("Stops", tracks.Stops)
	}
	if c.Trips {
		tables.Trips = spell("Trips", tracks.Trips)
	}
	return measured{scored, j.Source.MostRows(), tables, account, digestTracks(s, tracks.Sketch, tables.Rejected)}
}

// analysis returns the thresholds of the rules, and the tables that are wanted of them.
func (j *Job) analysis() (geo.Params, geo.Tables) {
	c, rules := &j.config, j.config.Tracks
	cities, zone := j.Source.Timezones()
	if c.Source.Timezone != "" {
		rules.Timezone = cmp.Or(rules.Timezone, zone)
	}
	return rules, geo.Tables{Fixes: c.Fixes, Stops: c.Stops, Trips: c.Trips, HotSpots: c.HotSpots, SketchOneIn: j.sketchOneIn(), CityZones: cities}
}

// hoursOf names the zone of the hours of the day, or is empty if the input decides.
func hoursOf(rules geo.Params, want geo.Tables) string {
	if len(want.CityZones) > 0 {
		return "each city's own time"
	}
	return rules.Timezone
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
