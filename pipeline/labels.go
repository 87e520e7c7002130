package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// The labels of matrix rows.
const (
	Congested  = "Risk: Congested"
	Normal     = "Normal: Average"
	Efficient  = "Good: Efficient"
	Stationary = "Stationary"
)

type addMembersFn = tally.Fn[members, *members]

func init() {
	wire.Register[members]()
	for _, fn := range []any{nameClusters, countMembers, nameByMembers, renumber, labelRows, withLabels, &addMembersFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// speedFeature returns the place of the feature by which clusters are numbered, or -1 if none is a speed.
func speedFeature(features []string) int {
	if i := slices.Index(features, "moving_speed"); i >= 0 {
		return i
	}
	return slices.Index(features, "average_speed")
}

// rankClusters labels the clusters of a fit. Where no feature is a speed, it first numbers them by their rows' mean speed.
func rankClusters(s beam.Scope, assigned, fitted beam.PCollection, features []string) (renumbered, model beam.PCollection) {
	s = s.Scope("NameClusters")
	if speedFeature(features) >= 0 {
		return assigned, beam.ParDo(s, nameClusters, fitted)
	}
	sums := beam.SideInput{Input: combine.Globally(s, &addMembersFn{}, beam.ParDo(s, countMembers, assigned), combine.Auto())}
	return beam.ParDo(s, renumber, result.Within(s, assigned, kmeans.ClusterColumn), sums), beam.ParDo(s, nameByMembers, beam.Impulse(s), beam.SideInput{Input: fitted}, sums)
}

// labelsFor calls a cluster congested or efficient only if its speed stands apart from its neighbour's.
func labelsFor(speeds []float64) []string {
	const apart = 0.9
	k := len(speeds)
	labels := slices.Repeat([]string{Normal}, k)
	if k > 1 && speeds[0] < apart*speeds[1] {
		labels[0] = Congested
	}
	if k > 1 && speeds[k-2] < apart*speeds[k-1] {
		labels[k-1] = Efficient
	}
	return labels
}

func nameClusters(fitted *kmeans.Model) *kmeans.Model {
	var speeds []float64
	for _, mean := range fitted.Means {
		speeds = append(speeds, mean[speedFeature(fitted.Features)])
	}
	m := *fitted
	m.Labels = labelsFor(speeds)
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
	m.Labels = labelsFor(speeds)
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
	groups := groupsOf(b)
	emit(labelGroups(b, groups, model))
	count(countGroups(b, groups))
}

func withLabels(b *columnar.Batch, model *kmeans.Model) *columnar.Batch {
	return labelGroups(b, groupsOf(b), model)
}

func labelGroups(b *columnar.Batch, groups []uint32, model *kmeans.Model) *columnar.Batch {
	labels := columnar.Column{
		Field: labelField, Dictionary: true, Text: columnar.TextOf(append([]string{unlabelled: "", stationaryLabel: Stationary}, model.Labels...)...),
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
	for _, feature := range c.features() {
		if !slices.Contains(totalsFeatures, feature) {
			return beam.PCollection{}, fmt.Errorf("cannot label by %s: it needs stops, which totals lack", feature)
		}
	}
	s = s.Scope("trackbeam.Label")
	saved := beam.Create(s, cmp.Or(model, c.emptyModel()))
	scored := beam.ParDo(s, &scoreFn{c.KmWeight, c.StuckWeight, c.StationaryWithin}, totals)
	labelled := beam.ParDo(s, withLabels, kmeans.Assign(s, scored, saved, c.clusterParams()), beam.SideInput{Input: saved})
	return beam.ParDo(s, &selectFn{MatrixSchema()}, labelled), nil
}
