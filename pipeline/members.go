package pipeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/pipeline/internal/report"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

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

// speed returns a cluster's speed under way. Without one it is the mean of its average speeds, or infinity if it has no rows.
func (m *members) speed(cluster int) float64 {
	switch t := m.of(firstCluster + cluster); {
	case t.MovingMs > 0:
		return t.MovingSpeed()
	case t.Rows > 0:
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
	groups, clusters := make([]uint32, b.Len()), b.Column(kmeans.ClusterColumn)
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
