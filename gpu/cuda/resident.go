//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gorgonia.org/cu"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/exact"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
)

// A resident keeps its points on the device if they fit. Otherwise each round streams them through, a batch at a time.
type resident struct {
	*device
	space          *lloyd.Space
	points         lloyd.Points
	n, dims, width int

	plan       plan
	planMemory buffer
	memory     buffer
	arrays     arrays
	batch      int  // points
	streaming  bool // the arrays hold a batch for each queue, and not all points
	loaded     bool

	centroids []float64   // that the clusters on the device are for
	sums      *lloyd.Sums // nil unless they agree with those clusters
}

// mostResidentBytes lets tests make real hardware stream.
var mostResidentBytes = math.MaxInt

// arrays are what the kernels keep for each point. Once the moves have been added up, their memory takes the squares.
type arrays struct{ values, tiles, clusters, moves, doubts, counts cu.DevicePtr }

// Load leaves the work to the first call, which knows how much memory the centroids need.
func (d *device) Load(points lloyd.Points, space *lloyd.Space) (lloyd.Resident, error) {
	r := &resident{device: d, space: space, points: points, n: points.Len(), dims: space.Dims(), width: space.Dims()}
	if points[0].Weights != nil {
		r.width++
	}
	return r, nil
}

func (r *resident) Close() {
	_ = r.current(func() error { // a lost device refuses, and its memory goes with its context
		r.device.memory.put(&r.planMemory)
		r.device.memory.put(&r.memory)
		return nil
	})
}

func (r *resident) Round(centroids []float64) (*lloyd.Sums, error) {
	if err := r.use(func(l *lane) error { return r.run(l, centroids, true, nil) }); err != nil {
		return nil, err
	}
	return &lloyd.Sums{Weights: slices.Clone(r.sums.Weights), Totals: slices.Clone(r.sums.Totals)}, nil
}

func (r *resident) Nearest(centroids []float64, clusters []int32, squares []float64) error {
	return r.use(func(l *lane) error {
		return r.run(l, centroids, false, func(first int, found []uint16, measured []float64) {
			copy(squares[first:], measured)
			for i, cluster := range found {
				clusters[first+i] = int32(cluster)
			}
		})
	})
}

// allocate finds memory for the plan and the points, with as large a batch as there is room for.
func (r *resident) allocate(k int) (err error) {
	pool, size := &r.device.memory, 0
	if r.plan, size = newPlan(r.dims, r.width, k); size > r.planMemory.size {
		pool.put(&r.planMemory)
		if r.planMemory, err = pool.get(size); errors.Is(err, cu.OutOfMemory) {
			pool.put(&r.memory)
			r.planMemory, err = pool.get(size)
		}
	}
	if err != nil || r.memory.size > 0 {
		return err
	}
	const bytesBack = 8 + 2 // a square and a cluster
	r.batch, r.streaming, r.loaded, r.centroids = pinnedBytes/max(8*r.width, bytesBack)/group*group, false, false, nil
	free, err := pool.free()
	for room := ceil(r.n, group) * group; err == nil; room, r.streaming = 2*r.batch, true {
		var l layout
		a := arrays{l.add(8 * r.width * room), l.add(4 * r.dims * room), l.add(2 * room), l.add(8 * room), l.add(8 * room), l.add(2 * 8)}
		smallest := r.streaming && r.batch == group || room == group
		if err = cu.OutOfMemory; int(l) <= min(free/4*3, mostResidentBytes) || smallest { // the rest is for other bundles
			r.memory, err = pool.get(int(l))
		}
		if start := r.memory.start; err == nil {
			r.arrays = arrays{start + a.values, start + a.tiles, start + a.clusters, start + a.moves, start + a.doubts, start + a.counts}
			return nil
		}
		if errors.Is(err, cu.OutOfMemory) && !smallest {
			r.batch, err = max(min(r.batch, room/4)/group, 1)*group, nil
		}
	}
	return err
}

// at returns the arrays from a point on, which starts a group, and the counts of a queue.
func (r *resident) at(point, queue int) arrays {
	a, p := r.arrays, cu.DevicePtr(point)
	return arrays{a.values + 8*p*cu.DevicePtr(r.width), a.tiles + 4*p*cu.DevicePtr(r.dims), a.clusters + 2*p, a.moves + 8*p, a.doubts + 8*p, a.counts + 8*cu.DevicePtr(queue)}
}

// A harvest takes the clusters and squares of the points from first on.
type harvest func(first int, clusters []uint16, squares []float64)

