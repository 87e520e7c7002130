package columnar

import (
	"context"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

func init() {
	wire.DoFn4x0(&fromRowsFn{})
	wire.DoFn2x1(&toRowsFn{})
	register.Emitter2[beam.EventTime, *Batch]()
	register.Emitter1[beam.T]()
}

// SchemaOf returns the columns of a struct type: one for each exported field, named by its `columnar:"name"` tag or else
// as the field is. The tag "-" leaves a field out.
//
// A field may be a bool, a string, a float, an integer that fits an int64, a time.Time, which is kept to the microsecond
// and comes back in UTC, or a pointer to one of these, which makes the column Nullable. The fields of a nested struct
// become columns named outer.inner. SchemaOf panics on any other field.
func SchemaOf[T any]() Schema {
	m, err := mappingOf(reflect.TypeFor[T]())
	check.Transform("columnar.SchemaOf").Valid(err)
	return m.schema()
}

// FromRows turns a PCollection of structs into a PCollection<*Batch> with the columns that SchemaOf gives.
// It does not shuffle: rows stay in their bundle and window, and take the timestamp of the window's end.
func FromRows(s beam.Scope, rows beam.PCollection, limits Limits) beam.PCollection {
	const t = check.Transform("columnar.FromRows")
	t.Single(rows)
	t.NoSessions(rows)
	s = s.Scope(string(t))
	fn := &fromRowsFn{Type: rowType(t, rows.Type().Type()), Limits: limits.orDefaults(t)}
	rows, detached, restore := windowing.Detach(s, rows)
	fn.Detached = detached
	return restore(beam.ParDo(s, fn, rows))
}

// ToRows turns a PCollection<*Batch> into a PCollection<T>. Batches need the columns that SchemaOf gives for T, and may
// have others.
func ToRows[T any](s beam.Scope, batches beam.PCollection) beam.PCollection {
	const t = check.Transform("columnar.ToRows")
	t.Elements(batches, reflect.TypeFor[*Batch]())
	row := rowType(t, reflect.TypeFor[T]())
	return beam.ParDo(s.Scope(string(t)), &toRowsFn{Type: row}, batches, beam.TypeDefinition{Var: beam.TType, T: row.T})
}

func rowType(t check.Transform, row reflect.Type) beam.EncodedType {
	_, err := mappingOf(row)
	t.Valid(err)
	t.Registered(row, "beam.RegisterType(reflect.TypeFor["+row.Name()+"]())")
	return beam.EncodedType{T: row}
}

type fromRowsFn struct {
	Type     beam.EncodedType
	Limits   Limits
	Detached windowing.Detached

	mapping mapping
	row     reflect.Value // addressable, which spares each time.Time an allocation
	width   int
	drafts  map[beam.EventTime]*draft
}

type draft struct {
	*Batch
	rows, bytes int
}

func (fn *fromRowsFn) Setup() (err error) {
	fn.mapping, err = mappingOf(fn.Type.T)
	fn.row, fn.width = reflect.New(fn.Type.T).Elem(), 0
	for _, field := range fn.mapping {
		fn.width += (&Column{Field: field.Field}).width()
	}
	return err
}

func (fn *fromRowsFn) StartBundle(func(beam.EventTime, *Batch)) {
	fn.drafts = map[beam.EventTime]*draft{}
}

func (fn *fromRowsFn) ProcessElement(ctx context.Context, at beam.EventTime, row beam.T, emit func(beam.EventTime, *Batch)) {
	fn.row.Set(reflect.ValueOf(row))
	end, size := fn.Detached.End(at), fn.width+fn.mapping.textBytes(fn.row)
	d := fn.drafts[end]
	if d != nil && (d.rows == fn.Limits.MaxRows || d.bytes+size > fn.Limits.MaxBytes) {
		emitBatch(ctx, end, d.Batch, emit)
		d = nil
	}
	if d == nil {
		d = &draft{Batch: NewBatch(fn.mapping.schema())}
		fn.drafts[end] = d
	}
	fn.mapping.appendRow(d.Batch, fn.row)
	d.rows, d.bytes = d.rows+1, d.bytes+size
}

func (fn *fromRowsFn) FinishBundle(ctx context.Context, emit func(beam.EventTime, *Batch)) {
	for end, d := range fn.drafts {
		emitBatch(ctx, end, d.Batch, emit)
	}
	fn.drafts = nil
}

type toRowsFn struct {
	Type    beam.EncodedType
	mapping mapping
}

func (fn *toRowsFn) Setup() (err error) {
	fn.mapping, err = mappingOf(fn.Type.T)
	return err
}

func (fn *toRowsFn) ProcessElement(b *Batch, emit func(beam.T)) error {
	b, err := b.Select(fn.mapping.schema())
	row := reflect.New(fn.Type.T).Elem()
	for i := 0; err == nil && i < b.Len(); i++ {
		if err = fn.mapping.readRow(b, i, row); err == nil {
			emit(row.Interface())
		}
	}
	if err != nil {
		return fault.Mark(fmt.Errorf("columnar.ToRows[%v]: %w", fn.Type.T, err))
	}
	return nil
}
