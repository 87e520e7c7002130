package simd

import "math"

// Nearest finds the closest centroid, and the squared distance to it, for the len(clusters) points that start at row lo
// of columns. Centroids lie one after another, and the first wins a tie.
func Nearest(columns [][]float64, lo int, centroids []float64, clusters []int32, squares []float64) {
	for _, column := range columns {
		_ = column[lo : lo+len(clusters)]
	}
	if len(centroids) == 0 || len(centroids)%len(columns) != 0 {
		panic("simd: centroids do not match the columns")
	}
	best.nearest(columns, lo, centroids, clusters, squares[:len(clusters)])
}

func nearestGo(columns [][]float64, lo int, centroids []float64, clusters []int32, squares []float64) {
	for i := range clusters {
		cluster, least := 0, math.Inf(1)
		for c, rest := 0, centroids; len(rest) > 0; c, rest = c+1, rest[len(columns):] {
			var square float64
			for d, column := range columns {
				delta := column[lo+i] - rest[d]
				square += float64(delta * delta)
			}
			if square < least {
				cluster, least = c, square
			}
		}
		clusters[i], squares[i] = int32(cluster), least
	}
}
