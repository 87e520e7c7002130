package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/wire"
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
func (j *Job) publish(s beam.Scope, out Outputs, account, members beam.PCollection) beam.PCollection {
	s = s.Scope("Publish")
	c := &j.config
	summarize := &summarizeFn{Layouts: j.Layouts(), K: c.Clusters.K, Model: c.Model, Device: c.Clusters.Device, Started: j.started}
	summary := beam.ParDo(s, summarize, account, beam.SideInput{Input: out.Model}, beam.SideInput{Input: members})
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
	Device  gpu.Choice
	Started time.Time
}

func (fn *summarizeFn) ProcessElement(a *account, model *kmeans.Model, m *members) (*Summary, error) {
	if err := whole("fixes in the matrix", m.Fixes, a.Rows.Kept); err != nil {
		return nil, err
	}
	device, err := gpu.Open(fn.Device)
	if err != nil {
		return nil, fault.Mark(err)
	}
	s := &Summary{
		FormatVersion: SummaryVersion, Rows: a.Rows, IDs: a.Tracks.IDs, TotalKm: a.Tracks.Km(), Teleports: a.Tracks.Teleports,
		Columns: fn.Layouts, Stationary: m.Rows[stationaryLabel], Unlabelled: m.Rows[unlabelled], Device: device.Name(),
		Notes: slices.Clone(a.Notes), Timings: Timings{Tracks: a.Made.Sub(fn.Started).Seconds()},
	}
	s.Timings.finish(fn.Started)
	for _, rows := range m.Rows {
		s.MatrixRows += rows
	}
	for i, centroid := range model.Centroids {
		s.Clusters = append(s.Clusters, Cluster{i, model.Labels[i], m.Rows[firstCluster+i], centroid[0], centroid[1], centroid[2]})
	}
	switch k := len(model.Centroids); {
	case fn.Model != "":
		s.Notes = append(s.Notes, "The clusters are those of "+fn.Model+".")
	case k < fn.K:
		s.Notes = append(s.Notes, fmt.Sprintf("k shrank from %d to %d, the number of distinct rows to cluster.", fn.K, k))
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
	s.Files = []string{"model.json"}
	unwritten := map[string]int64{"matrix": s.MatrixRows, "rejected": s.Rows.TotalRejected()}
	if fn.Fixes {
		unwritten["fixes"] = s.Rows.Kept + s.Rows.Filled
	}
	for table := range wire.Values(tables) {
		name := filepath.Base(table.Dir)
		if err := whole("rows written to "+name, table.Rows, unwritten[name]); err != nil {
			return nil, err
		}
		delete(unwritten, name)
		for _, part := range table.Parts {
			s.Files = append(s.Files, path.Join(name, part))
		}
	}
	if err := whole("tables left unwritten", int64(len(unwritten)), 0); err != nil {
		return nil, err
	}
	slices.Sort(s.Files)
	s.Timings.finish(fn.Started)
	err := cmp.Or(fn.stage("model.json", model), fn.stage(outdir.Summary, &s), ctx.Err())
	if err == nil {
		err = fn.Output.Commit()
	}
	return &s, fault.Mark(err)
}

func (fn *commitFn) stage(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(fn.Output.Staging, name), append(data, '\n'), 0o666)
}
