package pipeline

import (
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
