// Package report condenses a run to a bounded size, and draws it as one HTML file.
package report

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// How much of a run a report shows.
const (
	sampleRows   = 3000
	extremeRows  = 100
	mostCities   = 300
	mostExamples = 3
)

// Totals add up rows of the matrix. They are whole numbers, so that the order of adding does not matter.
type Totals struct {
	Rows, Fixes, Stuck int64
	Parked             int64 // rows with over half of their time in stops
	Metres, SpeedSum   int64 // the second in thousandths of a km/h
	StoppedMs          int64
	MovingMs           int64
	MovingMetres       int64
}

// Add adds o to t.
func (t *Totals) Add(o *Totals) {
	t.Rows, t.Fixes, t.Stuck, t.Parked = t.Rows+o.Rows, t.Fixes+o.Fixes, t.Stuck+o.Stuck, t.Parked+o.Parked
	t.Metres, t.SpeedSum, t.StoppedMs = t.Metres+o.Metres, t.SpeedSum+o.SpeedSum, t.StoppedMs+o.StoppedMs
	t.MovingMs, t.MovingMetres = t.MovingMs+o.MovingMs, t.MovingMetres+o.MovingMetres
}

// StoppedShare returns the share of the time that is in stops.
func (t *Totals) StoppedShare() float64 {
	return float64(t.StoppedMs) / float64(max(t.StoppedMs+t.MovingMs, 1))
}

// MovingSpeed returns km/h outside stops and gaps.
func (t *Totals) MovingSpeed() float64 {
	return float64(t.MovingMetres) * 3600 / float64(max(t.MovingMs, 1))
}

// Mean returns one of the sums for each row.
func (t *Totals) Mean(sum int64) float64 { return float64(sum) / float64(max(t.Rows, 1)) }

// A Matrix is a batch of the matrix with the column tracked_seconds.
type Matrix struct {
	km, stopped, tracked []float64
	fixes, stuck         []int64
	speed, moving        *columnar.Column
}

// MatrixOf finds the columns.
func MatrixOf(b *columnar.Batch) Matrix {
	return Matrix{
		b.Column("total_km").Floats, b.Column("stopped_seconds").Floats, b.Column("tracked_seconds").Floats,
		b.Column("total_records").Ints, b.Column("stuck_count").Ints, b.Column("average_speed"), b.Column("moving_speed"),
	}
}

// AddTo adds a row to some totals.
func (m *Matrix) AddTo(t *Totals, row int) {
	thousandths := func(x float64) int64 { return int64(float64(x*1000) + 0.5) }
	moving := m.tracked[row] - m.stopped[row]
	t.Rows, t.Fixes, t.Stuck, t.Metres = t.Rows+1, t.Fixes+m.fixes[row], t.Stuck+m.stuck[row], t.Metres+thousandths(m.km[row])
	t.StoppedMs, t.MovingMs = t.StoppedMs+thousandths(m.stopped[row]), t.MovingMs+thousandths(moving)
	if !m.speed.IsNull(row) {
		t.SpeedSum += thousandths(m.speed.Floats[row])
	}
	if !m.moving.IsNull(row) {
		t.MovingMetres += thousandths(m.moving.Floats[row] * moving * (1.0 / 3600))
	}
	if m.stopped[row] > moving {
		t.Parked++
	}
}

// A Row is a row of the matrix, as the report shows it.
type Row struct {
	Hash               uint64 `json:"-"`
	ID, City, Label    string
	Cluster            int64 // -1 for none
	Km, Score, Stopped float64
	Speed, Moving      *float64
	Stuck              int64
}

// A City is the totals of a city's rows.
type City struct {
	Totals
	Congested int64
}

// An Example is a rejected row.
type Example struct {
	Micros   int64
	ID, Text string
}

// A Digest is all that the report needs of the tables. It depends on their rows alone, and not on their order.
type Digest struct {
	Cities              map[string]*City `json:",omitempty"`
	Sample, Best, Worst []Row            `json:",omitempty"`
	Sketch              geo.Sketch
	Examples            map[string][]Example // by reason

	admit [3]*Row // for each list of rows, one before which a row must come to be of use
}

var orders = [3]func(a, b *Row) int{
	func(a, b *Row) int { return cmp.Compare(a.Hash, b.Hash) },
	func(a, b *Row) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Hash, b.Hash)) },
	func(a, b *Row) int { return cmp.Or(cmp.Compare(a.Score, b.Score), cmp.Compare(a.Hash, b.Hash)) },
}

func (d *Digest) list(i int) (rows *[]Row, most int) {
	return [...]*[]Row{&d.Sample, &d.Best, &d.Worst}[i], [...]int{sampleRows, extremeRows, extremeRows}[i]
}

func (d *Digest) trim(i int) {
	rows, most := d.list(i)
	all := *rows
	if sort.Slice(all, func(a, b int) bool { return orders[i](&all[a], &all[b]) < 0 }); len(all) >= most {
		*rows, d.admit[i] = all[:most], new(all[most-1])
	}
}

// Add adds o to d.
func (d *Digest) Add(o *Digest) {
	for name, city := range o.Cities {
		sum := d.city(name)
		sum.Add(&city.Totals)
		sum.Congested += city.Congested
	}
	for i := range orders {
		rows, _ := d.list(i)
		more, _ := o.list(i)
		if *rows = append(*rows, *more...); len(*more) > 0 {
			d.trim(i)
		}
	}
	for reason, examples := range o.Examples {
		d.offer(reason, examples...)
	}
	d.Sketch.Add(&o.Sketch)
}

