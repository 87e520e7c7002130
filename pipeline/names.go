package pipeline

import (
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// The labels of matrix rows. Where several clusters earn one, all but one of them have their number after it.
const (
	Congested  = "Risk: Congested"
	Normal     = "Normal: Average"
	Efficient  = "Good: Efficient"
	Stationary = "Stationary"
)

// A ranking is clusters in order of rising speed.
type ranking struct {
	speeds []float64
	sizes  []int64
	spread float64 // the deviation of the rows' speeds from their clusters', or infinity if it is not known
}

// slower reports whether one cluster is clearly slower than another. K-Means also cuts up vehicles on the same free roads,
// so a small difference counts only if there is empty space between the two.
func (r ranking) slower(cluster, than int) bool {
	slow, fast := r.speeds[cluster], r.speeds[than]
	return slow < 0.7*fast || slow < 0.81*fast && fast-slow > 8*r.spread
}

// labels compares each cluster with the usual one.
func (r ranking) labels() []string {
	labels := slices.Repeat([]string{Normal}, len(r.speeds))
	if len(labels) == 0 {
		return nil
	}
	usual := r.usual()
	for i := range labels {
		if r.slower(i, usual) {
			labels[i] = Congested
		} else if r.slower(usual, i) {
			labels[i] = Efficient
		}
	}
	return labels
}

// usual returns the cluster of the median row, unless that is at an end of the range and another suits better.
func (r ranking) usual() int {
	upTo, last := make([]int64, len(r.sizes)), len(r.sizes)-1 // the rows of each cluster and the slower ones
	var rows int64
	for i, size := range r.sizes {
		rows += size
		upTo[i] = rows
	}
	median := slices.IndexFunc(upTo, func(n int64) bool { return 2*n > rows })
	if median == last && last >= 2 && r.slower(last-2, last-1) && r.slower(last-1, last) {
		return last - 1 // There are three distinct speeds, or more.
	}
	twiceAsFast := slices.IndexFunc(r.speeds, func(speed float64) bool { return speed > 2*r.speeds[median] })
	if twiceAsFast > 0 && !r.slower(0, median) && 3*upTo[twiceAsFast-1] <= 2*rows {
		return twiceAsFast // Most are in a jam, and a third or more show what is possible.
	}
	return max(median, 0)
}

// joinAlike makes one cluster of the neighbours that have one label, in a model of one feature.
func joinAlike(m kmeans.Model) kmeans.Model {
	fitted := m
	m.Centroids, m.Means, m.Sizes, m.Labels = nil, nil, nil, nil
	for i, label := range fitted.Labels {
		last := len(m.Labels) - 1
		if last < 0 || label != m.Labels[last] {
			m.Centroids, m.Means = append(m.Centroids, fitted.Centroids[i]), append(m.Means, fitted.Means[i])
			m.Sizes, m.Labels = append(m.Sizes, fitted.Sizes[i]), append(m.Labels, label)
			continue
		}
		share := float64(fitted.Sizes[i]) / float64(m.Sizes[last]+fitted.Sizes[i])
		apart := fitted.Means[i][0] - m.Means[last][0]
		scaled := apart / m.Scaling.Deviation[0]
		m.Inertia += float64(float64(m.Sizes[last]) * share * scaled * scaled)
		m.Means[last] = []float64{m.Means[last][0] + float64(share*apart)}
		m.Centroids[last] = m.Means[last]
		m.Sizes[last] += fitted.Sizes[i]
	}
	return m
}

// splitCrawlers gives the rows at under half of the slowest cluster's speed a cluster of their own, unless one is congested
// already. When they are few, K-Means gains more by cutting up all the others.
func splitCrawlers(m kmeans.Model, counts *fleetCounts) kmeans.Model {
	if len(m.Labels) == 0 || m.Labels[0] == Congested {
		return m
	}
	all := m.Means[0][0]
	rows, speed := counts.upTo(all / 2)
	if rows == 0 || rows >= m.Sizes[0] {
		return m
	}
	rest := m.Sizes[0] - rows
	others := all + float64((all-speed)*float64(rows))/float64(rest)
	scaled := (others - speed) / m.Scaling.Deviation[0]
	m.Inertia = max(m.Inertia-float64(float64(rows)*float64(rest)/float64(m.Sizes[0])*scaled*scaled), 0)
	m.Means = slices.Concat([][]float64{{speed}, {others}}, m.Means[1:])
	m.Centroids = slices.Concat(m.Means[:2], m.Centroids[1:])
	m.Sizes = slices.Concat([]int64{rows, rest}, m.Sizes[1:])
	m.Labels = slices.Concat([]string{Congested}, m.Labels)
	return m
}

// qualified makes the labels of clusters distinct. Of those that share one, the first keeps it, or if it is Efficient the last.
func qualified(labels []string) []string {
	keepers := map[string]int{}
	for i, label := range labels {
		if _, kept := keepers[label]; !kept || label == Efficient {
			keepers[label] = i
		}
	}
	distinct := slices.Clone(labels)
	for i, label := range labels {
		if keepers[label] != i {
			distinct[i] = fmt.Sprintf("%s (cluster %d)", label, i)
		}
	}
	return distinct
}
