package lloyd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/exact"
)

// Options steer a fit.
type Options struct {
	Features  []string
	Unscaled  bool
	OrderBy   int // the feature that breaks ties between centroids
	K         int
	Start     []float64 // centroids to run plain rounds from, instead of searching
	Seed      uint64
	Restarts  int // 0 chooses, the more the cheaper they are
	MaxRounds int
	// Tolerance ends a fit when the centroids' squared moves in a round add up to at most this share of the features'
	// mean variance.
	Tolerance float64
}

// A Stage is what the next pass over the points is for.
type Stage int

// The stages, in order. Refining repeats.
const (
	Surveying Stage = iota
	Measuring
	Sampling
	Refining
	Done
)

// A Fit is the state of a fit between two passes over the points. The passes may be spread over many machines.
type Fit struct {
	Options   Options
	LastRound int // if the passes are too few for Options.MaxRounds
	Stage     Stage

	Rows            int64
	Leaders         []leader
	Space           Space
	Mean, Deviation []float64 // by feature
	Silhouettes     []Silhouette

	Next    [][]float64 // centroids to go on from: the search's finalists, and then the last round's means
	Settled bool        // the last round moved the centroids little enough
	Result  Clustering  // of the last round
}

// A Pass is what has been found so far in one pass over the points.
type Pass struct {
	Rows    int64
	Survey  *Survey
	Moments []exact.Moments
	Sample  *Sample
	Sums    *Sums
	Inertia *exact.Sum

	mu sync.Mutex
}

// Add adds what was found in other points, and leaves that unchanged.
func (p *Pass) Add(o *Pass) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Rows += o.Rows
	switch {
	case o.Survey != nil:
		p.Survey = cmp.Or(p.Survey, new(Survey))
		p.Survey.add(o.Survey)
	case len(o.Moments) > 0:
		p.Moments = append(p.Moments, make([]exact.Moments, len(o.Moments)-len(p.Moments))...)
		for d, moments := range o.Moments {
			p.Moments[d].Add(moments)
		}
	case o.Sample != nil:
		p.Sample = cmp.Or(p.Sample, newSample(o.Sample.Size))
		p.Sample.add(o.Sample)
	case o.Sums != nil:
		if p.Sums == nil {
			p.Sums, p.Inertia = NewSums(len(o.Sums.Weights), len(o.Sums.Totals)/len(o.Sums.Weights)), new(exact.Sum)
		}
		p.Sums.Add(o.Sums)
		p.Inertia.Add(o.Inertia)
	}
}

// Read adds a block to a pass. It may be called concurrently.
func (f *Fit) Read(ctx context.Context, device Device, b Block, into *Pass) error {
	if b.Len() == 0 {
		return nil
	}
	d := load(device, Points{b})
	defer d.close()
	return f.read(ctx, d, into)
}

func (f *Fit) read(ctx context.Context, d *dataset, into *Pass) (err error) {
	found := &Pass{Rows: int64(d.points.Len())}
	switch f.Stage {
	case Surveying:
		found.Survey = new(Survey)
		found.Survey.Largest, err = d.resident.Largest()
		if err == nil && len(f.Options.Start) == 0 {
			err = f.eachHashed(ctx, d.points, func(_ Block, hashes []uint64) {
				into.Add(&Pass{Survey: &Survey{Leaders: leadersOf(hashes)}})
			})
		}
	case Measuring:
		found.Moments, err = d.resident.Moments(f.Space.Grid)
	case Sampling:
		err = f.eachHashed(ctx, d.points, func(b Block, hashes []uint64) {
			ranks := f.rankByChance(b, hashes)
			into.mu.Lock()
			defer into.mu.Unlock()
			into.Sample = cmp.Or(into.Sample, newSample(f.sampleSize()))
			into.Sample.offer(b, hashes, ranks, f.Leaders)
		})
	case Refining:
		d.setSpace(&f.Space)
		found.Sums, err = d.resident.Round(f.Next[0])
		if err == nil {
			found.Inertia, err = d.resident.Inertia(f.Next[0])
		}
	case Done:
	}
	if err != nil {
		return err
	}
	into.Add(found)
	return ctx.Err()
}

// eachHashed calls do in parallel for pieces of the points, with the hashes of their rows.
func (f *Fit) eachHashed(ctx context.Context, points Points, do func(b Block, hashes []uint64)) error {
	pieces := points.Pieces(pieceRows)
	return cores.Each(len(pieces), func(i int) error {
		do(pieces[i].Block, hashRows(pieces[i].Block, f.Options.Seed))
		return ctx.Err()
	})
}

