package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/pipeline/internal/report"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

type summarizeFn struct {
	Run     string
	Stage   Stage
	Layouts []Layout
	K       int
	Joins   bool // clusters that would share a label have become one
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
		Coverage: a.Coverage, Timezone: a.Timezone,
		Columns: fn.Layouts, Skipped: a.Skipped, Tables: a.Tables, Movement: movement(&all),
		MatrixRows: all.Rows, Stationary: m.of(stationaryLabel).Rows, Unlabelled: m.of(unlabelled).Rows,
		Silhouettes: model.Silhouettes, Device: usage.Device(), DeviceNote: usage.Note(),
		Notes: a.Notes, Timings: Timings{Tracks: max(a.Made.Sub(fn.Started).Seconds(), 0)},
	}
	if fn.Stage == MatrixStage {
		s.Stage = MatrixStage
	} else {
		s.Notes = slices.Concat(s.Notes, fn.clusterNotes(model, s))
	}
	s.Timings.finish(fn.Started)
	for i, label := range qualified(model.Labels) {
		t := m.of(firstCluster + i)
		s.Clusters = append(s.Clusters, Cluster{i, label, t.Rows, t.Mean(t.Metres) / 1000, t.Mean(t.SpeedSum) / 1000, t.Mean(t.Stuck), movement(t)})
	}
	return s, nil
}

func (fn *summarizeFn) clusterNotes(model *kmeans.Model, s *Summary) []string {
	k, clustered := len(model.Centroids), s.MatrixRows-s.Stationary-s.Unlabelled
	switch {
	case clustered == 0 && s.Coverage != nil && 2*s.Coverage.GapKm > s.TotalKm:
		return []string{"No row has a speed under way to cluster, since its travel is in gaps. If fixes so far apart are usual, raise --max-gap."}
	case clustered == 0 && fn.Model == "":
		return []string{"No row travels far enough to be clustered."}
	case fn.Joins && fn.Model == "" && k < fn.K && int64(k) < clustered:
		return []string{fmt.Sprintf("k shrank from %d to %d, the number of groups whose speeds are clearly apart.", fn.K, k)}
	}
	return result.Notes(model, fn.Model, fn.K)
}

func (t *Timings) finish(started time.Time) {
	t.Total = time.Since(started).Seconds()
	t.Clusters = t.Total - t.Tracks
}
