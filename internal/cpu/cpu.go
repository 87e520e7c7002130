// Package cpu is the K-Means device that every machine has.
//
// It screens tiles of 64 points in float32, and turns to float64 only where that leaves a doubt. Once the clusters have
// taken shape it sorts the points by cluster, so that a tile's points have the same few centroids near them, and keeps
// bounds that pass over the rest. Sums change only by the points that move.
package cpu

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

const (
	tile  = simd.Tile
	strip = simd.Strip
)

// A Device runs on every core that is free.
type Device struct {
	Kernel *simd.ScreenKernel // the fastest if nil
}

type resident struct {
	*lloyd.Space
	kernel *simd.ScreenKernel
	n      int
	pieces []lloyd.Piece
	index  []int32 // by tile of rows: the piece that holds the first

	// By place, which is a point's row until the points are sorted. Copies of the last point fill up the last tile.
	tiles []float32
	votes []int32 // simd.Vote + the cluster
	rows  []int32 // nil until then

	// unlens, by feature, turns a value of the tiles back into the point's own. It is nil unless that works for all.
	unlens []float64

	centroids []float64 // that the votes are for
	tally     *tally    // nil unless it agrees with the votes
	bounds    bounds
}

// spare holds closed residents, whose memory serves the next: batches to assign come one after another.
var spare = sync.Pool{New: func() any { return new(resident) }}

// Load leaves the work to the first call that needs it.
func (d Device) Load(points lloyd.Points) lloyd.Resident {
	r := spare.Get().(*resident)
	r.kernel = cmp.Or(d.Kernel, simd.ScreenKernels[0])
	r.n = points.Len()
	r.pieces = points.Pieces(pieceRows(len(points[0].Columns)))
	return r
}

func (r *resident) SetSpace(space *lloyd.Space) { r.Space = space }

// makeTiles makes the float32 copy of the points.
func (r *resident) makeTiles() error {
	space, tiles := r.Space, (r.n+tile-1)/tile
	r.tiles = scratch.Resize(r.tiles, tiles*tile*space.Dims())
	r.votes = scratch.Resize(r.votes, tiles*tile)
	r.index = scratch.Resize(r.index, tiles)
	lens, unlens := make([]float64, space.Dims()), make([]float64, space.Dims())
	for feature := range lens {
		if lens[feature] = space.Lens(feature); lens[feature] != 0 {
			unlens[feature] = 1 / lens[feature]
		}
	}
	var rounded atomic.Bool
	err := cores.Each(len(r.pieces), func(i int) error {
		piece := r.pieces[i]
		for t := (piece.First + tile - 1) / tile; t*tile < piece.First+piece.Len(); t++ {
			r.index[t] = int32(i)
		}
		for feature, values := range piece.Columns {
			if !r.narrow(feature, piece.First, values, lens[feature], unlens[feature]) {
				rounded.Store(true)
			}
		}
		return nil
	})
	if r.fillLastTile(); !rounded.Load() {
		r.unlens = unlens
	}
	return err
}

// narrow puts a feature of some points into the tiles, and reports whether all values can be had back.
func (r *resident) narrow(feature, place int, values []float64, lens, unlens float64) bool {
	origin, lost := r.Origin[feature], uint64(0)
	for len(values) > 0 {
		out := r.lanes(feature, place)
		out = out[:min(len(out), len(values))]
		for i, x := range values[:len(out)] {
			z := float32((x - origin) * lens)
			out[i], lost = z, lost|math.Float64bits(float64(float64(z)*unlens)+origin-x)
		}
		place, values = place+len(out), values[len(out):]
	}
	return lost<<1 == 0
}

// pieceRows makes a piece small enough for a core's own cache.
func pieceRows(dims int) int { return max(32<<10/dims/tile, 4) * tile }

// lanes returns a feature of the points from a place to the end of its strip.
func (r *resident) lanes(feature, place int) []float32 {
	return r.tiles[(place/strip*r.Dims()+feature)*strip:][place%strip : strip]
}

func (r *resident) fillLastTile() {
	for place := r.n; place < len(r.votes); place++ {
		for feature := range r.Dims() {
			r.lanes(feature, place)[0] = r.lanes(feature, r.n-1)[0]
		}
		r.votes[place] = r.votes[r.n-1]
	}
}

// locate returns the piece that holds the point at a place, and its row there.
func (r *resident) locate(place int) (*lloyd.Piece, int) {
	row := min(place, r.n-1)
	if r.rows != nil {
		row = int(r.rows[row])
	}
	i := int(r.index[row/tile])
	for i+1 < len(r.pieces) && r.pieces[i+1].First <= row {
		i++
	}
	return &r.pieces[i], row - r.pieces[i].First
}

