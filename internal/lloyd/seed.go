package lloyd

import (
	"math"
	"math/rand/v2"
	"sort"
)

// A dataset is points on the host and on a device.
type dataset struct {
	Points
	Resident
}

func load(device Device, points Points) (dataset, error) {
	resident, err := device.Load(points)
	return dataset{points, resident}, err
}

// squares returns each point's squared distance from the nearest centroid.
func (d dataset) squares(centroids []float64) ([]float64, error) {
	squares := make([]float64, d.Len())
	return squares, d.Nearest(centroids, make([]int32, d.Len()), squares)
}

// seed picks k points by greedy k-means++: each is the best of a few that are drawn by their squared distance from
// those before.
func (d dataset) seed(k int, rng *rand.Rand) ([]float64, error) {
	n := d.Len()
	cumulative, clusters := make([]float64, n), make([]int32, n)
	least, trial, best := make([]float64, n), make([]float64, n), make([]float64, n)
	var centroids []float64
	for c := range k {
		var total float64
		for i := range cumulative {
			if c == 0 {
				total, least[i] = total+d.weight(i), math.Inf(1)
			} else {
				total += float64(d.weight(i) * least[i])
			}
			cumulative[i] = total
		}
		trials := 2 + int(math.Log(float64(k)))
		if c == 0 {
			trials = 1
		}
		choice, lowest := 0, math.Inf(1)
		for range trials {
			draw := rng.Float64() * total
			candidate := sort.Search(n-1, func(i int) bool { return cumulative[i] > draw })
			if err := d.Nearest(d.appendRow(nil, candidate), clusters, trial); err != nil {
				return nil, err
			}
			var inertia float64
			for i := range trial {
				trial[i] = min(trial[i], least[i])
				inertia += float64(d.weight(i) * trial[i])
			}
			if inertia < lowest {
				choice, lowest, best, trial = candidate, inertia, trial, best
			}
		}
		centroids, least, best = d.appendRow(centroids, choice), best, least
	}
	return centroids, nil
}

// sample returns about size weighted points that stand for all of them, given their squared distances from their mean.
// Half of a point's chance comes from that distance, so that a lone outlier, which may deserve a cluster, is not missed.
func sample(points Points, squares []float64, size int, rng *rand.Rand) Points {
	var total float64
	for _, square := range squares {
		total += square
	}
	base, perSquare := float64(size)/2/float64(len(squares)), float64(size)/2/max(total, math.SmallestNonzeroFloat32)
	picked := Points{Columns: make([][]float64, len(points.Columns))}
	due := rng.Float64()
	for i, square := range squares {
		chance := min(base+float64(perSquare*square), 1)
		if due += chance; due >= 1 {
			due--
			picked.Weights = append(picked.Weights, 1/chance)
			for d, column := range points.Columns {
				picked.Columns[d] = append(picked.Columns[d], column[i])
			}
		}
	}
	return picked
}