func (d *Digest) city(name string) *City {
	if d.Cities == nil {
		d.Cities = map[string]*City{}
	}
	if d.Cities[name] == nil {
		d.Cities[name] = new(City)
	}
	return d.Cities[name]
}

func textAt(c *columnar.Column, row int) []byte {
	if c.IsNull(row) {
		return nil
	}
	return c.Bytes(row)
}

// SeeMatrix takes a labelled batch into account.
func (d *Digest) SeeMatrix(b *columnar.Batch, congested string) {
	m, names, ids, labels, scores := MatrixOf(b), b.Column("city"), b.Column("id"), b.Column("label"), b.Column("final_score").Floats
	type known struct {
		*City
		hash uint64
	}
	byCode, hashes := make([]known, names.Text.Len()), make([]uint64, len(scores))
	for i := range scores {
		code := i
		if names.Dictionary {
			code = int(names.Codes[i])
		}
		var city known
		if !names.IsNull(i) {
			city = byCode[code]
		}
		if city.City == nil {
			name := textAt(names, i)
			if city = (known{d.city(string(name)), xxh3.Hash(name)}); !names.IsNull(i) {
				byCode[code] = city
			}
		}
		if m.AddTo(&city.Totals, i); bytes.HasPrefix(textAt(labels, i), []byte(congested)) {
			city.Congested++
		}
		hashes[i] = xxh3.Hash(ids.Bytes(i)) ^ city.hash
	}
	if d.admit[0] == nil && len(scores) > sampleRows { // spares making rows that would soon be dropped
		byScore := slices.Clone(scores)
		best, worst := scratch.Nth(byScore, len(scores)-extremeRows), scratch.Nth(byScore, extremeRows)
		d.admit = [3]*Row{{Hash: scratch.Nth(slices.Clone(hashes), sampleRows)}, {Hash: math.MaxUint64, Score: best}, {Hash: math.MaxUint64, Score: worst}}
	}
	row := new(Row)
	for i, score := range scores {
		if a := &d.admit; a[0] == nil || hashes[i] < a[0].Hash || a[1] == nil || score >= a[1].Score || a[2] == nil || score <= a[2].Score {
			row.Hash, row.Score = hashes[i], score
			d.offerRow(b, &m, i, row)
		}
	}
}

func (d *Digest) offerRow(b *columnar.Batch, m *Matrix, i int, row *Row) {
	optional := func(c *columnar.Column) *float64 {
		if c.IsNull(i) {
			return nil
		}
		return new(rounded(c.Floats[i], 2))
	}
	for list, last := range d.admit {
		if last != nil && orders[list](row, last) >= 0 {
			continue
		}
		row.ID, row.City, row.Label = text.Shorten(textAt(b.Column("id"), i), 48), text.Shorten(textAt(b.Column("city"), i), 32), text.Shorten(textAt(b.Column("label"), i), 32)
		row.Km, row.Stuck, row.Speed, row.Moving = rounded(m.km[i], 3), m.stuck[i], optional(m.speed), optional(m.moving)
		if row.Stopped, row.Cluster = rounded(m.stopped[i]/max(m.tracked[i], 1e-9), 3), -1; !b.Column(kmeans.ClusterColumn).IsNull(i) {
			row.Cluster = b.Column(kmeans.ClusterColumn).Ints[i]
		}
		rows, most := d.list(list)
		if *rows = append(*rows, *row); len(*rows) >= 2*most {
			d.trim(list)
		}
	}
}

func rounded(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}

// SeeRejected takes a batch of geo.RejectedSchema into account. It keeps the earliest rows of each reason.
func (d *Digest) SeeRejected(b *columnar.Batch) {
	reasons, times, ids, texts, lats, lons := b.Column("reason"), b.Column("time"), b.Column("id"), b.Column("text"), b.Column("lat"), b.Column("lon")
	for i, micros := range times.Ints {
		if times.IsNull(i) {
			micros = math.MinInt64
		}
		kept := d.Examples[string(reasons.Bytes(i))]
		if len(kept) == mostExamples && micros > kept[mostExamples-1].Micros {
			continue
		}
		example := Example{micros, text.Shorten(textAt(ids, i), 48), text.Shorten(textAt(texts, i), 160)}
		if example.Text == "" && !lats.IsNull(i) && !lons.IsNull(i) {
			example.Text = fmt.Sprint("at ", lats.Floats[i], ", ", lons.Floats[i])
		}
		d.offer(string(reasons.Bytes(i)), example)
	}
}

func (d *Digest) offer(reason string, examples ...Example) {
	if d.Examples == nil {
		d.Examples = map[string][]Example{}
	}
	all := append(d.Examples[reason], examples...) //nolint:gocritic // it is put back below
	slices.SortFunc(all, func(a, b Example) int {
		return cmp.Or(cmp.Compare(a.Micros, b.Micros), strings.Compare(a.ID, b.ID), strings.Compare(a.Text, b.Text))
	})
	d.Examples[reason] = all[:min(len(all), mostExamples)]
}