// run brings the clusters up to date, and the sums if they are wanted or easily kept.
func (r *resident) run(l *lane, centroids []float64, wantSums bool, take harvest) error {
	if err := r.allocate(len(centroids) / r.dims); err != nil {
		return err
	}
	if r.streaming || len(centroids) != len(r.centroids) {
		r.sums = nil
	}
	anew, tallying := r.sums == nil, wantSums || r.sums != nil
	assigning := r.streaming || anew && wantSums || !slices.Equal(centroids, r.centroids)
	if assigning {
		l[0].fill(r.planMemory.start+r.plan.totals, 0, 16*r.plan.totalCount())
		if err := l[0].send(r.planMemory.start, r.plan.image(r.planMemory.start, r.space, centroids)); err != nil {
			return err
		}
	}

	var err error
	switch {
	case r.streaming:
		err = r.eachBatch(l, take, func(q *queue, a arrays, first, n int) {
			r.upload(q, a, first, n)
			r.assign(q, a, n, anew, tallying)
		})
	case !r.loaded:
		err, r.loaded = r.eachBatch(l, nil, r.upload), true
	}
	if err == nil && assigning && !r.streaming {
		r.assign(&l[0], r.arrays, r.n, anew, tallying)
	}
	if err == nil && assigning && tallying {
		totals := make([]exact.Int, r.plan.totalCount())
		if err = l[0].fetch(scratch.As[byte](totals), r.planMemory.start+r.plan.totals); anew {
			r.sums = lloyd.NewSums(int(r.plan.k), r.dims)
		}
		r.plan.addTotals(r.sums, totals)
	}
	if r.centroids = append(r.centroids[:0], centroids...); err == nil && take != nil && !r.streaming {
		if err = l[0].wait(); err == nil {
			err = r.eachBatch(l, take, func(*queue, arrays, int, int) {})
		}
	}
	if err != nil {
		r.loaded, r.centroids = false, nil
	}
	return err
}

// eachBatch queues work for each batch on the two queues in turn, and then the measuring if take is not nil.
func (r *resident) eachBatch(l *lane, take harvest, work func(q *queue, a arrays, first, n int)) error {
	results := func(q *queue, first int) (clusters, squares []byte) {
		n := min(r.batch, r.n-first)
		return q.pinned[8*n:][:2*n], q.pinned[:8*n]
	}
	for i, batches := 0, ceil(r.n, r.batch); i < batches+len(l); i++ {
		q, first := &l[i%len(l)], i*r.batch
		if err := q.wait(); err != nil {
			return err
		}
		if done := first - len(l)*r.batch; take != nil && done >= 0 {
			clusters, squares := results(q, done)
			take(done, scratch.As[uint16](clusters), scratch.As[float64](squares))
		}
		if i >= batches {
			continue
		}
		a, n := r.at(first, i%len(l)), min(r.batch, r.n-first)
		if r.streaming {
			a = r.at(i%len(l)*r.batch, i%len(l))
		}
		if work(q, a, first, n); take != nil {
			clusters, squares := results(q, first)
			q.launch(r.kernels.measure, shape{ceil(n, threads), 1, threads}, r.planMemory.start, a.values, a.clusters, a.moves, cu.DevicePtr(n))
			q.download(squares, a.moves)
			q.download(clusters, a.clusters)
		}
	}
	return nil
}

// upload copies a batch from the caller's columns to the pinned memory, and from there to the device, and scales it.
func (r *resident) upload(q *queue, a arrays, first, n int) {
	groups := ceil(n, group)
	values := scratch.As[float64](q.pinned)[:groups*group*r.width]
	clear(values[(groups-1)*group*r.width:])
	pieces := r.points.Slice(first, first+n).Pieces(max(64<<10/r.width/group, 1) * group)
	q.err = cmp.Or(q.err, cores.Each(len(pieces), func(i int) error {
		columns := pieces[i].Columns
		if r.width > r.dims {
			columns = append(slices.Clip(columns), scratch.As[float64](pieces[i].Weights))
		}
		for feature, column := range columns {
			for point := pieces[i].First; len(column) > 0; {
				copied := copy(values[(point/group*r.width+feature)*group:][point%group:group], column)
				point, column = point+copied, column[copied:]
			}
		}
		return nil
	}))
	q.upload(a.values, 8*len(values))
	q.launch(r.kernels.scale, shape{min(groups, 32*r.processors), 1, threads}, r.planMemory.start, a.values, a.tiles, cu.DevicePtr(groups))
}

// assign queues a round over n points. Anew, they come from no cluster.
func (r *resident) assign(q *queue, a arrays, n int, anew, tallying bool) {
	const none, few, mostFeatures = 0xff, 8, 32
	plan, screen, groups := r.planMemory.start, r.kernels.screenMany, ceil(n, group)
	if q.fill(a.counts, 0, 8); anew {
		q.fill(a.clusters, none, 2*groups*group)
	}
	if r.plan.k <= few {
		screen = r.kernels.screenFew
	}
	q.launch(screen, shape{ceil(groups, warps/int(r.plan.teams)), 1, threads}, plan, a.tiles, a.clusters, a.moves, a.doubts, a.counts, cu.DevicePtr(n))
	q.launch(r.kernels.settle, shape{min(n, 32*r.processors), 1, warp}, plan, a.values, a.tiles, a.clusters, a.moves, a.doubts, a.counts)
	if features := min(r.dims+1, mostFeatures); tallying {
		q.launch(r.kernels.tally, shape{min(ceil(n, threads), ceil(16*r.processors, features)), features, threads}, plan, a.values, a.clusters, a.moves, a.counts)
	}
}
