package geo

import (
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// FixesSchema returns the columns of Outputs.Fixes. Those of the step are null for a first or a filled fix.
func FixesSchema() columnar.Schema {
	return columnar.Schema{
		{Name: "city", Kind: columnar.String, Nullable: true},
		{Name: "id", Kind: columnar.String},
		{Name: "time", Kind: columnar.Timestamp},
		{Name: "lat", Kind: columnar.Float64},
		{Name: "lon", Kind: columnar.Float64},
		{Name: "km", Kind: columnar.Float64, Nullable: true},
		{Name: "seconds", Kind: columnar.Float64, Nullable: true},
		{Name: "speed", Kind: columnar.Float64, Nullable: true},
		{Name: "stuck", Kind: columnar.Bool},
		{Name: "gap", Kind: columnar.Bool},
		{Name: "teleport", Kind: columnar.Bool},
		{Name: "filled", Kind: columnar.Bool},
	}
}

// A fixesTable collects the rows of FixesSchema, in columns that have room for them all.
type fixesTable struct {
	rows                                 int
	ids                                  columnar.Text
	cities, owners                       []uint32
	times                                []int64
	lats, lons, km, seconds, speed       []float64
	noStep, stuck, gap, teleport, filled []bool
}

func newFixesTable(rows int) *fixesTable {
	floats, bools := func() []float64 { return make([]float64, rows) }, func() []bool { return make([]bool, rows) }
	return &fixesTable{
		cities: make([]uint32, rows), owners: make([]uint32, rows), times: make([]int64, rows),
		lats: floats(), lons: floats(), km: floats(), seconds: floats(), speed: floats(),
		noStep: bools(), stuck: bools(), gap: bools(), teleport: bools(), filled: bools(),
	}
}

// add lists what c made of a track, in order of time.
func (t *fixesTable) add(of lag.Track[Point], c *track.Cleaner) {
	first := t.rows
	for kept, filled := range c.Runs {
		t.addKept(c, kept.Lo, kept.Hi)
		if row := t.rows; filled != nil {
			t.cities[row], t.times[row], t.lats[row], t.lons[row] = filled.City, of.Rows[filled.Row].Time, filled.Lat, filled.Lon
			t.noStep[row], t.filled[row], t.rows = true, true, row+1
		}
	}
	scratch.Fill(t.owners[first:t.rows], uint32(t.ids.Len()))
	t.ids.Append(of.Key)
}

func (t *fixesTable) addKept(c *track.Cleaner, lo, hi int) {
	copy(t.cities[t.rows:], c.Tags[lo:hi])
	copy(t.times[t.rows:], c.Times[lo:hi])
	copy(t.lats[t.rows:], c.Lats[lo:hi])
	copy(t.lons[t.rows:], c.Lons[lo:hi])
	for i, row := lo, t.rows; i < hi; i, row = i+1, row+1 {
		if i == 0 {
			t.noStep[row] = true
			continue
		}
		step := c.Step(i)
		t.km[row], t.seconds[row], t.speed[row] = step.Km(), step.Seconds(), step.Speed()
		t.stuck[row], t.gap[row], t.teleport[row] = c.Judge(i)
	}
	t.rows += hi - lo
}

func (t *fixesTable) batch(cities []string) *columnar.Batch {
	if t == nil || t.rows == 0 {
		return nil
	}
	n := t.rows
	return withFields(FixesSchema(), []columnar.Column{
		cityColumn(cities, t.cities[:n]),
		{Dictionary: true, Text: t.ids, Codes: t.owners[:n]},
		{Ints: t.times[:n]},
		{Floats: t.lats[:n]},
		{Floats: t.lons[:n]},
		{Floats: t.km[:n], Nulls: t.noStep[:n]},
		{Floats: t.seconds[:n], Nulls: t.noStep[:n]},
		{Floats: t.speed[:n], Nulls: t.noStep[:n]},
		{Bools: t.stuck[:n]},
		{Bools: t.gap[:n]},
		{Bools: t.teleport[:n]},
		{Bools: t.filled[:n]},
	})
}
