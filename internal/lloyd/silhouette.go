package lloyd

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
)

const (
	// AutoK asks a fit to choose K.
	AutoK = -1
	// MaxAutoK is the largest K that it considers.
	MaxAutoK = 128

	juryRows = 2000
)

// A Silhouette is the score of one number of clusters.
type Silhouette struct {
	K     int     `json:"k"`
	Score float64 `json:"score"` // from -1 to 1
}

// chooseK returns the number of clusters with the highest mean silhouette, and all scores. The clusterings come from the
// one with the most clusters, by merging a pair at a time.
func (s *search) chooseK(ctx context.Context, rows int64) (best int, scores []Silhouette, err error) {
	const rowsPerCluster, fewClusters = 3, 12
	most := min(MaxAutoK, s.sample.Len(), int(max(rows/rowsPerCluster, 2)))
	if most < 2 {
		return 1, nil, nil
	}
	j, err := s.newJury(int(min(rows, juryRows)))
	if err != nil {
		return 0, nil, err
	}
	err = s.withSample(0, func(d *dataset, rng *rand.Rand) error {
		centroids, err := d.seed(most, rng)
		for k := len(centroids) / d.Dims(); k >= 2 && err == nil; k-- {
			var c *Clustering
			if c, err = d.converge(ctx, centroids, s.until); err == nil && (k == most || k <= fewClusters) {
				c, err = s.swap(ctx, d, c, rng)
			}
			if err == nil {
				err = d.nearest(c.Centroids)
			}
			if err == nil {
				scores, centroids = append(scores, Silhouette{k, j.score(d.clusters, k)}), s.space.merge(c, k-1)
			}
		}
		return err
	})
	slices.Reverse(scores)
	top := Silhouette{1, math.Inf(-1)}
	for _, candidate := range scores {
		if candidate.Score > top.Score {
			top = candidate
		}
	}
	return top.K, scores, err
}

// A jury is rows of the sample, each as often as its weight calls for, and the distances between them.
type jury struct {
	rows      []int
	distances []float32 // below the diagonal, row by row
}

func (s *search) newJury(size int) (*jury, error) {
	var total, passed float64
	for _, weight := range s.sample.Weights {
		total += float64(weight)
	}
	j := &jury{distances: make([]float32, size*(size-1)/2)}
	var points [][]float64
	for row, weight := range s.sample.Weights {
		for passed += float64(weight); len(j.rows) < size && (float64(len(j.rows))+0.5)*total < passed*float64(size); {
			j.rows, points = append(j.rows, row), append(points, s.sample.AppendRow(nil, row))
		}
	}
	return j, cores.Each(len(points), func(a int) error {
		for b := range a {
			j.distances[a*(a-1)/2+b] = float32(math.Sqrt(s.space.Square(points[a], points[b])) * s.space.Zoom)
		}
		return nil
	})
}

// score returns the mean silhouette, given the cluster of each row of the sample. A row that is alone in its cluster
// scores 0.
func (j *jury) score(clusterOf []int32, k int) float64 {
	clusters, sizes, sums := make([]int, len(j.rows)), make([]float64, k), make([]float64, len(j.rows)*k)
	for a, row := range j.rows {
		clusters[a] = int(clusterOf[row])
		sizes[clusters[a]]++
		for b, distance := range j.distances[a*(a-1)/2:][:a] {
			sums[a*k+clusters[b]] += float64(distance)
			sums[b*k+clusters[a]] += float64(distance)
		}
	}
	var total float64
	for a, own := range clusters {
		within, outside := sums[a*k+own]/(sizes[own]-1), math.Inf(1)
		for c, size := range sizes {
			if c != own && size > 0 {
				outside = min(outside, sums[a*k+c]/size)
			}
		}
		if score := (outside - within) / max(outside, within); !math.IsNaN(score) {
			total += score
		}
	}
	return total / float64(len(clusters))
}
