package series

import (
	"math/bits"
	"slices"
)

// smallBucket is the most items that are left to an insertion sort whatever their order.
const smallBucket = 24

// A sorter sorts the rows of one key. It is fastest on rows that are nearly in order, as logged data is.
type sorter[V Value[V]] struct {
	spare []Row[V]
	ends  []uint32 // a stack of bucket ends, one frame for each level of distribute
}

func (s *sorter[V]) sort(rows []Row[V], tags []string) {
	if !insert(rows, tags, 4) {
		s.distribute(rows, tags)
		insert(rows, tags, smallBucket)
	}
}

// insert is an insertion sort that gives up, and returns false, once it has made too many moves for each row.
func insert[V Value[V]](rows []Row[V], tags []string, movesPerRow int) bool {
	moves := 0
	for i := 1; i < len(rows); i++ {
		if rows[i].Time > rows[i-1].Time {
			continue
		}
		row, j := rows[i], i
		for ; j > 0 && row.Time < rows[j-1].Time; j-- {
			rows[j] = rows[j-1]
		}
		for ; j > 0 && row.Time == rows[j-1].Time; j-- {
			if rows[j] = row; compareRows(&rows[j], tags[row.Tag], &rows[j-1], tags[rows[j-1].Tag]) >= 0 {
				break
			}
			rows[j] = rows[j-1]
		}
		rows[j] = row
		if moves += i - j; moves > movesPerRow*(i+2*smallBucket) {
			return false
		}
	}
	return true
}

// distribute spreads rows over buckets of equal duration, and those that stay crowded over finer ones, until no row is
// more than smallBucket from its place.
func (s *sorter[V]) distribute(rows []Row[V], tags []string) {
	first, last := rows[0].Time, rows[0].Time
	for i := range rows {
		first, last = min(first, rows[i].Time), max(last, rows[i].Time)
	}
	if first == last {
		slices.SortFunc(rows, func(a, b Row[V]) int { return compareRows(&a, tags[a.Tag], &b, tags[b.Tag]) })
		return
	}
	shift := uint(max(bits.Len64(uint64(last-first))-min(bits.Len(uint(len(rows)))+1, 14), 0)) & 63
	frame, buckets := len(s.ends), int(uint64(last-first)>>shift)+1
	s.ends = append(s.ends, make([]uint32, buckets)...)
	ends := s.ends[frame:]
	for i := range rows {
		ends[uint64(rows[i].Time-first)>>shift]++
	}
	largest := countsToStarts(ends)
	s.spare = append(s.spare[:0], rows...)
	for i := range s.spare {
		end := &ends[uint64(s.spare[i].Time-first)>>shift]
		rows[*end] = s.spare[i]
		*end++
	}
	if largest > smallBucket {
		var start uint32
		for _, end := range ends {
			if end-start > smallBucket {
				s.distribute(rows[start:end], tags)
			}
			start = end
		}
	}
	s.ends = s.ends[:frame]
}

// countsToStarts replaces each count with the sum of those before it, and returns the largest.
func countsToStarts(counts []uint32) (largest uint32) {
	var sum uint32
	for i, count := range counts {
		counts[i], sum, largest = sum, sum+count, max(largest, count)
	}
	return largest
}
