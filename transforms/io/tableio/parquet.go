package tableio

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/transforms/columnar"
)

func writeParquet(w io.Writer, fields columnar.Schema, batches []*columnar.Batch) (err error) {
	defer func() {
		if r := recover(); r != nil { // arrow-go panics on some errors of the writer, such as a full disk
			err = fmt.Errorf("%v", r)
		}
	}()
	root, err := parquetSchema(fields)
	if err != nil {
		return err
	}
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false),
		parquet.WithDataPageSize(128 << 10), parquet.WithBatchSize(chunkRows),
	}
	for i := 0; i < len(fields) && len(batches) > 0; i++ {
		options = append(options, parquet.WithDictionaryFor(fields[i].Name, batches[0].Columns[i].Dictionary))
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	out := file.NewParquetWriter(buffered, root, file.WithWriterProps(parquet.NewWriterProperties(options...)))
	if len(batches) > 0 {
		if err := writeRowGroup(out, batches); err != nil {
			return err
		}
	}
	if err := out.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func parquetSchema(fields columnar.Schema) (*schema.GroupNode, error) {
	nodes := make(schema.FieldList, len(fields))
	for i, field := range fields {
		repetition, logical, physical := parquet.Repetitions.Required, schema.LogicalType(schema.NoLogicalType{}), parquet.Types.Int64
		if field.Nullable {
			repetition = parquet.Repetitions.Optional
		}
		switch field.Kind {
		case columnar.Int64:
		case columnar.Timestamp:
			logical = schema.NewTimestampLogicalType(true, schema.TimeUnitMicros)
		case columnar.Float64:
			physical = parquet.Types.Double
		case columnar.Bool:
			physical = parquet.Types.Boolean
		case columnar.String:
			logical, physical = schema.StringLogicalType{}, parquet.Types.ByteArray
		}
		var err error
		if nodes[i], err = schema.NewPrimitiveNodeLogical(field.Name, repetition, logical, physical, -1, -1); err != nil {
			return nil, err
		}
	}
	return schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1)
}

func writeRowGroup(out *file.Writer, batches []*columnar.Batch) error {
	group, err := out.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i := range batches[0].Columns {
		writer, err := group.NextColumn()
		if err != nil {
			return err
		}
		switch w := writer.(type) {
		case *file.Int64ColumnChunkWriter:
			err = writeColumn(w, batches, i, func(c *columnar.Column, lo, hi int, dst []int64) { copy(dst, c.Ints[lo:hi]) })
		case *file.Float64ColumnChunkWriter:
			err = writeColumn(w, batches, i, func(c *columnar.Column, lo, hi int, dst []float64) { copy(dst, c.Floats[lo:hi]) })
		case *file.BooleanColumnChunkWriter:
			err = writeColumn(w, batches, i, func(c *columnar.Column, lo, hi int, dst []bool) { copy(dst, c.Bools[lo:hi]) })
		case *file.ByteArrayColumnChunkWriter:
			err = writeColumn(w, batches, i, func(c *columnar.Column, lo, hi int, dst []parquet.ByteArray) {
				for row := lo; row < hi; row++ {
					if !c.IsNull(row) {
						dst[row-lo] = c.Bytes(row)
					}
				}
			})
		}
		if err = errors.Join(err, writer.Close()); err != nil {
			return err
		}
	}
	return group.Close()
}

// chunkRows is how many values go to the encoder at a time.
const chunkRows = 4096

type columnWriter[T any] interface {
	WriteBatch(values []T, defined, repeated []int16) (int64, error)
}

// writeColumn writes column i of the batches. Parquet wants only the values that are not null, beside a mark for each row.
func writeColumn[T any](w columnWriter[T], batches []*columnar.Batch, i int, read func(c *columnar.Column, lo, hi int, dst []T)) error {
	values, levels := make([]T, chunkRows), make([]int16, chunkRows)
	for _, b := range batches {
		c := &b.Columns[i]
		for lo := 0; lo < b.Len(); lo += chunkRows {
			n := min(chunkRows, b.Len()-lo)
			read(c, lo, lo+n, values)
			present, defined := n, []int16(nil)
			if c.Nullable {
				present, defined = 0, levels[:n]
				for row := range defined {
					level := int16(1)
					if c.IsNull(lo + row) {
						level = 0
					}
					values[present], defined[row] = values[row], level
					present += int(level)
				}
			}
			if _, err := w.WriteBatch(values[:present], defined, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
