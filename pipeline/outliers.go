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

// unfitField marks the rows that are skipped, and those that are so fast that they would draw a cluster to themselves.
var unfitField = columnar.Field{Name: "unfit", Kind: columnar.Bool}

type addSpeedsFn = tally.Fn[speedCounts, *speedCounts]

func init() {
	wire.Register[speedCounts]()
	for _, fn := range []any{countSpeeds, &addSpeedsFn{}, withUnfit} {
		beam.RegisterDoFn(fn)
	}
}

// markOutliers adds the column of unfitField.
func markOutliers(s beam.Scope, scored beam.PCollection) beam.PCollection {
	s = s.Scope("MarkOutliers")
	counts := combine.Globally(s, &addSpeedsFn{}, beam.ParDo(s, countSpeeds, scored), combine.Auto())
	return beam.ParDo(s, withUnfit, scored, beam.SideInput{Input: counts})
}

// speedCounts are the rows at each whole km/h under way, rounded up.
type speedCounts struct{ Rows []int64 }

const fastestCounted = 2000

func (c *speedCounts) Add(o *speedCounts) { c.Rows = tally.AddEach(c.Rows, o.Rows) }

func countSpeeds(b *columnar.Batch) *speedCounts {
	c, speeds := &speedCounts{make([]int64, fastestCounted+1)}, b.Column(movingSpeed)
	for i, skip := range b.Column(skipField.Name).Bools {
		if !skip && !speeds.IsNull(i) {
			c.Rows[int(math.Ceil(min(speeds.Floats[i], fastestCounted)))]++
		}
	}
	return c
}

// fence returns twice the speed that nine rows in ten keep within.
func (c *speedCounts) fence() float64 {
	var rows, slower int64
	for _, n := range c.Rows {
		rows += n
	}
	for speed, n := range c.Rows[:fastestCounted] {
		slower += n
		if 10*slower >= 9*rows {
			return 2 * float64(speed)
		}
	}
	return math.Inf(1)
}

func withUnfit(b *columnar.Batch, counts *speedCounts) *columnar.Batch {
	unfit, speeds, fence := slices.Clone(b.Column(skipField.Name).Bools), b.Column(movingSpeed), counts.fence()
	for i, speed := range speeds.Floats {
		if speed > fence && !speeds.IsNull(i) {
			unfit[i] = true
		}
	}
	return b.With(columnar.Column{Field: unfitField, Bools: unfit})
}
