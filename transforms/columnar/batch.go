// Package columnar makes a Beam element of thousands of rows, held in columns.
//
// A runner spends far longer on an element than any arithmetic does on a row, so the stages that need speed pass
// batches. Like any Beam element, a batch must not be changed once it has been emitted or received.
package columnar

import (
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/internal/wire"
)

func init() { wire.Register[Batch]() }

// A Kind is the type of a column's values.
type Kind uint8

// The kinds.
const (
	Int64 Kind = iota + 1
	Float64
	Bool
	String
	Timestamp // microseconds since 1970 in UTC, held in Ints
)

// String returns the kind's name.
func (k Kind) String() string {
	if names := [...]string{Int64: "Int64", Float64: "Float64", Bool: "Bool", String: "String", Timestamp: "Timestamp"}; k > 0 && int(k) < len(names) {
		return names[k]
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// A Field describes a column.
type Field struct {
	Name     string
	Kind     Kind
	Nullable bool
}

// A Schema describes a batch.
type Schema []Field

// Text is a sequence of strings in two slices, laid out as in Arrow.
type Text = text.List

// TextOf returns a Text of the given strings.
func TextOf(values ...string) Text { return text.ListOf(values...) }

// A Column holds its values in the slice that its kind calls for. A null takes up a place there, with any value.
type Column struct {
	Field
	Ints   []int64
	Floats []float64
	Bools  []bool
	Text   Text
	// Dictionary says that Text holds the distinct strings, and Codes an index into it for each row.
	Dictionary bool
	Codes      []uint32
	// Nulls marks the rows without a value. It may stop after the last of them.
	Nulls []bool
}

// Len returns the number of rows.
func (c *Column) Len() int {
	if c.Dictionary {
		return len(c.Codes)
	}
	return len(c.Ints) + len(c.Floats) + len(c.Bools) + c.Text.Len()
}

// IsNull reports whether row i has no value.
func (c *Column) IsNull(i int) bool { return i < len(c.Nulls) && c.Nulls[i] }

// Bytes returns the string in row i, which the caller must not change.
func (c *Column) Bytes(i int) []byte {
	if c.Dictionary {
		i = int(c.Codes[i])
	}
	return c.Text.At(i)
}

// SetNull marks row i as null.
func (c *Column) SetNull(i int) {
	if i >= len(c.Nulls) {
		c.Nulls = append(c.Nulls, make([]bool, i+1-len(c.Nulls))...)
	}
	c.Nulls[i] = true
}

// AppendNull adds a row without a value.
func (c *Column) AppendNull() {
	c.SetNull(c.Len())
	switch {
	case c.Dictionary:
		c.Codes = append(c.Codes, 0)
	case c.Kind == String:
		c.Text.Append(nil)
	case c.Kind == Float64:
		c.Floats = append(c.Floats, 0)
	case c.Kind == Bool:
		c.Bools = append(c.Bools, false)
	default:
		c.Ints = append(c.Ints, 0)
	}
}

// A Batch is columns of equal length. A PCollection holds *Batch.
type Batch struct{ Columns []Column }

// NewBatch returns a batch without rows.
func NewBatch(schema Schema) *Batch {
	b := &Batch{Columns: make([]Column, len(schema))}
	for i, field := range schema {
		b.Columns[i].Field = field
	}
	return b
}

// Len returns the number of rows.
func (b *Batch) Len() int {
	if b == nil || len(b.Columns) == 0 {
		return 0
	}
	return b.Columns[0].Len()
}

// Size returns the bytes that the batch's values take.
func (b *Batch) Size() (size int) {
	for i := range b.Columns {
		c := &b.Columns[i]
		size += 8*len(c.Ints) + 8*len(c.Floats) + len(c.Bools) + len(c.Text.Data) + 4*c.Text.Len() + 4*len(c.Codes) + len(c.Nulls)
	}
	return size
}

// Schema returns the batch's fields.
func (b *Batch) Schema() Schema {
	schema := make(Schema, len(b.Columns))
	for i := range b.Columns {
		schema[i] = b.Columns[i].Field
	}
	return schema
}

// Column returns the column of that name, or nil.
func (b *Batch) Column(name string) *Column {
	for i := range b.Columns {
		if b.Columns[i].Name == name {
			return &b.Columns[i]
		}
	}
	return nil
}

// With returns a batch that shares b's columns and has the given ones too, in place of any of the same name.
func (b *Batch) With(columns ...Column) *Batch {
	out := &Batch{Columns: slices.Clone(b.Columns)}
	for _, column := range columns {
		if old := out.Column(column.Name); old != nil {
			*old = column
		} else {
			out.Columns = append(out.Columns, column)
		}
	}
	return out
}

// Select returns a batch that shares the named columns of b. It fails unless b has each field as the schema describes it.
func (b *Batch) Select(schema Schema) (*Batch, error) {
	out := &Batch{Columns: make([]Column, len(schema))}
	for i, field := range schema {
		column := b.Column(field.Name)
		switch {
		case column == nil || column.Kind != field.Kind:
			return nil, fmt.Errorf("a batch has no %v column %q; its columns are %v", field.Kind, field.Name, b.Schema())
		case column.Len() != b.Len():
			return nil, fmt.Errorf("column %q has %d rows in a batch of %d", field.Name, column.Len(), b.Len())
		case !field.Nullable && slices.Contains(column.Nulls, true):
			return nil, fmt.Errorf("column %q has a null but is not Nullable", field.Name)
		}
		out.Columns[i] = *column
		out.Columns[i].Field = field
	}
	return out, nil
}
