package pipeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/report"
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

// name labels the clusters of a fit. Where no feature is a speed, it first numbers them by their rows' mean speed.
func name(s beam.Scope, assigned, fitted beam.PCollection, features []string) (renumbered, model beam.PCollection) {
	s = s.Scope("NameClusters")
	if speedFeature(features) >= 0 {
		return assigned, beam.ParDo(s, nameClusters, fitted)
	}
	sums := beam.SideInput{Input: combine.Globally(s, &addMembersFn{}, beam.ParDo(s, countMembers, assigned), combine.Auto())}
	return beam.ParDo(s, renumber, result.Within(s, assigned, "cluster"), sums), beam.ParDo(s, nameByMembers, beam.Impulse(s), beam.SideInput{Input: fitted}, sums)
}

// labelsFor calls a cluster congested or efficient only if its speed stands apart from its neighbour's.
func labelsFor(speeds []float64) []string {
	k := len(speeds)
	labels := slices.Repeat([]string{Normal}, k)
	if k > 1 && speeds[0] < 0.9*speeds[1] {
		labels[0] = Congested
	}
	if k > 1 && speeds[k-2] < 0.9*speeds[k-1] {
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
	order, clusters := sums.bySpeed(len(sums.Groups)-firstCluster), *b.Column("cluster")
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

// members adds up the rows of the matrix: those without a label, the stationary ones, and then each cluster's.
type members struct{ Groups []report.Totals }

const (
	unlabelled = iota
	stationaryLabel
	firstCluster
)

func (m *members) Add(o *members) {
	for i := range o.Groups {
		m.group(i).Add(&o.Groups[i])
	}
}

func (m *members) group(i int) *report.Totals {
	if i >= len(m.Groups) {
		m.Groups = append(m.Groups, make([]report.Totals, i+1-len(m.Groups))...)
	}
	return &m.Groups[i]
}

// of is group for those who must not change the members.
func (m *members) of(i int) *report.Totals {
	if i >= len(m.Groups) {
		return new(report.Totals)
	}
	return &m.Groups[i]
}

// speed returns the mean of a cluster's average speeds, or infinity if it has no rows.
func (m *members) speed(cluster int) float64 {
	if t := m.of(firstCluster + cluster); t.Rows > 0 {
		return t.Mean(t.SpeedSum) / 1000
	}
	return math.Inf(1)
}

func (m *members) bySpeed(k int) (clusters []int) {
	for i := range k {
		clusters = append(clusters, i)
	}
	slices.SortStableFunc(clusters, func(a, b int) int { return cmp.Compare(m.speed(a), m.speed(b)) })
	return clusters
}

// groupsOf returns the group of each row.
func groupsOf(b *columnar.Batch) []uint32 {
	groups, clusters := make([]uint32, b.Len()), b.Column("cluster")
	for i, stationary := range b.Column(stationaryField.Name).Bools {
		if stationary {
			groups[i] = stationaryLabel
		} else if !clusters.IsNull(i) {
			groups[i] = firstCluster + uint32(clusters.Ints[i])
		}
	}
	return groups
}

func countMembers(b *columnar.Batch) *members { return countGroups(b, groupsOf(b)) }

func countGroups(b *columnar.Batch, groups []uint32) *members {
	sums, matrix := new(members), report.MatrixOf(b)
	for i, group := range groups {
		matrix.AddTo(sums.group(int(group)), i)
	}
	return sums
}

func label(s beam.Scope, assigned, model beam.PCollection) (matrix, counts beam.PCollection) {
	s = s.Scope("Label")
	matrix, counts = beam.ParDo2(s, labelRows, result.Within(s, assigned, "cluster"), beam.SideInput{Input: model})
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
