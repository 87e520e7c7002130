package lloyd

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// A search looks for the best clustering of a sample, whose rows are distinct and in a fixed order.
type search struct {
	*Options
	device Device
	space  *Space
	sample Block
	until  stop
}

// work is about what a round over the sample costs, in vector multiplications.
func (s *search) work(k int) float64 {
	const overhead = 30 // of a point, apart from its distances
	return float64(s.sample.Len()) * float64(k*s.space.Dims()/8+overhead)
}

// withSample runs do on a copy of the sample of its own, with its own random numbers.
func (s *search) withSample(stream int, do func(*dataset, *rand.Rand) error) error {
	d := load(s.device, Points{s.sample})
	defer d.close()
	d.setSpace(s.space)
	return do(d, rand.New(rand.NewPCG(s.Seed, uint64(stream))))
}

// run returns clusterings from several starts, best first. The better starts are improved by swaps.
func (s *search) run(ctx context.Context, k int) ([]*Clustering, error) {
	const budget, fewest, most = 3e6, 2, 100
	found := make([]*Clustering, cmp.Or(s.Restarts, min(max(int(budget/s.work(k)), fewest), most)))
	byInertia := func(a, b *Clustering) int { return cmp.Compare(a.Inertia, b.Inertia) }
	err := cores.Each(len(found), func(i int) error {
		return s.withSample(i, func(d *dataset, rng *rand.Rand) error {
			centroids, err := d.seed(k, rng)
			if err == nil {
				found[i], err = d.converge(ctx, centroids, s.until)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, byInertia)
	err = cores.Each(min(len(found), fewest+len(found)/16), func(i int) error {
		return s.withSample(len(found)+i, func(d *dataset, rng *rand.Rand) (err error) {
			found[i], err = s.swap(ctx, d, found[i], rng)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, byInertia)
	return found, nil
}

// seed picks up to k points as k-means++ does, each with a chance that grows with its squared distance from those
// before. It draws several at a time, so that a large k takes few passes.
func (d *dataset) seed(k int, rng *rand.Rand) (centroids []float64, err error) {
	b := d.points[0]
	least, cumulative := slices.Repeat([]float64{math.MaxFloat32}, b.Len()), make([]float64, b.Len())
	for count := 0; count < k; count = len(centroids) / d.Dims() {
		var total float64
		for i, square := range least {
			total += float64(square * float64(b.Weights[i]))
			cumulative[i] = total
		}
		if total == 0 {
			break
		}
		old := len(centroids)
		for range min(1+count/8, k-count) {
			draw := rng.Float64() * total
			if i := sort.Search(b.Len()-1, func(i int) bool { return cumulative[i] > draw }); least[i] > 0 {
				centroids, least[i] = b.AppendRow(centroids, i), 0
			}
		}
		if len(centroids) == old || len(centroids) == k*d.Dims() {
			break
		}
		if err := d.nearest(centroids[old:]); err != nil {
			return nil, err
		}
		for i, square := range d.squares {
			if square < least[i] || old == 0 {
				least[i] = square
			}
		}
	}
	return centroids, nil
}

// swap gets out of the minima where Lloyd's rounds stay, in which one centroid serves two clusters while two others share
// one. It splits the costliest clusters, lets them settle, and merges as many of the cheapest pairs. Whenever that does
// not pay, it tries fewer.
func (s *search) swap(ctx context.Context, d *dataset, best *Clustering, rng *rand.Rand) (*Clustering, error) {
	const budget, worthwhile, settling = 2e9, 1 - 1e-4, 5
	k := len(best.Sums.Weights)
	tries := min(max(int(budget/s.work(k)), 3), 60)
	if float64(k*k)*float64(d.Dims()) > budget { // what each merge would cost
		return best, nil
	}
	for swaps := min(k, 512); k > 1 && swaps > 0 && tries > 0 && best.Inertia > 0; tries-- {
		centroids, err := d.split(best.Centroids, swaps, rng)
		if err != nil {
			return nil, err
		}
		trial, err := d.converge(ctx, centroids, stop{min(settling, s.until.rounds), s.until.shift})
		if err == nil {
			trial, err = d.converge(ctx, s.space.merge(trial, k), s.until)
		}
		if err != nil {
			return nil, err
		}
		if trial.Inertia > worthwhile*best.Inertia {
			swaps /= 2
		}
		if trial.Inertia < best.Inertia {
			best = trial
		}
	}
	return best, nil
}

// split adds a centroid in each of the n clusters with the most inertia, on a point that is drawn by its share of that.
func (d *dataset) split(centroids []float64, n int, rng *rand.Rand) ([]float64, error) {
	if err := d.nearest(centroids); err != nil {
		return nil, err
	}
	d.points[0].Weigh(d.squares)
	type cluster struct {
		inertia float64
		point   int
	}
	clusters := make([]cluster, len(centroids)/d.Dims())
	for i, square := range d.squares {
		c := &clusters[d.clusters[i]]
		if c.inertia += square; rng.Float64()*c.inertia < square {
			c.point = i
		}
	}
	slices.SortStableFunc(clusters, func(a, b cluster) int { return cmp.Compare(b.inertia, a.inertia) })
	centroids = slices.Clone(centroids)
	for _, c := range clusters[:min(n, len(clusters))] {
		if c.inertia > 0 {
			centroids = d.points[0].AppendRow(centroids, c.point)
		}
	}
	return centroids, nil
}
