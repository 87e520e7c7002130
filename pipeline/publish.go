package pipeline

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func init() {
	wire.Register[Summary]()
	beam.RegisterDoFn(&summarizeFn{})
	beam.RegisterDoFn(&commitFn{})
}

// publish sums the run up and, if there is an output folder, writes the tables and commits them.
func (j *Job) publish(s beam.Scope, out Outputs, account, members, usage beam.PCollection) beam.PCollection {
	s = s.Scope("Publish")
	c := &j.config
	summarize := &summarizeFn{Layouts: j.Layouts(), K: c.Clusters.K, Model: c.Model, Started: j.started}
	summary := beam.ParDo(s, summarize, account, beam.SideInput{Input: out.Model}, beam.SideInput{Input: members}, beam.SideInput{Input: usage})
	if c.Output == "" {
		return summary
	}
	write := func(name string, table beam.PCollection, schema columnar.Schema) beam.PCollection {
		return tableio.Write(s.Scope(name), table, tableio.Params{Dir: filepath.Join(j.output.Staging, name), Format: c.Format, Schema: schema})
	}
	tables := []beam.PCollection{write("matrix", out.Matrix, MatrixSchema()), write("rejected", out.Rejected, geo.RejectedSchema())}
	if c.Fixes {
		tables = append(tables, write("fixes", out.Fixes, geo.FixesSchema()))
	}
	return beam.ParDo(s, &commitFn{j.output, c.Fixes, j.started}, summary, beam.SideInput{Input: out.Model}, beam.SideInput{Input: beam.Flatten(s, tables...)})
}

type summarizeFn struct {
	Layouts []Layout
	K       int
	Model   string
	Started time.Time
}

func (fn *summarizeFn) ProcessElement(a *account, model *kmeans.Model, m *members, usages func(*gpu.Usage) bool) (*Summary, error) {
	if err := result.Whole("fixes in the matrix", m.Fixes, a.Rows.Kept); err != nil {
		return nil, err
	}
	usage := result.Usage(usages)
	s := &Summary{
		FormatVersion: SummaryVersion, Rows: a.Rows, IDs: a.Tracks.IDs, TotalKm: a.Tracks.Km(), Teleports: a.Tracks.Teleports,
		Columns: fn.Layouts, Stationary: m.Rows[stationaryLabel], Unlabelled: m.Rows[unlabelled],
		Silhouettes: model.Silhouettes, Device: usage.Device(), DeviceNote: usage.Note(),
		Notes: slices.Concat(a.Notes, result.Notes(model, fn.Model, fn.K)), Timings: Timings{Tracks: a.Made.Sub(fn.Started).Seconds()},
	}
	s.Timings.finish(fn.Started)
	for _, rows := range m.Rows {
		s.MatrixRows += rows
	}
	for i, centroid := range model.Centroids {
		s.Clusters = append(s.Clusters, Cluster{i, model.Labels[i], m.Rows[firstCluster+i], centroid[0], centroid[1], centroid[2]})
	}
	return s, nil
}

func (t *Timings) finish(started time.Time) {
	t.Total = time.Since(started).Seconds()
	t.Clusters = t.Total - t.Tracks
}

type commitFn struct {
	Output  outdir.Dir
	Fixes   bool
	Started time.Time
}

func (fn *commitFn) ProcessElement(ctx context.Context, draft *Summary, model *kmeans.Model, tables func(**tableio.Table) bool) (*Summary, error) {
	s := *draft
	s.Clusters = append([]Cluster{}, s.Clusters...) // so that none is [] and not null
	rows := map[string]int64{"matrix": s.MatrixRows, "rejected": s.Rows.TotalRejected()}
	if fn.Fixes {
		rows["fixes"] = s.Rows.Kept + s.Rows.Filled
	}
	var err error
	if s.Files, err = result.Files(wire.Values(tables), rows); err != nil {
		return nil, err
	}
	s.Timings.finish(fn.Started)
	return &s, result.Commit(ctx, fn.Output, model, &s)
}
