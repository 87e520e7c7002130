package columnar

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// A mapping ties columns to the fields of a struct.
type mapping []mappedField

type mappedField struct {
	Field
	index []int
}

func mappingOf(row reflect.Type) (mapping, error) {
	if row.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%v is not a struct; wrap it in one, or pass it by value", row)
	}
	var m mapping
	if err := m.add(row, "", nil); err != nil {
		return nil, fmt.Errorf("%v: %w", row, err)
	}
	if len(m) == 0 {
		return nil, fmt.Errorf("%v has no exported field to make a column of", row)
	}
	return m, nil
}

func (m *mapping) add(row reflect.Type, prefix string, index []int) error {
	for field := range row.Fields() {
		name := cmp.Or(field.Tag.Get("columnar"), field.Name)
		if name == "-" || !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
			continue
		}
		mapped := mappedField{Field{Name: prefix + name, Nullable: field.Type.Kind() == reflect.Pointer}, slices.Concat(index, field.Index)}
		if mapped.Kind = kindOf(field.Type); mapped.Nullable {
			mapped.Kind = kindOf(field.Type.Elem())
		}
		switch {
		case slices.ContainsFunc(*m, func(f mappedField) bool { return f.Name == mapped.Name }):
			return fmt.Errorf("two fields are named %s; rename one with a `columnar:\"name\"` tag", mapped.Name)
		case mapped.Kind != 0:
			*m = append(*m, mapped)
		case field.Type.Kind() != reflect.Struct:
			return fmt.Errorf("field %s is a %v, which no column holds; change it, or leave it out with a `columnar:\"-\"` tag", mapped.Name, field.Type)
		default:
			inner := mapped.Name + "."
			if field.Anonymous {
				inner = prefix
			}
			before := len(*m)
			if err := m.add(field.Type, inner, mapped.index); err != nil {
				return err
			}
			if len(*m) == before && field.Type.Size() > 0 {
				return fmt.Errorf("field %s has no exported field of its own; leave it out with a `columnar:\"-\"` tag", mapped.Name)
			}
		}
	}
	return nil
}

func kindOf(t reflect.Type) Kind {
	switch t.Kind() {
	case reflect.Bool:
		return Bool
	case reflect.String:
		return String
	case reflect.Float32, reflect.Float64:
		return Float64
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64, reflect.Uint8, reflect.Uint16, reflect.Uint32:
		return Int64
	default:
		if t == reflect.TypeFor[time.Time]() {
			return Timestamp
		}
		return 0
	}
}

func (m mapping) schema() Schema {
	schema := make(Schema, len(m))
	for i, field := range m {
		schema[i] = field.Field
	}
	return schema
}

func (m mapping) textBytes(row reflect.Value) (bytes int) {
	for i := range m {
		if m[i].Kind == String {
			if v := reflect.Indirect(row.FieldByIndex(m[i].index)); v.IsValid() {
				bytes += v.Len()
			}
		}
	}
	return bytes
}

func (m mapping) appendRow(b *Batch, row reflect.Value) {
	for i := range m {
		switch c, v := &b.Columns[i], reflect.Indirect(row.FieldByIndex(m[i].index)); {
		case !v.IsValid():
			c.AppendNull()
		case c.Kind == Float64:
			c.Floats = append(c.Floats, v.Float())
		case c.Kind == String:
			c.Text.AppendString(v.String())
		case c.Kind == Bool:
			c.Bools = append(c.Bools, v.Bool())
		case c.Kind == Timestamp:
			c.Ints = append(c.Ints, v.Addr().Interface().(*time.Time).UnixMicro())
		case v.CanInt():
			c.Ints = append(c.Ints, v.Int())
		default:
			c.Ints = append(c.Ints, int64(v.Uint()))
		}
	}
}

// readRow sets every mapped field of row from a batch that has the mapping's schema.
func (m mapping) readRow(b *Batch, i int, row reflect.Value) error {
	for j := range m {
		c, v := &b.Columns[j], row.FieldByIndex(m[j].index)
		if c.IsNull(i) {
			v.SetZero()
			continue
		}
		if c.Nullable {
			v.Set(reflect.New(v.Type().Elem()))
			v = v.Elem()
		}
		switch {
		case c.Kind == Float64 && v.OverflowFloat(c.Floats[i]):
			return fmt.Errorf("column %q holds %g, which does not fit a %v", c.Name, c.Floats[i], v.Type())
		case c.Kind == Float64:
			v.SetFloat(c.Floats[i])
		case c.Kind == String:
			v.SetString(string(c.Bytes(i)))
		case c.Kind == Bool:
			v.SetBool(c.Bools[i])
		case c.Kind == Timestamp:
			*v.Addr().Interface().(*time.Time) = time.UnixMicro(c.Ints[i]).UTC()
		case v.CanInt() && !v.OverflowInt(c.Ints[i]):
			v.SetInt(c.Ints[i])
		case v.CanUint() && !v.OverflowUint(uint64(c.Ints[i])):
			v.SetUint(uint64(c.Ints[i]))
		default:
			return fmt.Errorf("column %q holds %d, which does not fit a %v", c.Name, c.Ints[i], v.Type())
		}
	}
	return nil
}
