package geo

import (
	"fmt"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/internal/sphere"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
)

// TotalsSchema returns the columns of Outputs.Totals. docs/rules.md defines those that the matrix has too. Of the others,
// extent_m is the diagonal of the box around the kept fixes, tracked_seconds the time under way and in stops, moving_interval
// the mean seconds between fixes under way, and id_km the total_km of the id in all of its cities.
func TotalsSchema() columnar.Schema {
	return columnar.Schema{
		{Name: "city", Kind: columnar.String, Nullable: true},
		{Name: "id", Kind: columnar.String},
		{Name: "total_km", Kind: columnar.Float64},
		{Name: "total_records", Kind: columnar.Int64},
		{Name: "stuck_count", Kind: columnar.Int64},
		{Name: "teleport_count", Kind: columnar.Int64},
		{Name: "average_speed", Kind: columnar.Float64, Nullable: true},
		{Name: "extent_m", Kind: columnar.Float64},
		{Name: "stopped_seconds", Kind: columnar.Float64},
		{Name: "moving_speed", Kind: columnar.Float64, Nullable: true},
		{Name: "tracked_seconds", Kind: columnar.Float64},
		{Name: "drift_km", Kind: columnar.Float64},
		{Name: "gap_km", Kind: columnar.Float64},
		{Name: "moving_interval", Kind: columnar.Float64},
		{Name: "id_km", Kind: columnar.Float64},
	}
}

// RejectedSchema returns the columns of rejected rows, whether Analyze or a source rejected them.
func RejectedSchema() columnar.Schema { return reject.Schema() }

// A totalsTable collects the rows of TotalsSchema in memory that it reuses.
type totalsTable struct {
	ids        columnar.Text
	cities     []uint32
	rows       []total
	lats, lons []float64 // of two corners of each row's box
	lengths    []int64
}

// A total is a row's numbers. A speed is NaN if it is not known.
type total struct {
	fixes, halts, teleports              int64
	km, driftKm, gapKm, idKm, interval   float64
	speed, movingSpeed, stopped, tracked float64
}

func (t *totalsTable) reset() {
	t.ids.Reset()
	t.cities, t.rows = t.cities[:0], t.rows[:0]
	t.lats, t.lons = t.lats[:0], t.lons[:0]
}

// add adds all the rows of an id.
func (t *totalsTable) add(id []byte, cities []track.CitySums) error {
	whole := track.Total(cities)
	if whole.Overflowed() {
		return fmt.Errorf("id %q covers more than 9e9 km, the most that can be added up; lower the maximum speed", id)
	}
	for i := range cities {
		sums := &cities[i].Sums
		stopped := sums.Stopped.Micros + sums.StoppedGaps
		t.ids.Append(id)
		t.cities = append(t.cities, cities[i].City)
		t.rows = append(t.rows, total{
			fixes: sums.Fixes, halts: sums.Halts, teleports: sums.Teleports,
			km: sums.Total().Km(), driftKm: float64(sums.Drift) / 1e9, gapKm: sums.Gaps.Km(), idKm: whole.Km(),
			speed: sums.AverageSpeed(), movingSpeed: sums.Moving.Speed(),
			stopped: float64(stopped) / 1e6, tracked: float64(stopped+sums.Moving.Micros) / 1e6,
			interval: sums.Moving.Seconds() / float64(max(sums.MovingSteps, 1)),
		})
		southWest, northEast := sums.Box.Corners()
		t.lats = append(t.lats, southWest.Lat, northEast.Lat)
		t.lons = append(t.lons, southWest.Lon, northEast.Lon)
	}
	return nil
}

func (t *totalsTable) batch(cities []string) *columnar.Batch {
	n := len(t.rows)
	ints := func() []int64 { return make([]int64, n) }
	floats := func() []float64 { return make([]float64, n) }
	fixes, halts, teleports := ints(), ints(), ints()
	km, driftKm, gapKm, idKm, extent := floats(), floats(), floats(), floats(), floats()
	speed, movingSpeed, stopped, tracked, interval := floats(), floats(), floats(), floats(), floats()
	t.lengths = sphere.Pairs(t.lats, t.lons, t.lengths)
	for i := range t.rows {
		row := &t.rows[i]
		fixes[i], halts[i], teleports[i] = row.fixes, row.halts, row.teleports
		km[i], driftKm[i], gapKm[i], idKm[i] = row.km, row.driftKm, row.gapKm, row.idKm
		speed[i], movingSpeed[i], stopped[i], tracked[i] = row.speed, row.movingSpeed, row.stopped, row.tracked
		interval[i] = row.interval
		extent[i] = float64(t.lengths[i]) / 1e6
	}
	return withFields(TotalsSchema(), []columnar.Column{
		cityColumn(cities, slices.Clone(t.cities)),
		{Text: cloneText(t.ids)},
		{Floats: km},
		{Ints: fixes},
		{Ints: halts},
		{Ints: teleports},
		nullIfNaN(speed),
		{Floats: extent},
		{Floats: stopped},
		nullIfNaN(movingSpeed),
		{Floats: tracked},
		{Floats: driftKm},
		{Floats: gapKm},
		{Floats: interval},
		{Floats: idKm},
	})
}

func cloneText(t columnar.Text) columnar.Text {
	return columnar.Text{Data: slices.Clone(t.Data), Offsets: slices.Clone(t.Offsets)}
}

func nullIfNaN(values []float64) columnar.Column {
	nulls := make([]bool, len(values))
	for i, x := range values {
		if math.IsNaN(x) {
			values[i], nulls[i] = 0, true
		}
	}
	return columnar.Column{Floats: values, Nulls: nulls}
}

func cityColumn(cities []string, codes []uint32) columnar.Column {
	column := columnar.Column{Dictionary: true, Text: columnar.TextOf(cities...), Codes: codes}
	if slices.Contains(codes, 0) {
		column.Nulls = make([]bool, len(codes))
		for i, code := range codes {
			column.Nulls[i] = code == 0
		}
	}
	return column
}

func withFields(schema columnar.Schema, columns []columnar.Column) *columnar.Batch {
	for i := range columns {
		columns[i].Field = schema[i]
	}
	return &columnar.Batch{Columns: columns}
}
