package tableio

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A decoder appends a Parquet column's next n rows to a column of its own kind. Some can also append to one of Float64.
type decoder interface {
	Open(group *file.RowGroupReader, place int) error
	Close()
	decode(into *columnar.Column, n int, p *parser) error
}

func guessParquet(column *schema.Column) guess {
	g := guess{typeName: fmt.Sprintf("%v (%v)", column.PhysicalType(), column.LogicalType()), others: 1, foreignMark: ',', sureOfMark: true}
	if column.MaxRepetitionLevel() > 0 {
		g.typeName = "a list"
		return g
	}
	var number bool
	if _, g.kind, number = decoderFor(column); number {
		g.numbers, g.others = 1, 0
	}
	switch logical := column.LogicalType().(type) {
	case schema.DecimalLogicalType:
		g.fractional = logical.Scale() > 0 && logical.Precision() <= 15
	case schema.NullLogicalType:
		g.others = 0
	}
	return g
}

// decoderFor returns a column's decoder, the kind that keeps its values whole, and whether they are numbers.
func decoderFor(column *schema.Column) (_ decoder, _ columnar.Kind, number bool) {
	physical := column.PhysicalType()
	switch logical := column.LogicalType().(type) {
	case schema.DecimalLogicalType:
		const mostDigits = 76
		if scale := int(logical.Scale()); scale <= mostDigits {
			return decimalDecoder(physical, scale), columnar.String, true
		}
	case schema.TimestampLogicalType:
		return asInts(func(t int64) int64 { return files.Micros(t, logical.TimeUnit()) }), columnar.Timestamp, false
	case schema.DateLogicalType:
		return asText(files.AppendDate), columnar.String, false
	case schema.UUIDLogicalType:
		return asText(files.AppendUUID), columnar.String, false
	case schema.IntLogicalType:
		if !logical.IsSigned() && physical == parquet.Types.Int32 {
			return asInts(func(v int32) int64 { return int64(uint32(v)) }), columnar.Int64, true
		} else if !logical.IsSigned() {
			return asText(func(dst []byte, v int64) []byte { return strconv.AppendUint(dst, uint64(v), 10) }), columnar.String, true
		}
		return plainDecoder(physical)
	case schema.Float16LogicalType:
		return &converter[parquet.FixedLenByteArray]{put: func(into *columnar.Column, values []parquet.FixedLenByteArray) {
			for _, v := range values {
				var word [2]byte // a null has no bytes
				copy(word[:], v)
				into.Floats = append(into.Floats, float64(float16.FromLEBytes(word[:]).Float32()))
			}
		}}, columnar.Float64, true
	case schema.NullLogicalType: // all that is known of a column without values
		return asText(func(dst []byte, _ int32) []byte { return dst }), columnar.String, false
	case schema.NoLogicalType, schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		return plainDecoder(physical)
	}
	return nil, 0, false
}

func plainDecoder(physical parquet.Type) (_ decoder, _ columnar.Kind, number bool) {
	switch physical {
	case parquet.Types.Double:
		return &converter[float64]{put: appendFloats[float64]}, columnar.Float64, true
	case parquet.Types.Float:
		return &converter[float32]{put: appendFloats[float32]}, columnar.Float64, true
	case parquet.Types.Int64:
		return asInts(func(v int64) int64 { return v }), columnar.Int64, true
	case parquet.Types.Int32:
		return asInts(func(v int32) int64 { return int64(v) }), columnar.Int64, true
	case parquet.Types.Int96:
		return asInts(func(v parquet.Int96) int64 {
			micros, _ := files.Int96Micros(v) // one out of range stays so
			return micros
		}), columnar.Timestamp, false
	case parquet.Types.Boolean:
		return &converter[bool]{put: func(into *columnar.Column, values []bool) { into.Bools = append(into.Bools, values...) }}, columnar.Bool, false
	case parquet.Types.ByteArray:
		return asText(func(dst []byte, v parquet.ByteArray) []byte { return append(dst, v...) }), columnar.String, false
	}
	return nil, 0, false
}

