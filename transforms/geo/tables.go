package geo

import (
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/sphere"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
)

// TotalsSchema returns the columns of Outputs.Totals. extent_m is the diagonal of the box around the kept fixes.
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
	}
}

// MovementSchema returns the columns that Tables.Movement adds to the totals: the time in stops, the speed outside
// stops and gaps, and the time of all steps but teleports and the gaps outside stops.
func MovementSchema() columnar.Schema {
	return columnar.Schema{
		{Name: "stopped_seconds", Kind: columnar.Float64},
		{Name: "moving_speed", Kind: columnar.Float64, Nullable: true},
		{Name: "tracked_seconds", Kind: columnar.Float64},
	}
}

// RejectedSchema returns the columns of rejected rows, whether Analyze or a source rejected them.
func RejectedSchema() columnar.Schema { return reject.Schema() }

// A totalsTable collects the rows of TotalsSchema in memory that it reuses.
type totalsTable struct {
	cities                  []uint32
	ids                     columnar.Text
	km, speed               []float64
	lats, lons              []float64 // of the two corners of each row's box
	lengths                 []int64
	fixes, stuck, teleports []int64
	noSpeed                 []bool

	movement                 bool
	stopped, moving, tracked []float64
	neverMoved               []bool
}

func (t *totalsTable) reset() {
	t.ids.Reset()
	*t = totalsTable{
		t.cities[:0], t.ids, t.km[:0], t.speed[:0], t.lats[:0], t.lons[:0], t.lengths, t.fixes[:0], t.stuck[:0], t.teleports[:0], t.noSpeed[:0],
		false, t.stopped[:0], t.moving[:0], t.tracked[:0], t.neverMoved[:0],
	}
}

func (t *totalsTable) add(id []byte, city uint32, sums *track.Sums) error {
	if sums.Overflowed() {
		return fmt.Errorf("id %q covers more than 9e9 km, the most that can be added up; lower the maximum speed", id)
	}
	speed, known := sums.AverageSpeed()
	t.ids.Append(id)
	t.cities, t.km = append(t.cities, city), append(t.km, sums.Total().Km())
	t.fixes, t.stuck, t.teleports = append(t.fixes, sums.Fixes), append(t.stuck, sums.Stuck), append(t.teleports, sums.Teleports)
	t.speed, t.noSpeed = append(t.speed, speed), append(t.noSpeed, !known)
	t.lats, t.lons = append(t.lats, sums.Min.Lat, sums.Max.Lat), append(t.lons, sums.Min.Lon, sums.Max.Lon)
	if moving, stopped := sums.Moving(), sums.Stopped.Micros+sums.StoppedGaps; t.movement {
		t.stopped, t.tracked = append(t.stopped, float64(stopped)/1e6), append(t.tracked, float64(stopped+moving.Micros)/1e6)
		t.neverMoved, moving.Micros = append(t.neverMoved, moving.Micros == 0), max(moving.Micros, 1)
		t.moving = append(t.moving, moving.Speed())
	}
	return nil
}

// extents measures the boxes all at once, which is several times as quick as one by one.
func (t *totalsTable) extents() []float64 {
	t.lengths = scratch.Resize(t.lengths, max(len(t.lats)-1, 0))
	simd.Arcs(t.lats, t.lons, t.lengths)
	metres := make([]float64, len(t.km))
	for i := range metres {
		length := t.lengths[2*i]
		if length == simd.LongArc {
			length = sphere.Distance(t.lats[2*i], t.lons[2*i], t.lats[2*i+1], t.lons[2*i+1])
		}
		metres[i] = float64(length) / 1e6
	}
	return metres
}

func (t *totalsTable) batch(cities []string) *columnar.Batch {
	b := withFields(TotalsSchema(), []columnar.Column{
		cityColumn(cities, slices.Clone(t.cities)),
		{Text: columnar.Text{Data: slices.Clone(t.ids.Data), Offsets: slices.Clone(t.ids.Offsets)}},
		{Floats: slices.Clone(t.km)},
		{Ints: slices.Clone(t.fixes)},
		{Ints: slices.Clone(t.stuck)},
		{Ints: slices.Clone(t.teleports)},
		{Floats: slices.Clone(t.speed), Nulls: slices.Clone(t.noSpeed)},
		{Floats: t.extents()},
	})
	if !t.movement {
		return b
	}
	return b.With(withFields(MovementSchema(), []columnar.Column{
		{Floats: slices.Clone(t.stopped)}, {Floats: slices.Clone(t.moving), Nulls: slices.Clone(t.neverMoved)}, {Floats: slices.Clone(t.tracked)},
	}).Columns...)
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
