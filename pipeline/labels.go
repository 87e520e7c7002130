package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

type addMembersFn = tally.Fn[members, *members]

func init() {
	wire.Register[members]()
	for _, fn := range []any{&nameClustersFn{}, countMembers, nameByMembers, renumber, labelRows, withLabels, &addMembersFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// cluster assigns the matrix's rows by the saved model, or else by one that it fits and labels.
func (j *Job) cluster(s beam.Scope, m measured) kmeans.Outputs {
	params := j.config.clusterParams()
	params.MostRows = m.mostRows
	marked, counts := markOutliers(s, m.scored)
	if j.model != nil {
		return kmeans.Cluster(s, marked, j.model, params)
	}
	steering, onSpeed := kmeans.Steering{SkipInFit: unfitField.Name}, slices.Equal(params.Features, usualFeatures)
	if onSpeed {
		steering.Revise = func(s beam.Scope, fitted beam.PCollection) beam.PCollection {
			return beam.ParDo(s, &nameClustersFn{j.config.joinsClusters(), params.K}, beam.Impulse(s), beam.SideInput{Input: fitted}, beam.SideInput{Input: counts})
		}
	}
	out := kmeans.ClusterWith(s, marked, params, steering)
	if !onSpeed {
		out.Assigned, out.Model = rankClusters(s, out.Assigned, out.Model)
	}
	return out
}

// rankClusters numbers and labels the clusters of a fit by the speed of their rows.
func rankClusters(s beam.Scope, assigned, fitted beam.PCollection) (renumbered, model beam.PCollection) {
	s = s.Scope("NameClusters")
	sums := beam.SideInput{Input: combine.Globally(s, &addMembersFn{}, beam.ParDo(s, countMembers, assigned), combine.Auto())}
	return beam.ParDo(s, renumber, result.Within(s, assigned, kmeans.ClusterColumn), sums), beam.ParDo(s, nameByMembers, beam.Impulse(s), beam.SideInput{Input: fitted}, sums)
}

// nameClustersFn labels a model of speed alone.
type nameClustersFn struct {
	Join bool
	K    int
}

func (fn *nameClustersFn) ProcessElement(_ []byte, fitted *kmeans.Model, counts *fleetCounts) *kmeans.Model {
	m := *fitted
	var rows int64
	for _, size := range m.Sizes {
		rows += size
	}
	spread := math.Inf(1)
	if rows >= 3*int64(len(m.Sizes)) { // Fewer rows show no spread.
		spread = math.Sqrt(m.Inertia/float64(rows)) * m.Scaling.Deviation[0]
	}
	m.Labels = ranking{slices.Concat(m.Means...), m.Sizes, spread}.labels()
	if fn.Join {
		m = joinAlike(m)
	}
	if fn.Join && len(m.Labels) < fn.K {
		m = splitCrawlers(m, counts)
	}
	m.Labels = qualified(m.Labels)
	return &m
}

func nameByMembers(_ []byte, fitted *kmeans.Model, sums *members) *kmeans.Model {
	m := *fitted
	m.Centroids, m.Means, m.Sizes = nil, nil, nil
	var speeds []float64
	for _, old := range sums.bySpeed(len(fitted.Centroids)) {
		m.Centroids, m.Means, m.Sizes = append(m.Centroids, fitted.Centroids[old]), append(m.Means, fitted.Means[old]), append(m.Sizes, fitted.Sizes[old])
		speeds = append(speeds, sums.speed(old))
	}
	m.Labels = qualified(ranking{speeds, m.Sizes, math.Inf(1)}.labels())
	return &m
}

func renumber(b *columnar.Batch, sums *members) *columnar.Batch {
	order, clusters := sums.bySpeed(len(sums.Groups)-firstCluster), *b.Column(kmeans.ClusterColumn)
	places := make([]int64, len(order))
	for place, old := range order {
		places[old] = int64(place)
	}
	clusters.Ints = slices.Clone(clusters.Ints)
	for i, old := range clusters.Ints {
		if !clusters.IsNull(i) {
			clusters.Ints[i] = places[old]
		}
	}
	return b.With(clusters)
}

func label(s beam.Scope, assigned, model beam.PCollection) (matrix, counts beam.PCollection) {
	s = s.Scope("Label")
	matrix, counts = beam.ParDo2(s, labelRows, result.Within(s, assigned, kmeans.ClusterColumn), beam.SideInput{Input: model})
	return matrix, combine.Globally(s, &addMembersFn{}, counts, combine.Auto())
}

func labelRows(b *columnar.Batch, model *kmeans.Model, emit func(*columnar.Batch), count func(*members)) {
	b = withoutUnfairLabels(b, model)
	groups := groupsOf(b)
	emit(labelGroups(b, groups, model))
	count(countGroups(b, groups))
}

// withoutUnfairLabels takes a congested row out of its cluster if its speed may be low only for want of fixes.
func withoutUnfairLabels(b *columnar.Batch, model *kmeans.Model) *columnar.Batch {
	coarse, clusters := b.Column(coarseField.Name).Bools, *b.Column(kmeans.ClusterColumn)
	if !slices.Contains(coarse, true) {
		return b
	}
	clusters.Nulls = slices.Clone(clusters.Nulls)
	for i := range coarse {
		if coarse[i] && !clusters.IsNull(i) && strings.HasPrefix(model.Labels[clusters.Ints[i]], Congested) {
			clusters.SetNull(i)
		}
	}
	return b.With(clusters)
}

func withLabels(b *columnar.Batch, model *kmeans.Model) *columnar.Batch {
	return labelGroups(b, groupsOf(b), model)
}

func labelGroups(b *columnar.Batch, groups []uint32, model *kmeans.Model) *columnar.Batch {
	labels := columnar.Column{
		Field: labelField, Dictionary: true, Text: columnar.TextOf(append([]string{unlabelled: "", stationaryLabel: Stationary}, qualified(model.Labels)...)...),
		Codes: groups, Nulls: make([]bool, b.Len()),
	}
	for i, group := range groups {
		labels.Nulls[i] = group == unlabelled
	}
	return b.With(labels)
}

// Label turns batches of geo.TotalsSchema, in any windows, into those of MatrixSchema. It scores them as c says and
// labels them by the saved c.Model. Without one, no row has a cluster, and the only label is Stationary.
func Label(ctx context.Context, s beam.Scope, totals beam.PCollection, c Config) (beam.PCollection, error) {
	model, err := c.savedModel(ctx)
	if err = cmp.Or(err, c.validateScore()); err != nil {
		return beam.PCollection{}, err
	}
	s = s.Scope("trackbeam.Label")
	saved := beam.Create(s, cmp.Or(model, c.emptyModel()))
	scored := beam.ParDo(s, &scoreFn{c.KmWeight, c.StuckWeight, c.StationaryWithin}, totals)
	labelled := beam.ParDo(s, withLabels, kmeans.Assign(s, scored, saved, c.clusterParams()), beam.SideInput{Input: saved})
	return beam.ParDo(s, &selectFn{MatrixSchema()}, labelled), nil
}