func decimalDecoder(physical parquet.Type, scale int) decoder {
	switch physical {
	case parquet.Types.Int32:
		return asText(func(dst []byte, v int32) []byte { return files.AppendDecimal(dst, int64(v), scale) })
	case parquet.Types.Int64:
		return asText(func(dst []byte, v int64) []byte { return files.AppendDecimal(dst, v, scale) })
	case parquet.Types.ByteArray:
		return asText(func(dst []byte, v parquet.ByteArray) []byte { return files.AppendLongDecimal(dst, v, scale) })
	}
	return asText(func(dst []byte, v parquet.FixedLenByteArray) []byte { return files.AppendLongDecimal(dst, v, scale) })
}

// A converter turns each value into one of the column's.
type converter[T any] struct {
	files.Values[T]
	put func(into *columnar.Column, values []T)
}

func (d *converter[T]) decode(into *columnar.Column, n int, _ *parser) error {
	if err := d.Read(n); err != nil {
		return files.Damaged(err)
	}
	for _, row := range d.Nulls {
		into.SetNull(into.Len() + row)
	}
	d.put(into, d.Batch)
	return nil
}

func appendFloats[T float32 | float64](into *columnar.Column, values []T) {
	old := len(into.Floats)
	into.Floats = slices.Grow(into.Floats, len(values))[:old+len(values)]
	out := into.Floats[old:][:len(values)]
	for i, v := range values {
		out[i] = float64(v)
	}
}

func asInts[T any](convert func(T) int64) decoder {
	return &converter[T]{put: func(into *columnar.Column, values []T) {
		for _, v := range values {
			if into.Kind == columnar.Float64 {
				into.Floats = append(into.Floats, float64(convert(v)))
			} else {
				into.Ints = append(into.Ints, convert(v))
			}
		}
	}}
}

// A speller spells values out, as text or to be parsed as CSV's numbers are.
type speller[T any] struct {
	files.Values[T]
	spell func(dst []byte, v T) []byte
	cells text.Cells
}

func asText[T any](spell func(dst []byte, v T) []byte) decoder { return &speller[T]{spell: spell} }

func (d *speller[T]) decode(into *columnar.Column, n int, p *parser) error {
	if err := d.Read(n); err != nil {
		return files.Damaged(err)
	}
	d.cells = d.Spell(d.cells, d.spell)
	if into.Kind != columnar.String {
		p.append(into, d.cells)
		return nil
	}
	for _, row := range d.Nulls {
		into.SetNull(into.Len() + row)
	}
	p.appendText(into, d.cells, "is not text")
	return nil
}

func (r *reader) readParquet(ctx context.Context, in *input, f store.Reader, sp files.Span) error {
	parsers := r.parsersFor(in)
	return in.EachRowGroup(ctx, f, sp, in.places(), func(group *file.RowGroupReader, first int64) error {
		decoders := make([]decoder, len(parsers)) // nil for a folder's column
		for i, p := range parsers {
			if p.Place == inFolder {
				continue
			}
			column := group.MetaData().Schema.Column(p.Place)
			if r.numbered {
				decoders[i], _, _ = decoderFor(column)
			} else {
				decoders[i] = decoderAs(column, r.schema[i].Kind)
			}
			if err := decoders[i].Open(group, p.Place); err != nil {
				return files.Damaged(err)
			}
			defer decoders[i].Close()
		}
		rows := r.batchRows
		if slices.ContainsFunc(r.schema[:len(decoders)], func(f columnar.Field) bool { return f.Kind == columnar.String }) {
			rows = int(max(min(int64(rows), maxBatchBytes*group.NumRows()/max(group.MetaData().TotalByteSize(), 1)), 1))
		}
		for end := first + group.NumRows(); first < end; first += int64(rows) {
			n := int(min(int64(rows), end-first))
			d := r.newDraft(in, parsers, first, n)
			d.rows = n
			if err := cores.Each(len(decoders), func(i int) error { return d.decode(i, decoders[i]) }); err != nil {
				return err
			}
			if err := r.finish(d); err != nil {
				return err
			}
		}
		return nil
	})
}

// decode fills one of the draft's columns.
func (d *draft) decode(column int, from decoder) (err error) {
	const inCache = 4096
	defer files.Recover(&err)
	into, p := &d.Columns[column], d.parsers[column]
	if from == nil {
		p.appendFolder(into, d.rows)
		return nil
	}
	for done := 0; done < d.rows && err == nil; done += inCache {
		err = from.decode(into, min(inCache, d.rows-done), p)
	}
	return err
}
