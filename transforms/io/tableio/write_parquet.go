package tableio

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// writeParquet writes one row group. arrow-go writes the headers and the footer. The pages are encoded here, since its
// column writers look up and compare each row's string, which a batch has as a code already.
func writeParquet(w io.Writer, p Params, batches []*columnar.Batch) error {
	const magic = "PAR1"
	fields, notes := p.Schema, metadata.NewKeyValueMetadata()
	if p.Geometry.Type != "" {
		fields, batches = append(slices.Clip(fields), geometryField), slices.Clone(batches)
		for i, b := range batches {
			batches[i] = p.Geometry.addTo(b)
		}
		_ = notes.Append("geo", p.Geometry.metadata()) // fails only on text that is not UTF-8
	}
	root, err := parquetSchema(fields, len(p.Schema))
	if err != nil {
		return err
	}
	out := &sink{w: bufio.NewWriterSize(w, 256<<10)}
	out.put([]byte(magic))
	footer := metadata.NewFileMetadataBuilder(schema.NewSchema(root), parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy)), notes)
	if rows := rowsOf(batches); rows > 0 {
		group := footer.AppendRowGroup()
		group.SetNumRows(rows)
		for i := range fields {
			var columns []*columnar.Column
			for _, b := range batches {
				if b.Len() > 0 {
					columns = append(columns, &b.Columns[i])
				}
			}
			if err := writeChunk(out, group.NextColumnChunk(), columns, rows); err != nil {
				return err
			}
		}
		if err := group.Finish(0, 0); err != nil {
			return err
		}
	}
	finished, err := footer.Finish()
	if err != nil {
		return err
	}
	size, err := finished.WriteTo(out, nil)
	out.put(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return cmp.Or(out.w.Flush(), err)
}

func rowsOf(batches []*columnar.Batch) (rows int) {
	for _, b := range batches {
		rows += b.Len()
	}
	return rows
}

// A sink counts what it writes. Its errors wait for Flush.
type sink struct {
	w       *bufio.Writer
	written int64
}

func (s *sink) put(p []byte) {
	_, _ = s.w.Write(p)
	s.written += int64(len(p))
}

func (s *sink) Write(p []byte) (int, error) {
	s.put(p)
	return len(p), nil
}

func (s *sink) Tell() int64 { return s.written }

// parquetSchema takes the fields from the place of the geometry on as bytes.
func parquetSchema(fields columnar.Schema, geometry int) (*schema.GroupNode, error) {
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
			if physical = parquet.Types.ByteArray; i < geometry {
				logical = schema.StringLogicalType{}
			}
		}
		var err error
		if nodes[i], err = schema.NewPrimitiveNodeLogical(field.Name, repetition, logical, physical, -1, -1); err != nil {
			return nil, err
		}
	}
	return schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1)
}
