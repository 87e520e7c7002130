package fixio

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A decoder reads one Parquet column into the batch's column for a role.
type decoder interface {
	Open(group *file.RowGroupReader, place int) error
	Close()
	decode(into *decoded, n int) error
	// text spells a row of the last batch, for the rejected table.
	text(row int) string
}

// decoderFor returns nil if a column's type cannot play the role.
func (l *layout) decoderFor(r role, column *schema.Column) decoder {
	if column.MaxRepetitionLevel() > 0 {
		return nil
	}
	if _, is := r.quality(); is {
		if d := qualityDecoder(r, column); d != nil {
			return d
		}
	}
	physical, logical := column.PhysicalType(), column.LogicalType()
	_, isDecimal := logical.(schema.DecimalLogicalType)
	_, isUUID := logical.(schema.UUIDLogicalType)
	_, isNull := logical.(schema.NullLogicalType)
	_, isDate := logical.(schema.DateLogicalType)
	clock, isClock := logical.(schema.TimeLogicalType)
	spell := l.Places[dateRole] >= 0 || strings.Contains(l.Time.Format, "%") // a number that is a time
	switch {
	case l.Points && r == latRole:
		return map[bool]decoder{true: new(pointDecoder)}[physical == parquet.Types.ByteArray]
	case (r == northRole || r == eastRole) && physical != parquet.Types.ByteArray:
		return nil
	case isDate && (r == dateRole || r == timeRole):
		return asText(r, files.AppendDate)
	case isClock && r == timeRole && physical == parquet.Types.Int32:
		return asText(r, func(dst []byte, v int32) []byte { return appendTime(dst, int64(v), clock.TimeUnit(), clockLayout) })
	case isClock && r == timeRole:
		return asText(r, func(dst []byte, v int64) []byte { return appendTime(dst, v, clock.TimeUnit(), clockLayout) })
	case r == dateRole && physical == parquet.Types.Int64 && isTimestamp(column):
		unit := logical.(schema.TimestampLogicalType).TimeUnit()
		return asText(r, func(dst []byte, v int64) []byte { return appendTime(dst, v, unit, time.DateTime) })
	case physical == parquet.Types.ByteArray && !isDecimal && r.optional():
		return &nameDecoder{role: r}
	case physical == parquet.Types.ByteArray && !isDecimal:
		return asText(r, func(dst []byte, v parquet.ByteArray) []byte { return append(dst, v...) })
	case isUUID && r.optional():
		return asText(r, files.AppendUUID)
	case isDecimal:
		return decimalDecoder(r, physical, int(logical.(schema.DecimalLogicalType).Scale()))
	case physical == parquet.Types.Int96 && r == timeRole:
		return asTime(func(_ parse.Style, v parquet.Int96) (parse.Moment, bool) {
			micros, ok := files.Int96Micros(v)
			return parse.Moment{Micros: micros}, ok
		})
	case physical == parquet.Types.Double:
		return floatDecoder[float64](r, spell)
	case physical == parquet.Types.Float && r != timeRole: // too coarse for a time
		return floatDecoder[float32](r, spell)
	case physical == parquet.Types.Int32 && isNull:
		return asText(r, func(dst []byte, _ int32) []byte { return dst })
	case physical == parquet.Types.Int32:
		return intDecoder[int32, uint32](r, logical, spell)
	case physical == parquet.Types.Int64:
		return intDecoder[int64, uint64](r, logical, spell)
	}
	return nil
}

const clockLayout = "15:04:05.999999"

func appendTime(dst []byte, t int64, unit schema.TimeUnitType, layout string) []byte {
	return time.UnixMicro(files.Micros(t, unit)).UTC().AppendFormat(dst, layout)
}

func isTimestamp(column *schema.Column) bool {
	_, is := column.LogicalType().(schema.TimestampLogicalType)
	return is || column.PhysicalType() == parquet.Types.Int96
}

func floatDecoder[T float32 | float64](r role, spell bool) decoder {
	switch {
	case r == timeRole && !spell:
		return asTime(func(s parse.Style, v T) (parse.Moment, bool) { return s.Float(float64(v)) })
	case r == latRole || r == lonRole:
		return &degreeDecoder[T]{role: r}
	}
	return asText(r, func(dst []byte, v T) []byte { // pandas turns whole numbers into these when one is missing
		if math.IsNaN(float64(v)) {
			return dst
		}
		return strconv.AppendFloat(dst, float64(v), 'f', -1, 64)
	})
}

func intDecoder[T int32 | int64, Unsigned uint32 | uint64](r role, logical schema.LogicalType, spell bool) decoder {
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
	if r == timeRole && !spell {
		return asTime(func(s parse.Style, v T) (parse.Moment, bool) { return s.Whole(int64(v)) })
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
	if x, ok := any(s.Batch[row]).(float64); ok && math.Abs(x) < 1e20 {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return fmt.Sprint(s.Batch[row])
}

type degreeDecoder[T float32 | float64] struct {
	spelt[T]
	role role
}

func (d *degreeDecoder[T]) decode(into *decoded, n int) error {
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

type pointDecoder struct {
	files.Values[parquet.ByteArray]
}

func (d *pointDecoder) decode(into *decoded, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	for i, wkb := range d.Batch {
		var ok bool
		if into.lats[i], into.lons[i], ok = pointOf(wkb); !ok {
			into.unreadable[i] = true
		}
	}
	return nil
}

func (d *pointDecoder) text(row int) string { return fmt.Sprintf("%.40x", []byte(d.Batch[row])) }

type timestampDecoder struct {
	spelt[int64]
	unit  schema.TimeUnitType
	local bool
}

func (d *timestampDecoder) decode(into *decoded, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	times := into.times[:n]
	scratch.Fill(into.local, d.local)
	if copy(times, d.Batch); d.unit != schema.TimeUnitMicros {
		for i, t := range times {
			times[i] = files.Micros(t, d.unit)
		}
	}
	for i := parse.CountInRange(times); i < n; i += 1 + parse.CountInRange(times[i+1:]) {
		times[i], into.unreadable[i] = parse.NoTime, true
	}
	for _, row := range d.Nulls {
		times[row] = parse.NoTime
	}
	return nil
}

// A timeDecoder converts values to times one by one.
type timeDecoder[T any] struct {
	spelt[T]
	convert func(parse.Style, T) (parse.Moment, bool)
}

func asTime[T any](convert func(parse.Style, T) (parse.Moment, bool)) decoder {
	return &timeDecoder[T]{convert: convert}
}

func (d *timeDecoder[T]) decode(into *decoded, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	for i, v := range d.Batch {
		m, ok := d.convert(into.file.Layout.Time, v)
		if into.times[i], into.local[i] = m.Micros, m.Local; d.IsNull(i) {
			into.times[i] = parse.NoTime
		} else if !ok {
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

func (d *textDecoder[T]) decode(into *decoded, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	d.cells = d.Spell(d.cells, d.spell)
	into.parseCells(d.role, d.cells)
	return nil
}

func (d *textDecoder[T]) text(row int) string { return string(d.cells.At(row)) }
