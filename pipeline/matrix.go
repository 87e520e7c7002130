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
	skipField       = columnar.Field{Name: "skip", Kind: columnar.Bool} // stationary, or without a speed
	labelField      = columnar.Field{Name: "label", Kind: columnar.String, Nullable: true}
)

// MatrixSchema returns the columns of the decision matrix. With Config.Stops, or a feature that needs them,
// stopped_seconds and moving_speed follow.
func MatrixSchema() columnar.Schema {
	totals := slices.DeleteFunc(geo.TotalsSchema(), func(f columnar.Field) bool { return f.Name == "extent_m" })
	return append(totals, scoreField, columnar.Field{Name: kmeans.ClusterColumn, Kind: columnar.Int64, Nullable: true}, labelField)
}

func (c *Config) matrixSchema() columnar.Schema {
	movement := geo.MovementSchema()
	switch {
	case c.Stage == MatrixStage:
		return append(MatrixSchema(), movement...)
	case c.Stops || slices.Contains(c.Features, movement[0].Name) || slices.Contains(c.Features, movement[1].Name):
		return append(MatrixSchema(), movement[:2]...)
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
	stuck, extent, speed := b.Column("stuck_count").Ints, b.Column("extent_m").Floats, b.Column("average_speed")
	scores, stationary := make([]float64, b.Len()), make([]bool, b.Len())
	for i, km := range b.Column("total_km").Floats {
		scores[i] = float64(km*fn.KmWeight) - float64(float64(stuck[i])*fn.StuckWeight)
		stationary[i] = extent[i] <= fn.StationaryWithin && !speed.IsNull(i)
	}
	return withStationary(b.With(columnar.Column{Field: scoreField, Floats: scores}), stationary)
}

func withStationary(b *columnar.Batch, stationary []bool) *columnar.Batch {
	skip := slices.Clone(stationary)
	for i, null := range b.Column("average_speed").Nulls {
		skip[i] = skip[i] || null
	}
	return b.With(columnar.Column{Field: stationaryField, Bools: stationary}, columnar.Column{Field: skipField, Bools: skip})
}

type selectFn struct{ Schema columnar.Schema }

func (fn *selectFn) ProcessElement(b *columnar.Batch) (*columnar.Batch, error) {
	return b.Select(fn.Schema)
}
