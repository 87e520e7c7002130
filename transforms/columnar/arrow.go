package columnar

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/trackbeam/trackbeam/internal/parse"
)

// ToArrow returns a record that shares the batch's numbers, times, strings and dictionary codes.
// Only bools and nulls are copied, since Arrow packs them into bits.
func (b *Batch) ToArrow() arrow.RecordBatch {
	fields, arrays := make([]arrow.Field, len(b.Columns)), make([]arrow.Array, len(b.Columns))
	for i := range b.Columns {
		c := &b.Columns[i]
		arrays[i] = array.MakeFromData(c.arrowData())
		fields[i] = arrow.Field{Name: c.Name, Type: arrays[i].DataType(), Nullable: c.Nullable}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(b.Len()))
}

func (c *Column) arrowData() arrow.ArrayData {
	n, nulls := c.Len(), 0
	var valid *memory.Buffer
	if slices.Contains(c.Nulls, true) {
		valid = bitmap(n, func(i int) bool { return !c.IsNull(i) })
		nulls = n - bitutil.CountSetBits(valid.Bytes(), 0, n)
	}
	data := func(t arrow.DataType, buffers ...*memory.Buffer) arrow.ArrayData {
		return array.NewData(t, n, append([]*memory.Buffer{valid}, buffers...), nil, nulls, 0)
	}
	switch {
	case c.Dictionary:
		t := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint32, ValueType: arrow.BinaryTypes.String}
		words := (&Column{Field: c.Field, Text: c.Text}).arrowData().(*array.Data)
		return array.NewDataWithDictionary(t, n, []*memory.Buffer{valid, share(c.Codes)}, nulls, 0, words)
	case c.Kind == String && n == 0:
		return data(arrow.BinaryTypes.String, share([]int32{0}), share([]byte{}))
	case c.Kind == String:
		return data(arrow.BinaryTypes.String, share(c.Text.Offsets), share(c.Text.Data))
	case c.Kind == Float64:
		return data(arrow.PrimitiveTypes.Float64, share(c.Floats))
	case c.Kind == Bool:
		return data(arrow.FixedWidthTypes.Boolean, bitmap(n, func(i int) bool { return c.Bools[i] }))
	case c.Kind == Timestamp:
		return data(arrow.FixedWidthTypes.Timestamp_us, share(c.Ints))
	}
	return data(arrow.PrimitiveTypes.Int64, share(c.Ints))
}

func share[T arrow.NumericType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

func bitmap(n int, set func(int) bool) *memory.Buffer {
	bits := make([]byte, (n+7)/8)
	for i := range n {
		bitutil.SetBitTo(bits, i, set(i))
	}
	return memory.NewBufferBytes(bits)
}

// FromArrow returns a batch that shares the record's int64, float64, microsecond and string buffers, and its 32-bit
// dictionary codes. Narrower numbers, other units of time, other strings, bools and nulls are copied. A time without a
// zone is taken to be in UTC.
//
// Unless the record's memory is Go's own, the record must not be released while the batch is in use.
func FromArrow(record arrow.RecordBatch) (*Batch, error) {
	b := &Batch{Columns: make([]Column, record.NumCols())}
	for i, values := range record.Columns() {
		c, field := &b.Columns[i], record.Schema().Field(i)
		c.Name, c.Nullable = field.Name, field.Nullable || values.NullN() > 0
		if !c.fromArrow(values) {
			return nil, fmt.Errorf("columnar: column %q is of type %v, which a Batch cannot hold; cast it or leave it out", field.Name, field.Type)
		}
		for row := 0; values.NullN() > 0 && row < values.Len(); row++ {
			if values.IsNull(row) {
				c.SetNull(row)
			}
		}
	}
	return b, nil
}

func (c *Column) fromArrow(values arrow.Array) bool {
	switch a := values.(type) {
	case *array.Int64:
		c.Kind, c.Ints = Int64, slices.Clip(a.Values())
	case *array.Int32:
		c.Kind, c.Ints = Int64, widen[int64](a.Values())
	case *array.Int16:
		c.Kind, c.Ints = Int64, widen[int64](a.Values())
	case *array.Int8:
		c.Kind, c.Ints = Int64, widen[int64](a.Values())
	case *array.Uint32:
		c.Kind, c.Ints = Int64, widen[int64](a.Values())
	case *array.Uint16:
		c.Kind, c.Ints = Int64, widen[int64](a.Values())
	case *array.Uint8:
		c.Kind, c.Ints = Int64, widen[int64](a.Values())
	case *array.Float64:
		c.Kind, c.Floats = Float64, slices.Clip(a.Values())
	case *array.Float32:
		c.Kind, c.Floats = Float64, widen[float64](a.Values())
	case *array.Boolean:
		c.Kind, c.Bools = Bool, make([]bool, a.Len())
		for i := range c.Bools {
			c.Bools[i] = a.Value(i)
		}
	case *array.Timestamp:
		c.Kind, c.Ints = Timestamp, micros(arrow.GetData[int64](arrow.GetBytes(a.Values())), a.DataType().(*arrow.TimestampType).Unit)
	case *array.Dictionary:
		return c.fromDictionary(a)
	default:
		return c.fromStrings(values)
	}
	return true
}

func (c *Column) fromStrings(values arrow.Array) bool {
	c.Kind = String
	if a, ok := values.(*array.String); ok && a.Len() > 0 && a.ValueBytes() != nil {
		offsets := slices.Clip(a.ValueOffsets())
		c.Text = Text{Data: slices.Clip(a.Data().Buffers()[2].Bytes()[:offsets[a.Len()]]), Offsets: offsets}
		return true
	}
	a, ok := values.(interface{ Value(int) string })
	for i := 0; ok && i < values.Len(); i++ {
		c.Text.AppendString(a.Value(i))
	}
	return ok && len(c.Text.Data) <= math.MaxInt32
}

func (c *Column) fromDictionary(a *array.Dictionary) bool {
	if c.Dictionary = true; !c.fromStrings(a.Dictionary()) {
		return false
	}
	for i := 0; a.Dictionary().NullN() > 0 && i < a.Len(); i++ {
		if a.IsValid(i) && a.Dictionary().IsNull(a.GetValueIndex(i)) {
			c.Nullable = true
			c.SetNull(i)
		}
	}
	switch codes := a.Indices().(type) {
	case *array.Uint32:
		c.Codes = slices.Clip(codes.Values())
	case *array.Int32:
		c.Codes = slices.Clip(arrow.GetData[uint32](arrow.GetBytes(codes.Values())))
	default:
		for i := range a.Len() {
			c.Codes = append(c.Codes, uint32(a.GetValueIndex(i)))
		}
	}
	return true
}

func widen[To int64 | float64, From int8 | int16 | int32 | uint8 | uint16 | uint32 | float32](values []From) []To {
	wide := make([]To, len(values))
	for i, v := range values {
		wide[i] = To(v)
	}
	return wide
}

func micros(times []int64, unit arrow.TimeUnit) []int64 {
	if unit == arrow.Microsecond {
		return slices.Clip(times)
	}
	converted := make([]int64, len(times))
	for i, t := range times {
		if converted[i] = t * unit.Multiplier().Microseconds(); unit == arrow.Nanosecond {
			converted[i] = parse.FromNanos(t)
		}
	}
	return converted
}
