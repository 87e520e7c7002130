package fixio

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/text"
)

// A decoder reads one Parquet column into the collector's column for a role.
type decoder interface {
	open(group *file.RowGroupReader, place int) error
	close()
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
		return asText(r, func(dst []byte, v parquet.FixedLenByteArray) []byte {
			return fmt.Appendf(dst, "%x-%x-%x-%x-%x", []byte(v[:4]), []byte(v[4:6]), []byte(v[6:8]), []byte(v[8:10]), []byte(v[10:]))
		})
	case isDecimal:
		return decimalDecoder(r, physical, int(logical.(schema.DecimalLogicalType).Scale()))
	case physical == parquet.Types.Int96 && r == timeRole:
		return asTime(int96Time)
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
	small := func(dst []byte, v int64) []byte { return placePoint(strconv.AppendInt(dst, v, 10), len(dst), scale) }
	large := func(dst, v []byte) []byte {
		n := new(big.Int).SetBytes(v)
		if len(v) > 0 && v[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))))
		}
		return placePoint(n.Append(dst, 10), len(dst), scale)
	}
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

// placePoint divides the whole number at buf[start:] by 10^scale.
func placePoint(buf []byte, start, scale int) []byte {
	if scale <= 0 {
		return buf
	}
	if buf[start] == '-' {
		start++
	}
	for len(buf)-start <= scale {
		buf = slices.Insert(buf, start, '0')
	}
	return slices.Insert(buf, len(buf)-scale, '.')
}

func int96Time(_ *parse.Zone, v parquet.Int96) (int64, bool) {
	const julianEpoch, day = 2440588, 86400_000_000
	days := int64(binary.LittleEndian.Uint32(v[8:])) - julianEpoch
	if micros := days*day + parse.FromNanos(int64(binary.LittleEndian.Uint64(v[:8]))); days < 1e7 && parse.InRange(micros) {
		return micros, true
	}
	return parse.NoTime, false
}

// spelt gives a decoder of numbers its text method.
type spelt[T any] struct{ values[T] }

func (s *spelt[T]) text(row int) string {
	if s.isNull(row) {
		return ""
	}
	return fmt.Sprint(s.batch[row])
}

type degreeDecoder[T float32 | float64] struct {
	spelt[T]
	role role
}

func (d *degreeDecoder[T]) decode(into *collector, n int) error {
	degrees := into.degrees(d.role)[:n]
	batch, inPlace := any(&d.batch).(*[]float64)
	if inPlace {
		*batch = degrees
	}
	if err := d.read(n); err != nil {
		return err
	}
	for i := 0; !inPlace && i < n; i++ {
		degrees[i] = float64(d.batch[i])
	}
	for _, row := range d.nulls {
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
	if err := d.read(n); err != nil {
		return err
	}
	times, unit, local := into.times[:len(d.batch)], d.unit, d.local
	for i, micros := range d.batch {
		switch unit {
		case schema.TimeUnitMillis:
			micros = max(min(micros, 1e15), -1e15) * 1000 // still out of range, without overflow
		case schema.TimeUnitNanos:
			micros = parse.FromNanos(micros)
		}
		switch {
		case !parse.InRange(micros):
			micros, into.unreadable[i] = parse.NoTime, true
		case local:
			micros = into.zone.Instant(micros)
		}
		times[i] = micros
	}
	for _, row := range d.nulls {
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
	if err := d.read(n); err != nil {
		return err
	}
	for i, v := range d.batch {
		var ok bool
		if d.isNull(i) {
			into.times[i] = parse.NoTime
		} else if into.times[i], ok = d.convert(into.zone, v); !ok {
			into.unreadable[i] = true
		}
	}
	return nil
}

// A textDecoder spells values out and parses them as CSV's cells are.
type textDecoder[T any] struct {
	values[T]
	role  role
	spell func(dst []byte, v T) []byte
	cells text.Cells
}

func asText[T any](r role, spell func(dst []byte, v T) []byte) decoder {
	return &textDecoder[T]{role: r, spell: spell}
}

func (d *textDecoder[T]) decode(into *collector, n int) error {
	if err := d.read(n); err != nil {
		return err
	}
	buf, spans := d.cells.Buf[:0], resize(d.cells.Spans, n)
	for i, v := range d.batch {
		if spans[i].Lo = uint32(len(buf)); !d.isNull(i) {
			buf = d.spell(buf, v)
		}
		spans[i].Hi = uint32(len(buf))
	}
	d.cells = text.Cells{Buf: slices.Grow(buf, text.Padding), Spans: spans}
	into.parseCells(d.role, d.cells)
	return nil
}

func (d *textDecoder[T]) text(row int) string { return string(d.cells.At(row)) }
