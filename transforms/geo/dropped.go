package geo

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A droppedTable collects the rows of RejectedSchema that the rules drop from tracks, in memory that it reuses.
type droppedTable struct {
	ids                     columnar.Text
	reasons, owners, cities []uint32
	times                   []int64
	lats, lons              []float64
}

var reasonNames = func() (names columnar.Text) {
	for reason := range track.Reasons {
		names.AppendString(reason.String())
	}
	return names
}()

func (t *droppedTable) reset() {
	t.ids.Reset()
	t.reasons, t.owners, t.cities = t.reasons[:0], t.owners[:0], t.cities[:0]
	t.times, t.lats, t.lons = t.times[:0], t.lats[:0], t.lons[:0]
}

func (t *droppedTable) add(of lag.Track[Point], c *track.Cleaner) {
	for _, d := range c.Dropped {
		row := &of.Rows[d.Row]
		t.reasons = append(t.reasons, uint32(d.Reason))
		t.owners = append(t.owners, uint32(t.ids.Len()))
		t.cities = append(t.cities, c.CityOf(row))
		t.times = append(t.times, row.Time)
		t.lats = append(t.lats, row.Value.Lat)
		t.lons = append(t.lons, row.Value.Lon)
	}
	if len(c.Dropped) > 0 {
		t.ids.Append(of.Key)
	}
}

func (t *droppedTable) batch(cities []string) *columnar.Batch {
	n := len(t.times)
	if n == 0 {
		return nil
	}
	nulls := make([]bool, n)
	scratch.Fill(nulls, true)
	noText := columnar.Column{Dictionary: true, Text: columnar.TextOf(""), Codes: make([]uint32, n), Nulls: nulls}
	return withFields(RejectedSchema(), []columnar.Column{
		{Dictionary: true, Text: reasonNames, Codes: slices.Clone(t.reasons)},
		{Dictionary: true, Text: cloneText(t.ids), Codes: slices.Clone(t.owners)},
		{Ints: slices.Clone(t.times)},
		nullIfNaN(slices.Clone(t.lats)),
		nullIfNaN(slices.Clone(t.lons)),
		cityColumn(cities, slices.Clone(t.cities)),
		noText,
		{Ints: make([]int64, n), Nulls: nulls},
		noText,
	})
}
