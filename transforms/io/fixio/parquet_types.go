package fixio

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A decoder reads one Parquet column into the collector's column for a role.
type decoder interface {
	Open(group *file.RowGroupReader, place int) error
	Close()
	decode(into *collector, n int) error
	// text spells a row of the last batch, for the rejected table.
	text(row int) string
}

// decoderFor returns nil if a column's type cannot play the role.
func decoderFor(r role, column *schema.Column) decoder {
	if column.MaxRepetitionLevel() > 0 {
		return nil
	}
	physical, logical := column.PhysicalType(), column.LogicalType()
	_, isDecimal := logical.(schema.DecimalLogicalType)
	_, isUUID := logical.(schema.UUIDLogicalType)
	_, isNull := logical.(schema.NullLogicalType)
	switch {
	case physical == parquet.Types.ByteArray && !isDecimal && r.optional():
		return &nameDecoder{role: r, column: column}
	case physical == parquet.Types.ByteArray && !isDecimal:
		return asText(r, func(dst []byte, v parquet.ByteArray) []byte { return append(dst, v...) })
	case isUUID && r.optional():
		return asText(r, files.AppendUUID)
	case isDecimal:
		return decimalDecoder(r, physical, int(logical.(schema.DecimalLogicalType).Scale()))
	case physical == parquet.Types.Int96 && r == timeRole:
		return asTime(func(_ *parse.Zone, v parquet.Int96) (int64, bool) { return files.Int96Micros(v) })
	case physical == parquet.Types.Double:
		return floatDecoder[float64](r)
	case physical == parquet.Types.Float && r != timeRole: // too coarse for a time
		return floatDecoder[float32](r)
	case physical == parquet.Types.Int32 && isNull:
		return asText(r, func(dst []byte, _ int32) []byte { return dst })
	case physical == parquet.Types.Int32:
		return intDecoder[int32, uint32](r, logical)
	case physical == parquet.Types.Int64:
		return intDecoder[int64, uint64](r, logical)
	}
	return nil
}

func floatDecoder[T float32 | float64](r role) decoder {
	switch r {
	case timeRole:
		return asTime(func(z *parse.Zone, v T) (int64, bool) { return z.EpochFloat(float64(v)) })
	case latRole, lonRole:
		return &degreeDecoder[T]{role: r}
	}
	return asText(r, func(dst []byte, v T) []byte { // pandas turns whole numbers into these when one is missing
		if math.IsNaN(float64(v)) {
			return dst
		}
		return strconv.AppendFloat(dst, float64(v), 'f', -1, 64)
	})
}

func intDecoder[T int32 | int64, Unsigned uint32 | uint64](r role, logical schema.LogicalType) decoder {
	signed := true
	switch logical := logical.(type) {
	case schema.TimestampLogicalType:
		if r != timeRole {
			return nil
		}
		return &timestampDecoder{unit: logical.TimeUnit(), local: !logical.IsAdjustedToUTC()}
	case schema.IntLogicalType:
		signed = logical.IsSigned()
	case schema.NoLogicalType:
	default:
		return nil
	}
	if !signed {
		return asText(r, func(dst []byte, v T) []byte { return strconv.AppendUint(dst, uint64(Unsigned(v)), 10) })
	}
	if r == timeRole {
		return asTime(func(z *parse.Zone, v T) (int64, bool) { return z.Epoch(int64(v)) })
	}
	return asText(r, func(dst []byte, v T) []byte { return strconv.AppendInt(dst, int64(v), 10) })
}

// decimalDecoder goes by way of text, so that a decimal gives the same bits as its digits do in CSV.
func decimalDecoder(r role, physical parquet.Type, scale int) decoder {
	small := func(dst []byte, v int64) []byte { return files.AppendDecimal(dst, v, scale) }
	large := func(dst, v []byte) []byte { return files.AppendLongDecimal(dst, v, scale) }
	switch {
	case scale > 76:
		return nil
	case physical == parquet.Types.Int32:
		return asText(r, func(dst []byte, v int32) []byte { return small(dst, int64(v)) })
	case physical == parquet.Types.Int64:
		return asText(r, small)
	case physical == parquet.Types.ByteArray:
		return asText(r, func(dst []byte, v parquet.ByteArray) []byte { return large(dst, v) })
	}
	return asText(r, func(dst []byte, v parquet.FixedLenByteArray) []byte { return large(dst, v) })
}

// spelt gives a decoder of numbers its text method.
type spelt[T any] struct{ files.Values[T] }

func (s *spelt[T]) text(row int) string {
	if s.IsNull(row) {
		return ""
	}
	return fmt.Sprint(s.Batch[row])
}

type degreeDecoder[T float32 | float64] struct {
	spelt[T]
	role role
}

func (d *degreeDecoder[T]) decode(into *collector, n int) error {
	degrees := into.degrees(d.role)[:n]
	batch, inPlace := any(&d.Batch).(*[]float64)
	if inPlace {
		*batch = degrees
	}
	if err := d.Read(n); err != nil {
		return err
	}
	for i := 0; !inPlace && i < n; i++ {
		degrees[i] = float64(d.Batch[i])
	}
	for _, row := range d.Nulls {
		degrees[row] = math.NaN()
	}
	return nil
}

type timestampDecoder struct {
	spelt[int64]
	unit  schema.TimeUnitType
	local bool
}

func (d *timestampDecoder) decode(into *collector, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	times, unit, local := into.times[:len(d.Batch)], d.unit, d.local
	for i, micros := range d.Batch {
		micros = files.Micros(micros, unit)
		switch {
		case !parse.InRange(micros):
			micros, into.unreadable[i] = parse.NoTime, true
		case local:
			micros = into.zone.Instant(micros)
		}
		times[i] = micros
	}
	for _, row := range d.Nulls {
		times[row] = parse.NoTime
	}
	return nil
}

// A timeDecoder converts values to times one by one.
type timeDecoder[T any] struct {
	spelt[T]
	convert func(*parse.Zone, T) (int64, bool)
}

func asTime[T any](convert func(*parse.Zone, T) (int64, bool)) decoder {
	return &timeDecoder[T]{convert: convert}
}

func (d *timeDecoder[T]) decode(into *collector, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	for i, v := range d.Batch {
		var ok bool
		if d.IsNull(i) {
			into.times[i] = parse.NoTime
		} else if into.times[i], ok = d.convert(into.zone, v); !ok {
			into.unreadable[i] = true
		}
	}
	return nil
}

// A textDecoder spells values out and parses them as CSV's cells are.
type textDecoder[T any] struct {
	files.Values[T]
	role  role
	spell func(dst []byte, v T) []byte
	cells text.Cells
}

func asText[T any](r role, spell func(dst []byte, v T) []byte) decoder {
	return &textDecoder[T]{role: r, spell: spell}
}

func (d *textDecoder[T]) decode(into *collector, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	d.cells = d.Spell(d.cells, d.spell)
	into.parseCells(d.role, d.cells)
	return nil
}

func (d *textDecoder[T]) text(row int) string { return string(d.cells.At(row)) }
