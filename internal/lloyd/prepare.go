package lloyd

import (
	"cmp"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// Canonical returns a copy of the columns with the rows in an order that depends only on their values, and looks
// random. Equal rows are neighbours.
func Canonical(columns [][]float64) ([][]float64, error) {
	n := len(columns[0])
	const digit, digits, indexBits = 11, 3, 31
	order, spare := make([]uint64, n), make([]uint64, n) // a hash above a row's index
	err := eachChunk(n, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			var hash uint64
			for _, column := range columns {
				hash = (hash ^ math.Float64bits(column[i]+0)) * 0x9e3779b97f4a7c15 // adding 0 makes -0 into 0
				hash ^= hash >> 32
			}
			order[i] = hash*0xd6e8feb86659fd93>>indexBits<<indexBits | uint64(i)
		}
	})
	if err != nil {
		return nil, err
	}
	for shift := indexBits; shift < indexBits+digit*digits; shift += digit {
		var starts [1<<digit + 1]int
		for _, item := range order {
			starts[item>>shift%(1<<digit)+1]++
		}
		for i := range 1 << digit {
			starts[i+1] += starts[i]
		}
		for _, item := range order {
			next := &starts[item>>shift%(1<<digit)]
			spare[*next] = item
			*next++
		}
		order, spare = spare, order
	}
	row := func(item uint64) int { return int(item % (1 << indexBits)) }
	for lo, hi := 0, 1; lo < n; lo, hi = hi, hi+1 {
		for hi < n && order[hi]>>indexBits == order[lo]>>indexBits {
			hi++
		}
		if hi-lo > 1 {
			slices.SortFunc(order[lo:hi], func(a, b uint64) int { return compareRows(columns, row(a), row(b)) })
		}
	}

	sorted := make([][]float64, len(columns))
	return sorted, cores.Each(len(columns), func(d int) error {
		sorted[d] = make([]float64, n)
		for i, item := range order {
			sorted[d][i] = columns[d][row(item)]
		}
		return nil
	})
}

func compareRows(columns [][]float64, a, b int) int {
	for _, column := range columns {
		if order := cmp.Compare(column[a], column[b]); order != 0 {
			return order
		}
	}
	return 0
}

// distinct counts the different rows of canonical columns, up to limit.
func distinct(columns [][]float64, limit int) int {
	count := 1
	for i := 1; i < len(columns[0]) && count < limit; i++ {
		if compareRows(columns, i-1, i) != 0 {
			count++
		}
	}
	return count
}

// Moments returns a column's mean and population deviation. The deviation of a constant column is exactly 0.
func Moments(column []float64) (mean, deviation float64) {
	origin, n := column[0], float64(len(column))
	for _, v := range column {
		mean += v - origin
	}
	mean = origin + mean/n
	for _, v := range column {
		deviation += float64((v - mean) * (v - mean))
	}
	return mean, math.Sqrt(deviation / n)
}
