// Package cluster is the job that clusters any table: a file in; each row's cluster, a model and a summary out.
//
// The program imports a Beam runner and calls beam.Init first.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// Config is everything that the job can be told. Start from DefaultConfig.
type Config struct {
	Inputs   []string // files, folders and globs
	Columns  []string // to cluster on; if nil, all that hold numbers
	Keep     []string // to copy to the output
	Encoding string   // of text files without a byte-order mark; UTF-8 if empty

	// Clusters steers K-Means. Its Features, Skip, OrderBy, Distance and MostRows are the job's to set.
	Clusters  kmeans.Params
	FirstRows bool   // run plain Lloyd rounds from the first K rows
	Model     string // a model.json to assign with, instead of fitting

	Output    string // a folder
	Format    tableio.Format
	Overwrite bool

	// Memory is as in package pipeline, but does not cover a fit on one worker: Clusters.ExactValues bounds that.
	Memory int64
}

// DefaultConfig returns the defaults for reading the given files, folders and globs.
func DefaultConfig(inputs ...string) Config {
	return Config{Inputs: inputs, Clusters: kmeans.DefaultParams(), Format: tableio.Parquet}
}

// Validate reports the first setting that makes no sense. It does not look at any file.
func (c *Config) Validate() error {
	var own error
	switch {
	case len(c.Inputs) == 0:
		own = fault.ErrNoInput
	case c.Output == "":
		own = result.ErrNoOutput
	case c.FirstRows && c.Clusters.K == kmeans.AutoK:
		own = errors.New("--init=first needs a number for --k")
	case c.Model != "" && c.Columns != nil:
		own = errors.New("a model names its own columns: leave out --columns or --model")
	}
	p := c.Clusters
	p.Features, p.OrderBy, p.Start = []string{"any"}, "", nil
	return cmp.Or(own, store.Check(c.Output), result.CheckMemory(c.Memory), p.Validate(), c.Format.Validate())
}

// A Job is a Config that has been checked against its files. It is good for one run.
type Job struct {
	Source *tableio.Source // the files and the columns chosen

	config  Config
	model   *kmeans.Model
	output  outdir.Dir
	started time.Time
}

// New validates the configuration, inspects the input and checks that the output folder is free.
func New(ctx context.Context, c Config) (_ *Job, err error) {
	j := &Job{config: c, started: time.Now()}
	if err = c.Validate(); err != nil {
		return nil, err
	}
	if c.Model != "" {
		if j.model, err = kmeans.ReadModel(ctx, c.Model); err != nil {
			return nil, err
		}
		if c.Columns = j.model.Features; len(j.model.Centroids) == 0 {
			return nil, fmt.Errorf("%s: the model has no clusters", c.Model)
		}
	}
	if j.output, err = outdir.Prepare(ctx, c.Output, c.Overwrite); err != nil {
		return nil, err
	}
	if j.Source, err = tableio.Inspect(ctx, tableio.SourceParams{Inputs: c.Inputs, Exclude: c.Output, Encoding: c.Encoding, Numbers: c.Columns, Others: c.Keep}); err != nil {
		return nil, err
	}
	p := &j.config.Clusters
	p.Features, p.Skip, p.OrderBy, p.Distance, p.MostRows = j.Source.Numbers, "", "", true, j.Source.MostRows()
	if err = p.Validate(); err != nil {
		return nil, fmt.Errorf("%w; choose with --columns", err)
	}
	if c.FirstRows && j.model == nil {
		p.Start, err = firstRows(ctx, j.Source, p.K)
	}
	return j, err
}

// firstRows returns up to k rows that have no missing value.
func firstRows(ctx context.Context, source *tableio.Source, k int) (rows [][]float64, err error) {
	err = source.Head(ctx, func(b *columnar.Batch) bool {
		for i := 0; i < b.Len() && len(rows) < k; i++ {
			row := make([]float64, len(source.Numbers))
			for d := range row {
				row[d] = valueOf(&b.Columns[d], i)
			}
			if !slices.ContainsFunc(row, math.IsNaN) {
				rows = append(rows, row)
			}
		}
		return len(rows) < k
	})
	return rows, err
}

// valueOf returns NaN for a value that cannot be clustered.
func valueOf(c *columnar.Column, row int) float64 {
	switch {
	case !c.IsNull(row) && c.Kind == columnar.Int64:
		return float64(c.Ints[row])
	case c.IsNull(row) || math.IsInf(c.Floats[row], 0):
		return math.NaN()
	}
	return c.Floats[row]
}

// Run runs the job on the named runner, and returns the summary that it wrote.
// A run that fails leaves the output folder as it was.
func (j *Job) Run(ctx context.Context, runner string) (*Summary, error) {
	return result.Run[Summary](ctx, runner, j.config.Memory, j.output, j.Expand)
}

// Expand adds the job to a pipeline as one composite transform.
func (j *Job) Expand(s beam.Scope) {
	s, c := s.Scope("trackbeam.cluster"), &j.config
	batches, read := tableio.Read(s, j.Source)
	out := kmeans.Cluster(s, beam.ParDo(s, setAside, result.Within(s, batches)), j.model, c.Clusters)
	rows, counts, schema := tabulate(s, out.Assigned, j.Source, c.Keep)
	table := tableio.Write(s, rows, tableio.Params{Dir: j.output.Staged(tableName), Format: c.Format, Schema: schema})
	beam.ParDo0(s, &commitFn{j.output, c.Model, c.Clusters.K, j.started}, beam.Impulse(s), beam.SideInput{Input: out.Model},
		beam.SideInput{Input: read}, beam.SideInput{Input: counts}, beam.SideInput{Input: out.Usage}, beam.SideInput{Input: table})
}

// ID returns what the job's summary will have as its Run.
func (j *Job) ID() string { return j.output.Run }

// Discard removes the hidden files that a failed pipeline has left in the output folder. Run calls it by itself.
func (j *Job) Discard() { j.output.Discard() }
