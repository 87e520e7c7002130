package series

import (
	"math/bits"
	"sort"
)

// smallBucket is the most items that are left to an insertion sort whatever their order.
const smallBucket = 24

// A sorter sorts the rows of one key. It is fastest on rows that are nearly in order, as logged data is.
type sorter[V any] struct {
	shift   uint                   // the low bits of Time that are not of the time
	compare func(a, b *Row[V]) int // for rows of one time

	spare []Row[V]
	ends  []uint32 // a stack of bucket ends, one frame for each level of distribute
}

func (s *sorter[V]) sort(rows []Row[V]) {
	if !s.insert(rows, 4) {
		s.distribute(rows)
		s.insert(rows, smallBucket)
	}
}

// insert is an insertion sort that gives up, and returns false, once it has made too many moves for each row.
func (s *sorter[V]) insert(rows []Row[V], movesPerRow int) bool {
	moves, low := 0, int64(1)<<s.shift-1
	for i := 1; i < len(rows); i++ {
		if rows[i].Time > rows[i-1].Time|low {
			continue
		}
		row, j := rows[i], i
		for ; j > 0 && row.Time|low < rows[j-1].Time; j-- {
			rows[j] = rows[j-1]
		}
		for ; j > 0 && row.Time|low == rows[j-1].Time|low; j-- {
			if rows[j] = row; s.compare(&rows[j], &rows[j-1]) >= 0 {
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
func (s *sorter[V]) distribute(rows []Row[V]) {
	first, last := rows[0].Time, rows[0].Time
	for i := range rows {
		first, last = min(first, rows[i].Time), max(last, rows[i].Time)
	}
	if first &^= 1<<s.shift - 1; (last-first)>>s.shift == 0 {
		sort.Slice(rows, func(i, j int) bool { return s.compare(&rows[i], &rows[j]) < 0 })
		return
	}
	shift := uint(max(bits.Len64(uint64(last-first))-min(bits.Len(uint(len(rows)))+1, 14), int(s.shift))) & 63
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
				s.distribute(rows[start:end])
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