// appendPoint appends the features of the point at a place. The tiles are in cache, and the points' own columns are not.
func (r *resident) appendPoint(dst []float64, place int) []float64 {
	if r.unlens == nil {
		piece, row := r.locate(place)
		return piece.AppendRow(dst, row)
	}
	lane, origin := r.tiles[place/strip*r.Dims()*strip+place%strip:], r.Origin[:len(r.unlens)]
	for feature, unlens := range r.unlens {
		dst = append(dst, float64(float64(lane[feature*strip])*unlens)+origin[feature])
	}
	return dst
}

func (r *resident) Close() {
	*r = resident{tiles: r.tiles, votes: r.votes, index: r.index}
	spare.Put(r)
}

func (r *resident) Round(centroids []float64) (*lloyd.Sums, error) {
	err := r.assign(centroids)
	if err == nil && r.tally == nil {
		err = r.recount()
	}
	if err != nil {
		return nil, err
	}
	return r.tally.sum(), nil
}

// eachRange calls do in parallel for ranges of the given size that cover 0 up to n.
func eachRange(n, size int, do func(lo, hi int)) error {
	return cores.Each((n+size-1)/size, func(i int) error {
		do(i*size, min((i+1)*size, n))
		return nil
	})
}

// A worker is the memory that one core reuses.
type worker struct {
	simd.Screen
	point   []float64
	squares []float64
	moves   []move
}

var workers = sync.Pool{New: func() any { return new(worker) }}

// assign brings the votes, and the tally if there is one, up to date.
func (r *resident) assign(centroids []float64) error {
	if slices.Equal(centroids, r.centroids) {
		return nil
	}
	if r.centroids == nil {
		if err := r.makeTiles(); err != nil {
			return err
		}
	}
	if len(centroids) != len(r.centroids) {
		r.tally = nil
	}
	if err := r.prepareBounds(centroids); err != nil {
		return err
	}
	r.centroids = append(r.centroids[:0], centroids...)
	table := r.Table(centroids)
	var moves atomic.Int64
	const taskWork = 1 << 23 // multiplications
	task := min(max(taskWork/(tile*len(centroids)), 4), 256)
	span := r.bounds.span(task)
	err := eachRange(len(r.index), span*max(task/span, 1), func(lo, hi int) {
		w := workers.Get().(*worker)
		w.Reset(r.kernel, table.Weights, table.Rows)
		w.Gain, w.Margin, w.Floor, w.moves = table.Gain, table.Margin, table.Floor, w.moves[:0]
		for first := lo; first < hi; first += span {
			end := min(first+span, hi)
			r.bounds.begin(&w.Screen, first/span)
			for t := first; t < end; t++ {
				r.assignTile(w, t)
			}
			w.End()
		}
		moves.Add(int64(len(w.moves)))
		r.tally.apply(r, w.moves)
		workers.Put(w)
	})
	r.bounds.moves, r.bounds.lastMoves = r.bounds.moves+moves.Load(), moves.Load()
	return err
}

func (r *resident) assignTile(w *worker, t int) {
	votes := (*[tile]int32)(r.votes[t*tile:])
	changed := w.Run(r.tiles[t*tile*r.Dims():], votes, r.bounds.radiiOf(t))
	if r.tally == nil { // only the doubtful points need a look
		*votes, changed = w.Votes, 0
		var all int32
		for lane := 0; lane < tile; lane += 4 {
			all |= votes[lane] | votes[lane+1] | votes[lane+2] | votes[lane+3]
		}
		if all >= 2*simd.Vote {
			changed = math.MaxUint64
		}
	}
	for ; changed != 0; changed &= changed - 1 {
		lane := bits.TrailingZeros64(changed) % tile
		place, vote := t*tile+lane, w.Votes[lane]
		if vote >= 2*simd.Vote {
			vote = r.settle(w, place)
		}
		if r.tally != nil && vote != votes[lane] && place < r.n {
			w.moves = append(w.moves, move{int32(place), uint16(votes[lane]), uint16(vote)})
		}
		votes[lane] = vote
	}
}

// settle decides in float64 among the centroids that voted for a point.
func (r *resident) settle(w *worker, place int) int32 {
	w.point = r.appendPoint(w.point[:0], place)
	nearest, least, lane := int32(-1), 0.0, place%tile
	for _, voter := range w.Voters {
		if w.Scores[voter][lane] > w.Thresholds[lane] {
			continue
		}
		c := w.Candidates[voter]
		if square := r.Square(w.point, r.centroids[int(c)*r.Dims():]); square < least || nearest < 0 {
			nearest, least = c, square
		}
	}
	return simd.Vote + nearest
}
