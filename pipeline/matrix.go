package pipeline

import (
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// The labels of matrix rows.
const (
	Congested  = "Risk: Congested"
	Normal     = "Normal: Average"
	Efficient  = "Good: Efficient"
	Stationary = "Stationary"
)

const stationaryColumn = "stationary"

var (
	scoreField      = columnar.Field{Name: "final_score", Kind: columnar.Float64}
	stationaryField = columnar.Field{Name: stationaryColumn, Kind: columnar.Bool}
	labelField      = columnar.Field{Name: "label", Kind: columnar.String, Nullable: true}
)

// MatrixSchema returns the columns of the decision matrix.
func MatrixSchema() columnar.Schema {
	totals := slices.DeleteFunc(geo.TotalsSchema(), func(f columnar.Field) bool { return f.Name == "extent_m" })
	return append(totals, scoreField, columnar.Field{Name: "cluster", Kind: columnar.Int64, Nullable: true}, labelField)
}

type addMembersFn = tally.Fn[members, *members]

func init() {
	wire.Register[members]()
	for _, fn := range []any{&scoreFn{}, afterAudit, nameClusters, labelRows, &addMembersFn{}} {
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
	return b.With(
		columnar.Column{Field: scoreField, Floats: scores},
		columnar.Column{Field: stationaryField, Bools: stationary},
	)
}

// nameClusters calls a cluster congested or efficient only if its speed stands apart from its neighbour's.
func nameClusters(fitted *kmeans.Model) *kmeans.Model {
	m, k := *fitted, len(fitted.Means)
	apart := func(slower int) bool { return m.Means[slower][speedFeature] < 0.9*m.Means[slower+1][speedFeature] }
	m.Labels = slices.Repeat([]string{Normal}, k)
	if k > 1 && apart(0) {
		m.Labels[0] = Congested
	}
	if k > 1 && apart(k-2) {
		m.Labels[k-1] = Efficient
	}
	return &m
}

// members counts the rows of the matrix: those without a label, the stationary ones, and then each cluster's.
type members struct {
	Rows  []int64
	Fixes int64
}

const (
	unlabelled = iota
	stationaryLabel
	firstCluster
)

func (m *members) Add(o *members) {
	*m = members{tally.AddEach(m.Rows, o.Rows), m.Fixes + o.Fixes}
}

func label(s beam.Scope, assigned, model beam.PCollection) (matrix, counts beam.PCollection) {
	s = s.Scope("Label")
	matrix, counts = beam.ParDo2(s, labelRows, result.Within(s, assigned, "cluster"), beam.SideInput{Input: model})
	return matrix, combine.Globally(s, &addMembersFn{}, counts, combine.Auto())
}

func labelRows(b *columnar.Batch, model *kmeans.Model, emit func(*columnar.Batch), count func(*members)) error {
	labels := columnar.Column{
		Field: labelField, Dictionary: true, Text: columnar.TextOf(append([]string{unlabelled: "", stationaryLabel: Stationary}, model.Labels...)...),
		Codes: make([]uint32, b.Len()), Nulls: make([]bool, b.Len()),
	}
	rows, clusters := make([]int64, labels.Text.Len()), b.Column("cluster")
	for i, stationary := range b.Column(stationaryColumn).Bools {
		switch {
		case stationary:
			labels.Codes[i] = stationaryLabel
		case clusters.IsNull(i):
			labels.Nulls[i] = true
		default:
			labels.Codes[i] = firstCluster + uint32(clusters.Ints[i])
		}
		rows[labels.Codes[i]]++
	}
	var fixes int64
	for _, records := range b.Column("total_records").Ints {
		fixes += records
	}
	matrix, err := b.With(labels).Select(MatrixSchema())
	if err == nil {
		emit(matrix)
		count(&members{rows, fixes})
	}
	return err
}
