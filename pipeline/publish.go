package pipeline

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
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
	summarize := &summarizeFn{Run: j.ID(), Stage: c.Stage, Layouts: j.Layouts(), K: c.Clusters.K, Model: c.Model, Started: j.started}
	summary := beam.ParDo(s, summarize, beam.Impulse(s), beam.SideInput{Input: account}, beam.SideInput{Input: out.Model}, beam.SideInput{Input: members}, beam.SideInput{Input: usage})
	if c.Output == "" {
		return summary
	}
	commit := &commitFn{Output: j.output, Started: j.started}
	var tables []beam.PCollection
	write := func(name string, table beam.PCollection, schema columnar.Schema, format tableio.Format) {
		commit.Tables = append(commit.Tables, name)
		tables = append(tables, tableio.Write(s.Scope(name), table, tableio.Params{Dir: j.output.Staged(name), Format: format, Schema: schema}))
	}
	if c.Stage == MatrixStage {
		commit.Settings = c.matrixSettings()
		write("matrix", out.Matrix, MatrixSchema(), tableio.Parquet)
	} else {
		write("matrix", out.Matrix, MatrixSchema(), c.Format)
	}
	if j.first != nil {
		commit.CopyFrom, commit.Copies = j.first.folder, j.first.others
	} else if write("rejected", out.Rejected, geo.RejectedSchema(), c.Format); c.Fixes {
		write("fixes", out.Fixes, geo.FixesSchema(), c.Format)
	}
	return beam.ParDo(s, commit, summary, beam.SideInput{Input: out.Model}, beam.SideInput{Input: beam.Flatten(s, tables...)})
}

type summarizeFn struct {
	Run     string
	Stage   Stage
	Layouts []Layout
	K       int
	Model   string
	Started time.Time
}

func (fn *summarizeFn) ProcessElement(_ []byte, a *account, model *kmeans.Model, m *members, usages func(*gpu.Usage) bool) (*Summary, error) {
	if err := result.Whole("fixes in the matrix", m.Fixes, a.Rows.Kept); err != nil {
		return nil, err
	}
	usage := result.Usage(usages)
	s := &Summary{
		FormatVersion: SummaryVersion, Run: fn.Run, Rows: a.Rows, IDs: a.IDs, TotalKm: a.TotalKm, Teleports: a.Teleports,
		Columns: fn.Layouts, Skipped: a.Skipped, Stationary: m.Rows[stationaryLabel], Unlabelled: m.Rows[unlabelled],
		Silhouettes: model.Silhouettes, Device: usage.Device(), DeviceNote: usage.Note(),
		Notes: a.Notes, Timings: Timings{Tracks: max(a.Made.Sub(fn.Started).Seconds(), 0)},
	}
	if fn.Stage == MatrixStage {
		s.Stage = MatrixStage
	} else {
		s.Notes = slices.Concat(s.Notes, result.Notes(model, fn.Model, fn.K))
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
	Output   outdir.Dir
	Tables   []string
	CopyFrom string // the folder of the first stage
	Copies   []store.Object
	Settings map[string]string // of MatrixStage
	Started  time.Time
}

func (fn *commitFn) ProcessElement(ctx context.Context, draft *Summary, model *kmeans.Model, tables func(**tableio.Table) bool) (*Summary, error) {
	s := *draft
	s.Clusters = append([]Cluster{}, s.Clusters...) // so that none is [] and not null
	rows := map[string]int64{"matrix": s.MatrixRows, "rejected": s.Rows.TotalRejected(), "fixes": s.Rows.Kept + s.Rows.Filled}
	maps.DeleteFunc(rows, func(table string, _ int64) bool { return !slices.Contains(fn.Tables, table) })
	written, err := result.Files(wire.Values(tables), rows)
	if err != nil {
		return nil, err
	}
	if fn.Settings != nil {
		s.Handover = &Handover{fn.Settings, map[string]int64{}}
		parts, err := versions(ctx, fn.Output.Staged(""), slices.DeleteFunc(slices.Clone(written), func(file string) bool { return path.Dir(file) == "." }))
		if err != nil {
			return nil, fault.Report(ctx, err)
		}
		for _, part := range parts {
			s.Handover.Sizes[part.Path] = part.Size
		}
	}
	for _, o := range fn.Copies {
		written = append(written, o.Path)
	}
	s.Files = slices.Sorted(slices.Values(written))
	if err := copyTables(ctx, fn.CopyFrom, fn.Copies, fn.Output); err != nil {
		return nil, fault.Report(ctx, err)
	}
	s.Timings.finish(fn.Started)
	return &s, result.Commit(ctx, fn.Output, model, &s)
}
