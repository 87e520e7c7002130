package gpukmeans

import (
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// mostRows keeps the numbers of points within the kernels' 32 bits. Tests lower it to make real hardware stream.
var mostRows = 1 << 30

// A resident keeps its points on the GPU if they fit. Otherwise each call streams them through, a batch at a time.
// It is of no further use after an error.
type resident struct {
	q         *gpu.Queue // of the call that is under way
	device    *Device
	points    lloyd.Points
	shape     shape
	space     *lloyd.Space
	recurring bool
	label     any // under which recurring points are shelved

	part   part
	loaded bool   // the part holds all points
	scaled screen // that its tiles are for

	plan      plan
	centroids []float64 // that the clusters on the GPU are for
	tallied   bool      // the totals there agree with those clusters
}

func (r *resident) SetSpace(space *lloyd.Space) { r.space = space }

func (r *resident) Close() {
	r.plan.memory.Free()
	r.unload()
}

func (r *resident) unload() {
	if r.loaded {
		r.part.memory.Shelve(r.label)
	}
	r.part.memory.Free()
	r.part, r.loaded, r.scaled, r.centroids, r.tallied = part{}, false, nil, nil, false
}

// A fingerprint stands for the values and weights of some points.
type fingerprint struct {
	shape shape
	hash  xxh3.Uint128
}

func (r *resident) fingerprint() fingerprint {
	var hashes []xxh3.Uint128
	for _, block := range r.points {
		for _, column := range block.Columns {
			hashes = append(hashes, xxh3.Hash128(scratch.As[byte](column)))
		}
		hashes = append(hashes, xxh3.Hash128(scratch.As[byte](block.Weights)))
	}
	return fingerprint{r.shape, xxh3.Hash128(scratch.As[byte](hashes))}
}

// reserve finds memory for the points, or for as large a batch of them as there is room for.
func (r *resident) reserve() (err error) {
	weighted := r.points[0].Weights != nil
	r.part = newPart(r.shape, weighted)
	if r.recurring {
		r.label = r.fingerprint()
		r.part.memory, r.loaded = r.q.Unshelve(r.label)
	}
	if r.loaded {
		r.part.count = r.shape.rows
		return nil
	}
	for rows := min(r.shape.rows, mostRows); ; rows /= 2 {
		r.part = newPart(shape{rows, r.shape.dims}, weighted)
		r.part.memory, err = r.q.Reserve(r.part.end)
		if !errors.Is(err, gpu.ErrNoMemory) || rows <= roomRows {
			return err
		}
	}
}

// eachBatch calls do with each batch in the part in turn, and the number of its first point. Usually one holds them all.
func (r *resident) eachBatch(do func(first int) error) error {
	if r.part.memory.Size() == 0 {
		if err := r.reserve(); err != nil {
			return err
		}
	}
	batch := r.part.room.rows
	for first := 0; first < r.shape.rows; first += batch {
		if !r.loaded {
			if err := r.part.upload(r.q, r.points.Slice(first, first+batch)); err != nil {
				return err
			}
			r.loaded, r.scaled = batch >= r.shape.rows, nil
		}
		if err := do(first); err != nil {
			return err
		}
	}
	return nil
}

// scan launches a kernel on all values, with some arguments and last a buffer of zeros, which it returns in results.
func (r *resident) scan(kernel string, results []uint64, arguments ...any) error {
	out := r.q.Alloc[uint64](len(results))
	r.q.Clear(out)
	err := r.eachBatch(func(int) error {
		grid := looping(r.q, r.part.count*r.shape.dims, 4)
		grid.Blocks = max(grid.Blocks, ceil(r.shape.dims, threads)) // Each feature needs a thread.
		r.q.Launch(pointKernels.Kernel(kernel), grid, slices.Concat([]any{r.part.memory}, arguments, []any{out})...)
		return nil
	})
	if err != nil {
		return err
	}
	return r.q.Download(results, out)
}

func (r *resident) Largest() ([]float64, error) {
	largest := make([]float64, r.shape.dims)
	return largest, r.scan("largest", scratch.As[uint64](largest))
}

func (r *resident) Moments(grid []float64) ([]exact.Moments, error) {
	totals := make([]struct{ sum, low, high, blurred exact.Int }, r.shape.dims)
	err := r.scan("moments", scratch.As[uint64](totals), r.q.Upload(grid))
	moments := make([]exact.Moments, len(totals))
	for feature, t := range totals {
		moments[feature] = exact.Moments{Sum: t.sum, Low: t.low, High: t.high, Blurred: int64(t.blurred.Lo)}
	}
	return moments, err
}

func (r *resident) Round(centroids []float64) (*lloyd.Sums, error) {
	return r.assign(centroids, true, func(int) error { return nil })
}

func (r *resident) Nearest(centroids []float64, clusters []int32, squares []float64) error {
	_, err := r.assign(centroids, false, func(first int) error {
		p := &r.part
		r.q.Launch(pointKernels.Kernel("squares"), gpu.ThreadEach(p.count), p.memory, r.plan.memory, p.from(p.scrap))
		found := make([]uint16, p.count)
		if err := r.q.Download(found, p.from(p.clusters)); err != nil {
			return err
		}
		for i, cluster := range found {
			clusters[first+i] = int32(cluster)
		}
		return r.q.Download(squares[first:][:p.count], p.from(p.scrap))
	})
	return err
}

func (r *resident) Inertia(centroids []float64) (*exact.Sum, error) {
	sum := new(exact.Sum)
	words := scratch.As[uint64](sum[:])
	out := r.q.Alloc[uint64](len(words))
	r.q.Clear(out)
	_, err := r.assign(centroids, false, func(int) error {
		r.q.Launch(pointKernels.Kernel("inertia"), looping(r.q, r.part.count, 4), r.part.memory, r.plan.memory, out)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sum, r.q.Download(words, out)
}

// assign brings the clusters up to date, and the totals if they are wanted or easily kept. It calls then for each batch.
func (r *resident) assign(centroids []float64, wantSums bool, then func(first int) error) (sums *lloyd.Sums, err error) {
	s := screenFor(r.shape.dims, r.device.blurred.Load() == r.space)
	current := r.loaded && slices.Equal(centroids, r.centroids) && (r.tallied || !wantSums)
	if !current {
		if err := r.replan(s, centroids, wantSums); err != nil {
			return nil, err
		}
	}
	err = r.eachBatch(func(first int) error {
		if !current {
			if r.scaled != s {
				s.scale(r.q, &r.part, &r.plan)
				r.scaled = s
			}
			s.assign(r.q, &r.part, &r.plan)
		}
		return then(first)
	})
	_, isHalf := s.(half)
	if err != nil || !wantSums && (current || !isHalf) {
		return nil, err
	}
	measured, sums, err := r.plan.fetch(r.q, wantSums)
	if isHalf && !current && tooBlurred(measured, r.shape, int(r.plan.k)) {
		r.device.blurred.Store(r.space)
	}
	return sums, err
}

// replan sends the plan of a round.
func (r *resident) replan(s screen, centroids []float64, wantSums bool) (err error) {
	r.plan.lay(s, r.space, centroids)
	if int(r.plan.size) > r.plan.memory.Size() {
		r.plan.memory.Free()
		r.plan.memory, err = r.q.Reserve(int(r.plan.size))
		if errors.Is(err, gpu.ErrNoMemory) {
			r.unload() // The points can stream, and the plan cannot.
			r.plan.memory, err = r.q.Reserve(int(r.plan.size))
		}
		if err != nil {
			return err
		}
	}
	// The totals keep their place, and can be brought up to date, for as long as the screen and k are the same.
	anew := !r.tallied || !r.loaded || r.scaled != s || len(centroids) != len(r.centroids)
	r.tallied = wantSums || !anew
	r.centroids = append(r.centroids[:0], centroids...)
	r.plan.send(r.q, anew, r.tallied)
	s.begin(r.q, &r.plan)
	return nil
}
