package kmeans

import (
	"fmt"
	"math"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// gather copies the features of the rows that can be clustered. For each batch it also marks the rows that it left out.
func gather(batches []*columnar.Batch, features []string, skip string) (columns [][]float64, left [][]bool, err error) {
	left = make([][]bool, len(batches))
	starts := make([]int, len(batches)+1)
	err = cores.Each(len(batches), func(i int) (err error) {
		left[i], starts[i+1], err = leftOut(batches[i], features, skip)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for i := range batches {
		starts[i+1] += starts[i]
	}
	columns = make([][]float64, len(features))
	return columns, left, cores.Each(len(features), func(d int) error {
		values, n := make([]float64, starts[len(batches)]+1), 0 // the spare place saves a branch
		for i, b := range batches {
			column := b.Column(features[d])
			for row, out := range left[i] {
				if column.Kind == columnar.Int64 {
					values[n] = float64(column.Ints[row])
				} else {
					values[n] = column.Floats[row]
				}
				if !out {
					n++
				}
			}
		}
		columns[d] = values[:n]
		return nil
	})
}

// leftOut marks the rows of a batch that have no cluster, and counts the others.
func leftOut(b *columnar.Batch, features []string, skip string) (left []bool, count int, err error) {
	left = make([]bool, b.Len())
	if skip != "" {
		marks, err := b.Select(columnar.Schema{{Name: skip, Kind: columnar.Bool}})
		if err != nil {
			return nil, 0, err
		}
		copy(left, marks.Columns[0].Bools)
	}
	for _, name := range features {
		column := b.Column(name)
		if column == nil || column.Kind != columnar.Float64 && column.Kind != columnar.Int64 || column.Len() != len(left) {
			return nil, 0, fmt.Errorf("a batch has no Float64 or Int64 column %q of %d rows; its columns are %v", name, len(left), b.Schema())
		}
		for row, null := range column.Nulls {
			left[row] = left[row] || null
		}
		for row, x := range column.Floats {
			if !finite(x) {
				left[row] = true
			}
		}
	}
	for _, out := range left {
		if !out {
			count++
		}
	}
	return left, count, nil
}
