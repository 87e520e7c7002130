package pipeline

import (
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

var (
	scoreField      = columnar.Field{Name: "final_score", Kind: columnar.Float64}
	stationaryField = columnar.Field{Name: "stationary", Kind: columnar.Bool}
	skipField       = columnar.Field{Name: "skip", Kind: columnar.Bool} // stationary, or with too little travel
	labelField      = columnar.Field{Name: "label", Kind: columnar.String, Nullable: true}
)

// MatrixSchema returns the columns of the decision matrix.
func MatrixSchema() columnar.Schema {
	return slices.Concat(
		ofTotals("city", "id", "total_km", "total_records", "stuck_count", "teleport_count", "average_speed"),
		columnar.Schema{scoreField, {Name: kmeans.ClusterColumn, Kind: columnar.Int64, Nullable: true}, labelField},
		ofTotals("stopped_seconds", movingSpeed, "drift_km", "gap_km"),
	)
}

// handoverSchema returns the columns of the matrix that MatrixStage writes.
func handoverSchema() columnar.Schema {
	return append(MatrixSchema(), ofTotals("tracked_seconds", intervalColumn)...)
}

func ofTotals(names ...string) columnar.Schema {
	return slices.DeleteFunc(geo.TotalsSchema(), func(f columnar.Field) bool { return !slices.Contains(names, f.Name) })
}

func (j *Job) matrixSchema() columnar.Schema {
	switch {
	case j.config.Stage == MatrixStage:
		return handoverSchema()
	case j.first != nil:
		return j.first.has(MatrixSchema())
	}
	return MatrixSchema()
}

func init() {
	for _, fn := range []any{&scoreFn{}, afterAudit, &selectFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// score waits for the account, so that nothing is made of a misread input.
func score(s beam.Scope, totals, account beam.PCollection, c *Config) beam.PCollection {
	s = s.Scope("Score")
	scored := result.Within(s, beam.ParDo(s, &scoreFn{c.KmWeight, c.StuckWeight, c.StationaryWithin}, totals))
	return beam.ParDo(s, afterAudit, scored, beam.SideInput{Input: account})
}

func afterAudit(b *columnar.Batch, _ *account) *columnar.Batch { return b }

type scoreFn struct{ KmWeight, StuckWeight, StationaryWithin float64 }

func (fn *scoreFn) ProcessElement(b *columnar.Batch) *columnar.Batch {
	stuck, idKm, stopped := b.Column("stuck_count").Ints, b.Column("id_km").Floats, b.Column("stopped_seconds").Floats
	scores, stationary := make([]float64, b.Len()), make([]bool, b.Len())
	for i, km := range b.Column("total_km").Floats {
		scores[i] = float64(km*fn.KmWeight) - float64(float64(stuck[i])*fn.StuckWeight)
		stationary[i] = stopped[i] > 0 && idKm[i]*1000 <= fn.StationaryWithin
	}
	return withStationary(b.With(columnar.Column{Field: scoreField, Floats: scores}), stationary, fn.StationaryWithin)
}

// withStationary also marks the rows that are not to be clustered: those that travel too few metres to have a speed.
func withStationary(b *columnar.Batch, stationary []bool, within float64) *columnar.Batch {
	skip, rows := slices.Clone(stationary), travelOf(b)
	for i := range skip {
		skip[i] = skip[i] || !rows.showsSpeed(i, within)
	}
	return b.With(columnar.Column{Field: stationaryField, Bools: stationary}, columnar.Column{Field: skipField, Bools: skip})
}

// travel is the columns that say how much of a row's travel was seen.
type travel struct {
	fixes                           []int64
	km, stopped, tracked, intervals []float64
	average, moving                 *columnar.Column
}

func travelOf(b *columnar.Batch) travel {
	return travel{
		fixes: b.Column("total_records").Ints, km: b.Column("total_km").Floats,
		stopped: b.Column("stopped_seconds").Floats, tracked: b.Column("tracked_seconds").Floats, intervals: intervalsOf(b),
		average: b.Column("average_speed"), moving: b.Column(movingSpeed),
	}
}

// showsSpeed reports whether a row covers more than so many metres under way or, if it has only gaps and stops, in all.
func (t *travel) showsSpeed(row int, metres float64) bool {
	if t.fixes[row] == 0 {
		return false // A stream's row has only the end of a track, which waited.
	}
	if t.moving.IsNull(row) {
		return !t.average.IsNull(row) && t.km[row]*1000 > metres
	}
	seconds := t.tracked[row] - t.stopped[row]
	if t.stopped[row] > 9*seconds && seconds < 10*t.intervals[row] {
		metres *= 10 // A few steps in so much parking can be stray fixes.
	}
	return t.moving.Floats[row]*seconds > metres*3.6
}

type selectFn struct{ Schema columnar.Schema }

func (fn *selectFn) ProcessElement(b *columnar.Batch) (*columnar.Batch, error) {
	return b.Select(fn.Schema)
}
