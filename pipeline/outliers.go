package pipeline

import (
	"math"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
)

// This file finds the rows that cannot be compared with the rest of the fleet.

var (
	// coarseField marks the rows whose fixes are so much further apart than most that they hide stops and corners.
	coarseField = columnar.Field{Name: "coarse", Kind: columnar.Bool}
	// unfitField marks those, the skipped ones, and any that are so fast that they would draw a cluster to themselves.
	unfitField = columnar.Field{Name: "unfit", Kind: columnar.Bool}
)

const (
	intervalColumn = "moving_interval"

	// A row's interval is long above so many seconds, and coarse if it is also so many times the median.
	longInterval, coarseRatio = 150, 4

	largestCounted = 2000
)

type addFleetCountsFn = tally.Fn[fleetCounts, *fleetCounts]

func init() {
	wire.Register[fleetCounts]()
	for _, fn := range []any{countFleet, &addFleetCountsFn{}, withOutliers} {
		beam.RegisterDoFn(fn)
	}
}

// markOutliers adds the columns of coarseField and unfitField. It also returns the one *fleetCounts.
func markOutliers(s beam.Scope, scored beam.PCollection) (marked, counts beam.PCollection) {
	s = s.Scope("MarkOutliers")
	parts := beam.Flatten(s, beam.ParDo(s, countFleet, scored), beam.Create(s, new(fleetCounts))) // so that an empty matrix has counts too
	counts = combine.Globally(s, &addFleetCountsFn{}, parts, combine.Auto())
	return beam.ParDo(s, withOutliers, scored, beam.SideInput{Input: counts}), counts
}

// fleetCounts are the rows that can be clustered, by their speed and their interval under way, rounded up.
type fleetCounts struct {
	BySpeed, ByInterval []int64
	// These are by speed too, and only of the rows without a long interval. The sums are in thousandths of a km/h.
	Short, ShortSums []int64
}

func (c *fleetCounts) Add(o *fleetCounts) {
	c.BySpeed = tally.AddEach(c.BySpeed, o.BySpeed)
	c.ByInterval = tally.AddEach(c.ByInterval, o.ByInterval)
	c.Short = tally.AddEach(c.Short, o.Short)
	c.ShortSums = tally.AddEach(c.ShortSums, o.ShortSums)
}

// intervalsOf returns zeros for a first stage's matrix that lacks the column.
func intervalsOf(b *columnar.Batch) []float64 {
	if column := b.Column(intervalColumn); column != nil {
		return column.Floats
	}
	return make([]float64, b.Len())
}

func countFleet(b *columnar.Batch) *fleetCounts {
	bins := func() []int64 { return make([]int64, largestCounted+1) }
	bin := func(x float64) int { return int(math.Ceil(min(x, largestCounted))) }
	c, speeds, intervals := &fleetCounts{bins(), bins(), bins(), bins()}, b.Column(movingSpeed), intervalsOf(b)
	for i, skip := range b.Column(skipField.Name).Bools {
		if skip || speeds.IsNull(i) {
			continue
		}
		speed := speeds.Floats[i]
		c.BySpeed[bin(speed)]++
		c.ByInterval[bin(intervals[i])]++
		if intervals[i] <= longInterval {
			c.Short[bin(speed)]++
			c.ShortSums[bin(speed)] += int64(math.Round(min(speed, largestCounted) * 1000))
		}
	}
	return c
}

// upTo returns the number and the mean speed of the rows without a long interval, up to the whole km/h below a speed.
func (c *fleetCounts) upTo(speed float64) (rows int64, mean float64) {
	var sum int64
	for bin := range min(int(min(speed, largestCounted))+1, len(c.Short)) {
		rows += c.Short[bin]
		sum += c.ShortSums[bin]
	}
	return rows, float64(sum) / 1000 / float64(rows)
}

// quantile returns the bin that so many rows in ten keep within, or infinity if that is the last.
func quantile(counts []int64, tenths int64) float64 {
	var rows, below int64
	for _, n := range counts {
		rows += n
	}
	for bin, n := range counts[:min(len(counts), largestCounted)] {
		below += n
		if 10*below >= tenths*rows {
			return float64(bin)
		}
	}
	return math.Inf(1)
}

func withOutliers(b *columnar.Batch, counts *fleetCounts) *columnar.Batch {
	fastest, longest := 2*quantile(counts.BySpeed, 9), max(coarseRatio*quantile(counts.ByInterval, 5), longInterval)
	unfit, coarse, speeds := slices.Clone(b.Column(skipField.Name).Bools), make([]bool, b.Len()), b.Column(movingSpeed)
	for i, interval := range intervalsOf(b) {
		coarse[i] = interval > longest
		unfit[i] = unfit[i] || coarse[i] || !speeds.IsNull(i) && speeds.Floats[i] > fastest
	}
	return b.With(columnar.Column{Field: coarseField, Bools: coarse}, columnar.Column{Field: unfitField, Bools: unfit})
}
