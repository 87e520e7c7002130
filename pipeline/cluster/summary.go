package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func init() { beam.RegisterDoFn(&commitFn{}) }

// SummaryVersion is the version of the format of summary.json.
const SummaryVersion = 1

// A Summary is the contents of summary.json.
type Summary struct {
	FormatVersion int       `json:"format_version"`
	Run           string    `json:"run"` // a random name
	Rows          Rows      `json:"rows"`
	Features      []string  `json:"features"`
	Clusters      []Cluster `json:"clusters"`
	// Silhouettes are the scores by which K was chosen, if it was.
	Silhouettes []kmeans.Silhouette `json:"silhouettes,omitempty"`
	Notes       []string            `json:"notes,omitempty"`

	Device     string   `json:"device"`
	DeviceNote string   `json:"device_note,omitempty"` // which GPU, or why none
	Timings    Timings  `json:"timings"`
	Files      []string `json:"files"` // the result's other files, relative to its folder
}

// Rows say where the input went. Read is Clustered + Missing.
type Rows struct {
	Read      int64            `json:"read"`
	Clustered int64            `json:"clustered"`
	Missing   int64            `json:"missing"`              // with a feature that is null, NaN or infinite
	MissingIn map[string]int64 `json:"missing_in,omitempty"` // by feature
}

// A Cluster is a centroid of the model, and how many rows of this run are nearest to it.
type Cluster struct {
	Cluster int   `json:"cluster"`
	Rows    int64 `json:"rows"`
}

// Timings are in seconds, by the clocks of the launcher and the workers.
type Timings struct {
	Total float64 `json:"total_s"`
}

type commitFn struct {
	Output  outdir.Dir
	Model   string
	K       int
	Started time.Time
}

func (fn *commitFn) ProcessElement(ctx context.Context, _ []byte, model *kmeans.Model, read *tableio.Count,
	counted func(**counts) bool, usages func(*gpu.Usage) bool, tables func(**tableio.Table) bool,
) (err error) {
	c, usage := new(counts), result.Usage(usages)
	counted(&c) // there are none if there were no rows
	s := &Summary{
		FormatVersion: SummaryVersion, Run: fn.Output.Run, Rows: Rows{Read: read.Rows, Missing: c.Missing, MissingIn: map[string]int64{}}, Features: model.Features,
		Silhouettes: model.Silhouettes, Notes: result.Notes(model, fn.Model, fn.K), Device: usage.Device(), DeviceNote: usage.Note(),
	}
	for i, rows := range tally.AddEach(make([]int64, len(model.Centroids)), c.Sizes) {
		s.Clusters, s.Rows.Clustered = append(s.Clusters, Cluster{i, rows}), s.Rows.Clustered+rows
	}
	for d, rows := range c.MissingIn {
		if rows > 0 {
			s.Rows.MissingIn[model.Features[d]] = rows
		}
	}
	if read.Suspect > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%d quoted cells span lines which look like rows. If those quotes are strays, remove them: each pair hides the rows between.", read.Suspect))
	}
	s.Files, err = result.Files(wire.Values(tables), map[string]int64{tableName: read.Rows})
	if err = cmp.Or(err, result.Whole("chunks left unread", read.Unread, 0), result.Whole("rows counted", s.Rows.Clustered+c.Missing, read.Rows)); err != nil {
		return err
	}
	switch {
	case read.Rows == 0:
		return fault.Report(ctx, fault.ErrNoRows)
	case s.Rows.Clustered == 0:
		worst := slices.Index(c.MissingIn, slices.Max(c.MissingIn))
		return fault.Report(ctx, fmt.Errorf("each of the %d rows lacks a value, %d of them in %q; choose other --columns", read.Rows, c.MissingIn[worst], model.Features[worst]))
	}
	s.Timings.Total = time.Since(fn.Started).Seconds()
	return result.Commit(ctx, fn.Output, model, s)
}
