package cpu

import (
	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
)

// shells is how many ranges of distance from its centroid a cluster is sorted into.
const shells = 16

// sort orders the points by cluster, and within one from the inside out. The inner tiles then keep their slack for long.
func (r *resident) sort() error {
	keys, err := r.sortKeys()
	if err != nil {
		return err
	}
	size := max(r.n/cores.Count()+1, 1<<16)
	next := make([][]int32, (r.n+size-1)/size) // by range of places, and key
	err = eachRange(r.n, size, func(lo, hi int) {
		counts := make([]int32, len(r.centroids)/r.Dims()*shells)
		for _, key := range keys[lo:hi] {
			counts[key]++
		}
		next[lo/size] = counts
	})
	if err != nil {
		return err
	}
	for key, place := 0, int32(0); key < len(next[0]); key++ {
		for _, counts := range next {
			counts[key], place = place, place+counts[key]
		}
	}
	from := scratch.Make[int32](len(r.votes)) // by new place, the old one
	err = eachRange(r.n, size, func(lo, hi int) {
		next := next[lo/size]
		for i, key := range keys[lo:hi] {
			from[next[key]] = int32(lo + i)
			next[key]++
		}
	})
	if err != nil {
		return err
	}
	place := int32(0)
	for key, end := range next[len(next)-1] {
		for ; place < end; place++ {
			r.votes[place] = simd.Vote + int32(key/shells)
		}
	}
	if err := r.permute(from); err != nil {
		return err
	}
	if r.rows != nil {
		err = eachRange(r.n, size, func(lo, hi int) {
			for i, old := range from[lo:hi] {
				from[lo+i] = r.rows[old]
			}
		})
	}
	r.rows = from
	r.fillLastTile()
	return err
}

// sortKeys returns each point's cluster × shells + its shell, which is relative to the mean of the points around it.
func (r *resident) sortKeys() ([]int32, error) {
	dims, table, keys := r.Dims(), r.Table(r.centroids), scratch.Make[int32](len(r.votes))
	const size = 1 << 13
	return keys, eachRange(len(keys), size, func(lo, hi int) {
		var squares [size]float32
		var sum float32
		for place := lo; place < hi; place += strip {
			votes, out := (*[strip]int32)(r.votes[place:]), (*[strip]float32)(squares[place-lo:])
			var rows [strip]int
			for i, vote := range votes {
				rows[i] = int(vote-simd.Vote) * (dims + 1)
				out[i] = table.Rows[rows[i]]
			}
			for feature, weight := range table.Weights {
				coordinates := table.Rows[1+feature:]
				for i, x := range (*[strip]float32)(r.lanes(feature, place)) {
					out[i] += x * (x*weight + coordinates[rows[i]])
				}
			}
			for _, square := range out {
				sum += square
			}
		}
		scale := shells / 2.5 * float32(hi-lo) / sum
		for i, square := range squares[:hi-lo] {
			keys[lo+i] = (r.votes[lo+i]-simd.Vote)*shells + min(max(int32(square*scale), 0), shells-1)
		}
	})
}

// permute moves the points a feature at a time, so that it needs little more memory and reads from cache.
func (r *resident) permute(from []int32) error {
	const size = 1 << 15
	column := scratch.Make[float32](len(from))
	for feature := range r.Dims() {
		err := eachRange(len(from), size, func(lo, hi int) {
			for place := lo; place < hi; place += strip {
				*(*[strip]float32)(column[place:]) = [strip]float32(r.lanes(feature, place))
			}
		})
		if err == nil {
			err = eachRange(len(from), size, func(lo, hi int) {
				for place := lo; place < hi; place += strip {
					out := (*[strip]float32)(r.lanes(feature, place))
					for i, old := range (*[strip]int32)(from[place:]) {
						out[i] = column[old]
					}
				}
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
