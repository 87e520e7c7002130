package lloyd

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// Options steer a fit.
type Options struct {
	K         int
	Seed      uint64
	Restarts  int // 0 chooses from 10 to 100, the more the cheaper they are
	MaxRounds int
	// Tolerance ends a fit when the centroids' squared moves in a round add up to at most this share of the features'
	// mean variance.
	Tolerance float64
}

// A Result is a clustering in which no cluster is empty.
type Result struct {
	Centroids []float64
	Sums          // of the points under these centroids
	Rounds    int // over all points
}

const (
	minSample        = 8000
	samplePerCluster = 256
)

// Fit clusters canonical columns, of at least one row, into K clusters, or into as many as there are distinct rows.
// Restarts run on a sample, and the best goes on with all points.
func Fit(ctx context.Context, device Device, columns [][]float64, o Options) (Result, error) {
	all, err := load(device, Points{Columns: columns})
	if err != nil {
		return Result{}, err
	}
	defer all.Close()
	o.K = distinct(columns, o.K)
	mean := make([]float64, len(columns))
	var variance float64
	for d, column := range columns {
		var deviation float64
		mean[d], deviation = Moments(column)
		variance += float64(deviation * deviation)
	}
	o.Tolerance *= variance / float64(len(columns))

	size := max(minSample, samplePerCluster*o.K)
	if all.Len() <= size {
		starts, err := all.restart(ctx, o)
		return starts[0], err
	}
	squares, err := all.squares(mean)
	if err != nil {
		return Result{}, err
	}
	few, err := load(device, sample(all.Points, squares, size, rand.New(rand.NewPCG(o.Seed, 0))))
	if err != nil {
		return Result{}, err
	}
	defer few.Close()
	starts, err := few.restart(ctx, o)
	if err != nil {
		return Result{}, err
	}
	best, err := all.choose(starts)
	if err != nil {
		return Result{}, err
	}
	for len(best) < o.K*len(columns) { // the sample had too few distinct points: add empty clusters, to be relocated
		best = append(best, best[:len(columns)]...)
	}
	return all.converge(ctx, best, o)
}

// restart fits from several seedings and returns the results, best first.
func (d dataset) restart(ctx context.Context, o Options) ([]Result, error) {
	results := make([]Result, cmp.Or(o.Restarts, max(10, min(100, 100_000/(d.Len()*o.K)))))
	err := cores.Each(len(results), func(i int) error {
		centroids, err := d.seed(o.K, rand.New(rand.NewPCG(o.Seed, uint64(i+1))))
		if err == nil {
			results[i], err = d.converge(ctx, centroids, o)
		}
		return err
	})
	slices.SortStableFunc(results, func(a, b Result) int { return cmp.Compare(a.Inertia, b.Inertia) })
	return results, err
}

// choose settles on all points a race that was too close for the sample to call.
func (d dataset) choose(starts []Result) ([]float64, error) {
	const near, same, finalists = 1.03, 1.001, 3
	rivals := starts[:1:1]
	for _, start := range starts[1:] {
		if len(rivals) < finalists && start.Inertia < near*starts[0].Inertia && start.Inertia > same*rivals[len(rivals)-1].Inertia {
			rivals = append(rivals, start)
		}
	}
	best, lowest := rivals[0].Centroids, math.Inf(1)
	for i := 0; i < len(rivals) && len(rivals) > 1; i++ {
		sums, err := d.Round(rivals[i].Centroids)
		if err != nil {
			return nil, err
		}
		if sums.Inertia < lowest {
			best, lowest = rivals[i].Centroids, sums.Inertia
		}
	}
	return best, nil
}

// converge runs Lloyd's rounds, moving centroids in place.
func (d dataset) converge(ctx context.Context, centroids []float64, o Options) (Result, error) {
	dims := len(d.Columns)
	for round, moved := 0, math.Inf(1); ; round++ {
		sums, err := d.Round(centroids)
		for err == nil && slices.Contains(sums.Weights, 0) {
			if centroids, err = d.relocate(centroids, sums); err == nil {
				sums, err = d.Round(centroids)
			}
			moved = math.Inf(1)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil || moved <= o.Tolerance || round >= o.MaxRounds {
			return Result{centroids, sums, round}, err
		}
		moved = 0
		for i, total := range sums.Totals {
			mean := total / sums.Weights[i/dims]
			moved += float64((mean - centroids[i]) * (mean - centroids[i]))
			centroids[i] = mean
		}
	}
}

// relocate moves the centroid of an empty cluster to the point that is farthest from any. If every point has a centroid
// on it, which takes a sample with fewer distinct points than clusters, it drops the centroid.
func (d dataset) relocate(centroids []float64, sums Sums) ([]float64, error) {
	squares, err := d.squares(centroids)
	if err != nil {
		return nil, err
	}
	dims, farthest := len(d.Columns), slices.Index(squares, slices.Max(squares))
	at := slices.Index(sums.Weights, 0) * dims
	if squares[farthest] == 0 {
		return slices.Delete(centroids, at, at+dims), nil
	}
	d.appendRow(centroids[:at], farthest)
	return centroids, nil
}
