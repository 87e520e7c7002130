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
func (j *Job) publish(s beam.Scope, m measured, labelled, model, members, usage beam.PCollection) beam.PCollection {
	s = s.Scope("Publish")
	c, out := &j.config, m.tables
	summarize := &summarizeFn{Run: j.ID(), Stage: c.Stage, Layouts: j.Layouts(), K: c.Clusters.K, Joins: c.joinsClusters(), Model: c.Model, Started: j.started}
	summary := beam.ParDo(s, summarize, beam.Impulse(s), beam.SideInput{Input: m.account}, beam.SideInput{Input: model}, beam.SideInput{Input: members}, beam.SideInput{Input: usage})
	if c.Output == "" {
		return summary
	}
	commit := &commitFn{Output: j.output, Started: j.started, Report: c.Report && c.Stage != MatrixStage, Reported: j.reportedRun()}
	var tables []beam.PCollection
	write := func(wanted bool, name string, table beam.PCollection, p tableio.Params) {
		if wanted {
			p.Dir, p.Format = j.output.Staged(name), cmp.Or(p.Format, c.Format)
			commit.Tables, tables = append(commit.Tables, name), append(tables, tableio.Write(s.Scope(name), table, p))
		}
	}
	matrix, fromFixes := tableio.Params{Schema: j.matrixSchema()}, j.first == nil
	if c.Stage == MatrixStage {
		commit.Settings, matrix.Format = c.matrixSettings(), tableio.Parquet
	} else if !fromFixes {
		commit.CopyFrom, commit.Copies = j.first.folder, j.first.others
	}
	write(true, outdir.Matrix, labelled, matrix)
	write(fromFixes, outdir.Rejected, out.Rejected, tableio.Params{Schema: geo.RejectedSchema()})
	write(fromFixes && c.Fixes, outdir.Fixes, out.Fixes, tableio.Params{Schema: geo.FixesSchema()})
	write(fromFixes && c.Stops, outdir.Stops, out.Stops, tableio.Params{Schema: geo.StopsSchema(), Geometry: tableio.Point("lon", "lat")})
	write(fromFixes && c.Trips, outdir.Trips, out.Trips, tableio.Params{Schema: geo.TripsSchema(), Geometry: tableio.Line("start_lon", "start_lat", "end_lon", "end_lat")})
	write(fromFixes && c.HotSpots, outdir.HotSpots, out.HotSpots, tableio.Params{Schema: geo.HotSpotsSchema(), Geometry: tableio.Box("west", "south", "east", "north")})

	digests := []beam.PCollection{beam.Create(s, new(report.Digest))}
	if commit.Report {
		digests = append(digests, beam.ParDo(s, &digestFn{}, labelled))
	}
	if m.digest.IsValid() {
		digests = append(digests, m.digest)
	}
	digest := combine.Globally(s, &addDigestsFn{}, beam.Flatten(s, digests...), combine.Auto())
	return beam.ParDo(s, commit, summary, beam.SideInput{Input: model}, beam.SideInput{Input: digest}, beam.SideInput{Input: beam.Flatten(s, tables...)})
}

type commitFn struct {
	Output   outdir.Dir
	Tables   []string
	CopyFrom string // the folder of the first stage
	Copies   []store.Object
	Settings map[string]string // of MatrixStage
	Report   bool
	Reported report.Run
	Started  time.Time
}

func (fn *commitFn) ProcessElement(ctx context.Context, draft *Summary, model *kmeans.Model, digest *report.Digest, tables func(**tableio.Table) bool) (*Summary, error) {
	s := *draft
	s.Clusters = append([]Cluster{}, s.Clusters...) // so that none is [] and not null
	rows := map[string]int64{outdir.Matrix: s.MatrixRows, outdir.Rejected: s.Rows.TotalRejected(), outdir.Fixes: s.Rows.Kept + s.Rows.Filled}
	maps.Copy(rows, s.Tables)
	maps.DeleteFunc(rows, func(table string, _ int64) bool { return !slices.Contains(fn.Tables, table) })
	written, err := result.Files(wire.Values(tables), rows)
	if err != nil {
		return nil, err
	}
	if fn.Settings != nil {
		if s.Handover, err = fn.handover(ctx, digest, written, s.Timezone); err != nil {
			return nil, fault.Report(ctx, err)
		}
	}
	for _, o := range fn.Copies {
		written = append(written, o.Path)
	}
	if fn.Report {
		run := fn.Reported
		run.Timezone = s.Timezone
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

func (fn *commitFn) handover(ctx context.Context, digest *report.Digest, written []string, timezone string) (*Handover, error) {
	encoded, _ := json.Marshal(digest) // which has only text and whole numbers at this stage
	h := &Handover{fn.Settings, map[string]int64{}, encoded, fn.Reported.SketchOneIn, timezone}
	parts, err := versions(ctx, fn.Output.Staged(""), slices.DeleteFunc(slices.Clone(written), func(file string) bool { return path.Dir(file) == "." }))
	for _, part := range parts {
		h.Sizes[part.Path] = part.Size
	}
	return h, err
}
