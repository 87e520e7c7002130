package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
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
	"github.com/trackbeam/trackbeam/pipeline/internal/report"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/combine"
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
func (j *Job) publish(s beam.Scope, out Outputs, account, members, usage, digest beam.PCollection) beam.PCollection {
	s = s.Scope("Publish")
	c := &j.config
	summarize := &summarizeFn{Run: j.ID(), Stage: c.Stage, Layouts: j.Layouts(), K: c.Clusters.K, Model: c.Model, Started: j.started}
	summary := beam.ParDo(s, summarize, beam.Impulse(s), beam.SideInput{Input: account}, beam.SideInput{Input: out.Model}, beam.SideInput{Input: members}, beam.SideInput{Input: usage})
	if c.Output == "" {
		return summary
	}
	commit := &commitFn{Output: j.output, Started: j.started}
	var tables []beam.PCollection
	write := func(wanted bool, name string, table beam.PCollection, p tableio.Params) {
		if p.Dir, p.Format = j.output.Staged(name), cmp.Or(p.Format, c.Format); wanted {
			commit.Tables, tables = append(commit.Tables, name), append(tables, tableio.Write(s.Scope(name), table, p))
		}
	}
	matrix, measured := tableio.Params{Schema: c.matrixSchema()}, j.first == nil
	if c.Stage == MatrixStage {
		commit.Settings, matrix.Format = c.matrixSettings(), tableio.Parquet
	} else if !measured {
		commit.CopyFrom, commit.Copies = j.first.folder, j.first.others
	}
	write(true, "matrix", out.Matrix, matrix)
	write(measured, "rejected", out.Rejected, tableio.Params{Schema: geo.RejectedSchema()})
	write(measured && c.Fixes, "fixes", out.Fixes, tableio.Params{Schema: geo.FixesSchema()})
	write(measured && c.Stops, "stops", out.Stops, tableio.Params{Schema: geo.StopsSchema(), Geometry: tableio.Point("lon", "lat")})
	write(measured && c.Trips, "trips", out.Trips, tableio.Params{Schema: geo.TripsSchema(), Geometry: tableio.Line("start_lon", "start_lat", "end_lon", "end_lat")})
	write(measured && c.HotSpots, "hotspots", out.HotSpots, tableio.Params{Schema: geo.HotSpotsSchema(), Geometry: tableio.Box("west", "south", "east", "north")})

	digests := []beam.PCollection{beam.Create(s, new(report.Digest))}
	if commit.Report = c.Report && c.Stage != MatrixStage; commit.Report {
		digests = append(digests, beam.ParDo(s, &digestFn{}, out.Matrix))
	}
	if commit.Run = j.reportedRun(); digest.IsValid() {
		digests = append(digests, digest)
	}
	digest = combine.Globally(s, &addDigestsFn{}, beam.Flatten(s, digests...), combine.Auto())
	return beam.ParDo(s, commit, summary, beam.SideInput{Input: out.Model}, beam.SideInput{Input: digest}, beam.SideInput{Input: beam.Flatten(s, tables...)})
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
	var all report.Totals
	for i := range m.Groups {
		all.Add(&m.Groups[i])
	}
	movement := func(t *report.Totals) Movement { return Movement{t.MovingSpeed(), t.StoppedShare(), t.Parked} }
	if err := result.Whole("fixes in the matrix", all.Fixes, a.Rows.Kept); err != nil {
		return nil, err
	}
	usage := result.Usage(usages)
	s := &Summary{
		FormatVersion: SummaryVersion, Run: fn.Run, Rows: a.Rows, IDs: a.IDs, TotalKm: a.TotalKm, Teleports: a.Teleports,
		Columns: fn.Layouts, Skipped: a.Skipped, Tables: a.Tables, Movement: movement(&all),
		MatrixRows: all.Rows, Stationary: m.of(stationaryLabel).Rows, Unlabelled: m.of(unlabelled).Rows,
		Silhouettes: model.Silhouettes, Device: usage.Device(), DeviceNote: usage.Note(),
		Notes: a.Notes, Timings: Timings{Tracks: max(a.Made.Sub(fn.Started).Seconds(), 0)},
	}
	if fn.Stage == MatrixStage {
		s.Stage = MatrixStage
	} else {
		s.Notes = slices.Concat(s.Notes, result.Notes(model, fn.Model, fn.K))
	}
	s.Timings.finish(fn.Started)
	for i, centroid := range model.Centroids {
		t := m.of(firstCluster + i)
		value := func(feature string, mean float64) float64 {
			if place := slices.Index(model.Features, feature); place >= 0 {
				return centroid[place]
			}
			return mean
		}
		s.Clusters = append(s.Clusters, Cluster{
			i, model.Labels[i], t.Rows, value("total_km", t.Mean(t.Metres)/1000), value("average_speed", t.Mean(t.SpeedSum)/1000), value("stuck_count", t.Mean(t.Stuck)), movement(t),
		})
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
	Report   bool
	Run      report.Run
	Started  time.Time
}

func (fn *commitFn) ProcessElement(ctx context.Context, draft *Summary, model *kmeans.Model, digest *report.Digest, tables func(**tableio.Table) bool) (*Summary, error) {
	s := *draft
	s.Clusters = append([]Cluster{}, s.Clusters...) // so that none is [] and not null
	rows := map[string]int64{"matrix": s.MatrixRows, "rejected": s.Rows.TotalRejected(), "fixes": s.Rows.Kept + s.Rows.Filled}
	maps.Copy(rows, s.Tables)
	maps.DeleteFunc(rows, func(table string, _ int64) bool { return !slices.Contains(fn.Tables, table) })
	written, err := result.Files(wire.Values(tables), rows)
	if err != nil {
		return nil, err
	}
	if fn.Settings != nil {
		encoded, _ := json.Marshal(digest) // which has only text and whole numbers at this stage
		s.Handover = &Handover{fn.Settings, map[string]int64{}, encoded, fn.Run.SketchOneIn, fn.Run.Timezone}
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
	if fn.Report {
		run := fn.Run
		run.Summary, run.Findings, run.Features, written = &s, s.findings(), model.Features, append(written, outdir.Report)
		page, err := report.Render(run, digest)
		if err = cmp.Or(err, store.WriteFile(ctx, fn.Output.Staged(outdir.Report), page)); err != nil {
			return nil, fault.Report(ctx, err)
		}
	}
	s.Files = slices.Sorted(slices.Values(written))
	if err := copyTables(ctx, fn.CopyFrom, fn.Copies, fn.Output); err != nil {
		return nil, fault.Report(ctx, err)
	}
	s.Timings.finish(fn.Started)
	return &s, result.Commit(ctx, fn.Output, model, &s)
}
