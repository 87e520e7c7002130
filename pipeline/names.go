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

// clearlySlower allows for the spread among vehicles on the same free roads, which K-Means cuts up like any other.
func clearlySlower(speed, than float64) bool { return speed < 0.75*than }

// labelsFor compares each cluster with the usual one. The speeds rise.
func labelsFor(speeds []float64, sizes []int64) []string {
	labels := slices.Repeat([]string{Normal}, len(speeds))
	for i, speed := range speeds {
		if usual := speeds[usualCluster(speeds, sizes)]; clearlySlower(speed, usual) {
			labels[i] = Congested
		} else if clearlySlower(usual, speed) {
			labels[i] = Efficient
		}
	}
	return labels
}

// usualCluster returns that of the median row, unless it is at an end of the range and another suits better.
func usualCluster(speeds []float64, sizes []int64) int {
	upTo, last := make([]int64, len(sizes)), len(sizes)-1 // the rows of each cluster and the slower ones
	var rows int64
	for i, size := range sizes {
		rows += size
		upTo[i] = rows
	}
	median := slices.IndexFunc(upTo, func(n int64) bool { return 2*n >= rows })
	if median == last && last >= 2 && clearlySlower(speeds[last-2], speeds[last-1]) && clearlySlower(speeds[last-1], speeds[last]) {
		return last - 1 // There are three distinct speeds, or more.
	}
	faster := slices.IndexFunc(speeds, func(speed float64) bool { return clearlySlower(speeds[median], speed) })
	if faster > 0 && !clearlySlower(speeds[0], speeds[median]) && 3*upTo[faster-1] <= 2*rows {
		return faster // Most are slow, but enough are not to show what is possible.
	}
	return median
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
