package kmeans

import (
	"fmt"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// blockOf returns the features of the rows that can be clustered, and marks the others unless there are none.
// Float64 columns without such rows are shared, not copied.
func blockOf(b *columnar.Batch, features []string, skip string) (block lloyd.Block, left []bool, err error) {
	leave := func(marks []bool) {
		if left == nil && slices.Contains(marks, true) {
			left = make([]bool, b.Len())
		}
		into := scratch.As[uint8](left)
		for row, mark := range scratch.As[uint8](marks)[:min(len(marks), len(into))] {
			into[row] |= mark
		}
	}
	if skip != "" {
		marks, err := b.Select(columnar.Schema{{Name: skip, Kind: columnar.Bool}})
		if err != nil {
			return block, nil, err
		}
		leave(marks.Columns[0].Bools)
	}
	block.Columns = make([][]float64, len(features))
	for d, name := range features {
		column := b.Column(name)
		if column == nil || column.Kind != columnar.Float64 && column.Kind != columnar.Int64 || column.Len() != b.Len() {
			return block, nil, fmt.Errorf("a batch has no Float64 or Int64 column %q of %d rows; its columns are %v", name, b.Len(), b.Schema())
		}
		leave(column.Nulls)
		if block.Columns[d] = column.Floats; column.Kind == columnar.Int64 {
			block.Columns[d] = make([]float64, b.Len())
			for row, x := range column.Ints {
				block.Columns[d][row] = float64(x)
			}
		} else if !finite(lloyd.Largest(column.Floats)) {
			marks := make([]bool, b.Len())
			for row, x := range column.Floats {
				marks[row] = !finite(x)
			}
			leave(marks)
		}
	}
	for d := 0; left != nil && d < len(features); d++ {
		kept, n := make([]float64, b.Len()), 0
		for row, x := range block.Columns[d] {
			kept[n] = x
			n += int(scratch.As[uint8](left)[row] ^ 1) // without a branch to mispredict
		}
		block.Columns[d] = kept[:n]
	}
	return block, left, nil
}