// Advance returns the state that follows a whole pass, which it leaves unchanged.
func (f Fit) Advance(ctx context.Context, device Device, p *Pass) (_ *Fit, err error) {
	if f.Stage > Surveying && f.Stage < Done && p.Rows != f.Rows {
		return nil, fmt.Errorf("part of the job failed or was lost: a pass of K-Means met %d rows, and not %d", p.Rows, f.Rows)
	}
	switch f.Stage {
	case Surveying:
		if f.Rows, f.Stage = p.Rows, Done; p.Rows > 0 {
			f.Stage, f.Leaders, err = Measuring, p.Survey.Leaders, f.setGrid(p.Survey.Largest)
		}
	case Measuring:
		err = f.checkRange(p.Moments)
		f.setScale(p.Moments)
		if f.Stage = Sampling; len(f.Options.Start) > 0 {
			f.Stage, f.Next = Refining, [][]float64{f.Options.Start}
		}
	case Sampling:
		err = f.search(ctx, device, p.Sample)
		f.Stage, f.Leaders = Refining, nil
	case Refining:
		if f.Result.Sums != nil {
			f.Result.Rounds++
		}
		f.Result = Clustering{f.Next[0], p.Sums, p.Inertia.Float(), f.Result.Rounds}
		if f.Settled || f.Result.Rounds >= f.LastRound {
			f.Stage = Done
		}
		f.Next = [][]float64{f.Space.Means(p.Sums, f.Next[0])}
		f.Settled = f.Space.shift(f.Result.Centroids, f.Next[0]) <= f.stop().shift
	case Done:
	}
	return &f, err
}

// InMemory runs a whole fit on points that one machine holds, with as many rounds as it takes.
func InMemory(ctx context.Context, device Device, points Points, o Options) (f *Fit, err error) {
	f = &Fit{Options: o}
	if points.Len() == 0 {
		return f.Advance(ctx, device, new(Pass))
	}
	all := load(device, points)
	defer all.close()
	for f.Stage < Refining {
		pass := new(Pass)
		if err = f.read(ctx, all, pass); err != nil {
			return nil, err
		}
		if f, err = f.Advance(ctx, device, pass); err != nil {
			return nil, err
		}
	}
	all.setSpace(&f.Space)
	start, lowest := f.Next[0], math.Inf(1)
	for i := 0; i < len(f.Next) && len(f.Next) > 1; i++ {
		inertia, err := all.resident.Inertia(f.Next[i])
		if err != nil {
			return nil, err
		}
		if inertia.Float() < lowest {
			start, lowest = f.Next[i], inertia.Float()
		}
	}
	result, err := all.converge(ctx, start, f.stop())
	if err != nil {
		return nil, err
	}
	f.Stage, f.Result = Done, *result
	return f, nil
}

// search sets Next to the best centroids for the sample, and any rivals that are too close for it to call.
func (f *Fit) search(ctx context.Context, device Device, drawn *Sample) (err error) {
	own := &Sample{Size: drawn.Size, Rows: slices.Clone(drawn.Rows)}
	s := &search{&f.Options, device, &f.Space, own.points(f.Leaders), f.stop()}
	k := min(f.Options.K, s.sample.Len())
	if k == AutoK {
		if k, f.Silhouettes, err = s.chooseK(ctx, f.Rows); err != nil {
			return err
		}
	}
	found, err := s.run(ctx, k)
	if err != nil {
		return err
	}
	const near, same, finalists = 1.03, 1.001, 3
	last := math.Inf(-1)
	for _, c := range found {
		if len(f.Next) < finalists && c.Inertia <= near*found[0].Inertia && c.Inertia > same*last {
			centroids := slices.Collect(slices.Chunk(c.Centroids, f.Space.Dims()))
			slices.SortFunc(centroids, func(a, b []float64) int { return Compare(a, b, f.Options.OrderBy) })
			f.Next, last = append(f.Next, slices.Concat(centroids...)), c.Inertia
		}
	}
	return nil
}

// Compare orders two points by one feature, and then by all.
func Compare(a, b []float64, feature int) int {
	return cmp.Or(cmp.Compare(a[feature], b[feature]), slices.Compare(a, b))
}

func (f *Fit) sampleSize() int {
	const fewest, perCluster, mostValues = 8000, 256, 8 << 20
	k := f.Options.K
	if k == AutoK {
		k = MaxAutoK / 2
	}
	return max(fewest, 4*k, min(perCluster*k, 32<<10+32*k, mostValues/f.Space.Dims()))
}

func (f *Fit) stop() stop {
	return stop{f.Options.MaxRounds, f.Options.Tolerance * f.variance() / float64(f.Space.Dims())}
}
