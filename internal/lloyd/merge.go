package lloyd

import "math"

// merge returns the centroids that are left when clusters are joined, as in Ward's method, until there are k: always the
// pair that adds the least inertia.
func (s *Space) merge(from *Clustering, k int) []float64 {
	type cluster struct {
		mean         []float64
		weight, cost float64
		partner      *cluster // the cheapest to join, unless one of the two has changed since
		age, since   int
	}
	means := s.Means(from.Sums, from.Centroids)
	clusters := make([]*cluster, len(from.Sums.Weights))
	for c, weight := range from.Sums.Weights {
		clusters[c] = &cluster{mean: means[c*s.Dims():][:s.Dims()], weight: float64(weight)}
	}
	// Joining two clusters never makes them cheaper for a third, so an old cost is a lower bound.
	for joins := 1; len(clusters) > k; {
		place := 0
		for i, c := range clusters {
			if c.cost < clusters[place].cost {
				place = i
			}
		}
		a := clusters[place]
		if b := a.partner; b == nil || b.age >= a.since {
			a.cost, a.since, a.partner = math.Inf(1), joins, nil
			for _, b := range clusters {
				if cost := a.weight * b.weight / (a.weight + b.weight) * s.Square(a.mean, b.mean); b != a && (cost < a.cost || a.partner == nil) {
					a.cost, a.partner = cost, b
				}
			}
			continue
		}
		b := a.partner
		b.weight += a.weight
		for d, x := range a.mean {
			b.mean[d] += float64((x - b.mean[d]) * (a.weight / b.weight))
		}
		a.age, b.age, b.partner = joins, joins, nil
		clusters = append(clusters[:place], clusters[place+1:]...)
		joins++
	}
	var centroids []float64
	for _, c := range clusters {
		centroids = append(centroids, c.mean...)
	}
	return centroids
}
