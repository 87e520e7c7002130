package tableio

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// This file reads a Parquet column as the kind that a Schema gives it.

// A recaster reads a column as another kind than its own, by the rules for text.
type recaster struct {
	decoder
	kind  columnar.Kind
	cells text.Cells
}

func (d *recaster) decode(into *columnar.Column, n int, p *parser) error {
	own := columnar.Column{Kind: d.kind}
	if err := d.decoder.decode(&own, n, p); err != nil {
		return err
	}
	d.cells = spell(d.cells, &own)
	p.append(into, d.cells)
	return nil
}

// spell returns a column as the cells of a CSV file without quotes, in the memory of old.
func spell(old text.Cells, c *columnar.Column) text.Cells {
	plain := layout{appendString: func(dst, s []byte) []byte { return append(dst, s...) }}
	buf, spans := old.Buf[:0], old.Spans[:0]
	for row := range c.Len() {
		start := len(buf)
		buf = plain.appendCell(buf, c, row)
		spans = append(spans, text.Span{Lo: uint32(start), Hi: uint32(len(buf))})
	}
	return text.Cells{Buf: slices.Grow(buf, text.Padding), Spans: spans}
}

// A timeChecker refuses timestamps that are out of range, such as infinity, and gives those without a zone the reader's.
type timeChecker struct {
	decoder
	local bool
}

func (d timeChecker) decode(into *columnar.Column, n int, p *parser) error {
	old := len(into.Ints)
	err := d.decoder.decode(into, n, p)
	for row := old; row < len(into.Ints); row++ {
		switch micros := into.Ints[row]; {
		case into.IsNull(row):
		case !parse.InRange(micros):
			p.refuse(into, row, nil, "is not a time in the years 1 to 9999")
		case d.local:
			into.Ints[row] = p.zone.Instant(micros)
		}
	}
	return err
}

// A wholeDecoder reads floats as integers, below the size at which their type loses digits.
type wholeDecoder struct {
	decoder
	limit float64
}

func (d wholeDecoder) decode(into *columnar.Column, n int, p *parser) error {
	floats := columnar.Column{Kind: columnar.Float64}
	err := d.decoder.decode(&floats, n, p)
	for i, x := range floats.Floats {
		row := len(into.Ints)
		into.Ints = append(into.Ints, int64(x))
		switch {
		case floats.IsNull(i) || math.IsNaN(x):
			into.SetNull(row)
		case x != math.Trunc(x):
			p.refuse(into, row, appendFloat(nil, x), notWhole)
		case math.Abs(x) >= d.limit:
			p.refuse(into, row, appendFloat(nil, x), lostDigits)
		}
	}
	return err
}

// decoderAs returns the decoder that reads a column as the kind that the user has asked for.
func decoderAs(column *schema.Column, wanted columnar.Kind) decoder {
	d, kind, _ := decoderFor(column)
	switch {
	case kind == columnar.Timestamp && wanted == kind:
		t, isMarked := column.LogicalType().(schema.TimestampLogicalType)
		return timeChecker{d, isMarked && !t.IsAdjustedToUTC()}
	case kind == columnar.Float64 && wanted == columnar.Int64 && column.PhysicalType() == parquet.Types.Double:
		return wholeDecoder{d, exactInFloat64}
	case kind == columnar.Float64 && wanted == columnar.Int64:
		return wholeDecoder{d, exactInFloat32}
	case kind == wanted || kind == columnar.String || kind == columnar.Int64 && wanted == columnar.Float64:
		return d
	}
	return &recaster{decoder: d, kind: kind}
}
