// Package reject defines the table and the metrics of rejected rows, to which both the source and the cleaning rules contribute.
package reject

import (
	"context"
	"math"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// Schema returns the table's columns.
func Schema() columnar.Schema {
	return columnar.Schema{
		{Name: "reason", Kind: columnar.String},
		{Name: "id", Kind: columnar.String, Nullable: true},
		{Name: "time", Kind: columnar.Timestamp, Nullable: true},
		{Name: "lat", Kind: columnar.Float64, Nullable: true},
		{Name: "lon", Kind: columnar.Float64, Nullable: true},
		{Name: "city", Kind: columnar.String, Nullable: true},
		{Name: "file", Kind: columnar.String, Nullable: true},
		{Name: "position", Kind: columnar.Int64, Nullable: true},
		{Name: "text", Kind: columnar.String, Nullable: true},
	}
}

// A Row is a rejected row. Empty strings, NaN and parse.NoTime become nulls, as does Position without a File.
type Row struct {
	Reason track.Reason
	ID     string
	Time   int64
	track.Point
	City     string
	File     string
	Position int64
	Text     string
}

// AppendTo adds the row to a batch, which it makes if it is nil.
func (r *Row) AppendTo(b *columnar.Batch) *columnar.Batch {
	if b == nil {
		b = columnar.NewBatch(Schema())
	}
	c := b.Columns
	for i, value := range []string{0: r.Reason.String(), 1: r.ID, 5: r.City, 6: r.File, 8: r.Text} {
		if value != "" {
			c[i].Text.AppendString(strings.ToValidUTF8(value, "\ufffd"))
		} else if c[i].Kind == columnar.String {
			c[i].AppendNull()
		}
	}
	row := len(c[2].Ints)
	c[2].Ints, c[7].Ints = append(c[2].Ints, r.Time), append(c[7].Ints, r.Position)
	c[3].Floats, c[4].Floats = append(c[3].Floats, r.Lat), append(c[4].Floats, r.Lon)
	for i, null := range []bool{2: r.Time == parse.NoTime, 3: math.IsNaN(r.Lat), 4: math.IsNaN(r.Lon), 7: r.File == ""} {
		if null {
			c[i].SetNull(row)
		}
	}
	return b
}

var counters = func() (byReason [track.Reasons]beam.Counter) {
	for reason := track.Unreadable; reason < track.Reasons; reason++ {
		byReason[reason] = beam.NewCounter(track.RejectedMetrics, reason.String())
	}
	return byReason
}()

// Count adds n rows to the Beam metric of a reason.
func Count(ctx context.Context, reason track.Reason, n int64) {
	if n > 0 {
		counters[reason].Inc(ctx, n)
	}
}
