package columnar_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
)

type place struct{ X, Y float32 }

type record struct {
	Name  string `columnar:"name"`
	Small int8
	Count *uint32
	Note  *string
	OK    bool
	At    time.Time
	Where place
}

type narrow struct {
	Count *int8
}

func stamp(r record) (beam.EventTime, record) { return mtime.FromTime(r.At), r }

func init() {
	register.Function1x2(stamp)
	beam.RegisterType(reflect.TypeFor[narrow]())
}

func records(n int) []record {
	rng := rand.New(rand.NewPCG(1, 1))
	rows := make([]record, n)
	for i := range rows {
		rows[i] = record{strings.Repeat("é", rng.IntN(30)), int8(i), nil, nil, i%3 == 0, time.UnixMicro(rng.Int64N(100e6)).UTC(), place{rng.Float32(), 1}}
		if rng.IntN(3) > 0 {
			rows[i].Count, rows[i].Note = new(rng.Uint32()), new(fmt.Sprint(i))
		}
	}
	rows[n/2].Name = strings.Repeat("large", 500)
	return rows
}

func TestRowsSurviveAnyLimits(t *testing.T) {
	rows := records(300)
	for _, limits := range []columnar.Limits{{MaxRows: 1}, {MaxRows: 7}, {MaxBytes: 1}, {MaxBytes: 1000, MaxRows: 11}, {}} {
		t.Run(fmt.Sprint(limits), func(t *testing.T) {
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				s := p.Scope
				col := beam.CreateList(s, rows)
				for _, batches := range []beam.PCollection{
					columnar.FromRows(s, col, limits), columnar.Rebatch(s, columnar.FromRows(s, col, columnar.Limits{MaxRows: 13}), limits),
				} {
					beamtest.Equal(p, columnar.ToRows[record](s, batches), rows...)
					beamtest.Check(p, batches, func(got []*columnar.Batch) {
						for _, b := range got {
							if b.Len() == 0 || limits.MaxRows > 0 && b.Len() > limits.MaxRows || limits.MaxBytes > 0 && b.Len() > 1 && b.Size() > limits.MaxBytes {
								p.Errorf("a batch has %d rows and %d bytes", b.Len(), b.Size())
							}
						}
						if want := (len(rows)-1)/cmp.Or(limits.MaxRows, 1<<16) + 1; limits.MaxBytes == 0 && len(got) != want {
							p.Errorf("got %d batches, want %d", len(got), want)
						}
					})
				}
			})
		})
	}
}

func TestWindowsAreKept(t *testing.T) {
	type placed = beamtest.KV[record, beam.Window]
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		s := p.Scope
		col := beam.WindowInto(s, window.NewSlidingWindows(10*time.Second, 20*time.Second), beam.ParDo(s, stamp, beam.CreateList(s, records(100))))
		back := columnar.ToRows[record](s, columnar.Rebatch(s, columnar.FromRows(s, col, columnar.Limits{MaxRows: 3}), columnar.Limits{MaxRows: 8}))
		var sides [2][]placed
		for i, side := range []beam.PCollection{col, back} {
			beamtest.CheckElements(p, side, func(got []beamtest.Element[record]) {
				for _, e := range got {
					sides[i] = append(sides[i], placed{Key: e.Value, Value: e.Window})
				}
				if diff := beamtest.Diff(sides[1], sides[0], 0); i == 1 && (diff != "" || len(got) != 200) {
					p.Error(diff)
				}
			})
		}
	})
}

func TestValueThatDoesNotFitFailsTheJob(t *testing.T) {
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		err := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) {
			columnar.ToRows[narrow](p.Scope, columnar.FromRows(p.Scope, beam.Create(p.Scope, record{Count: new(uint32(300))}), columnar.Limits{}))
		})
		if err == nil || !strings.Contains(err.Error(), `"Count" holds 300`) {
			t.Errorf("got %v", err)
		}
	})
}

func mixed() *columnar.Batch {
	field := func(name string, kind columnar.Kind) columnar.Field {
		return columnar.Field{Name: name, Kind: kind, Nullable: true}
	}
	return &columnar.Batch{Columns: []columnar.Column{
		{Field: field("i", columnar.Int64), Ints: []int64{1, 2, 3}, Nulls: []bool{true}},
		{Field: field("f", columnar.Float64), Floats: []float64{0.5, 1.5, 2.5}},
		{Field: field("s", columnar.String), Text: columnar.TextOf("a", "", "ccc"), Nulls: []bool{false, true}},
		{Field: field("d", columnar.String), Dictionary: true, Text: columnar.TextOf("x", "y"), Codes: []uint32{1, 0, 1}, Nulls: []bool{false, false, true}},
		{Field: field("t", columnar.Timestamp), Ints: []int64{0, 1e6, -1}},
		{Field: field("b", columnar.Bool), Bools: []bool{true, false, true}},
	}}
}

func asJSON(t *testing.T, record arrow.RecordBatch) string {
	t.Helper()
	var buf bytes.Buffer
	if err := array.RecordToJSON(record, &buf); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func fromArrow(t *testing.T, record arrow.RecordBatch) *columnar.Batch {
	t.Helper()
	b, err := columnar.FromArrow(record)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestArrowSharesMemory(t *testing.T) {
	b := mixed()
	back := fromArrow(t, b.ToArrow())
	if !reflect.DeepEqual(back, b) {
		t.Errorf("got %+v", back)
	}
	for i, first := range []func(columnar.Column) any{
		func(c columnar.Column) any { return &c.Ints[0] }, func(c columnar.Column) any { return &c.Floats[0] },
		func(c columnar.Column) any { return &c.Text.Data[0] }, func(c columnar.Column) any { return &c.Codes[0] },
		func(c columnar.Column) any { return &c.Ints[0] },
	} {
		if first(back.Columns[i]) != first(b.Columns[i]) {
			t.Errorf("column %s was copied", b.Columns[i].Name)
		}
	}
	slice := b.ToArrow().NewSlice(1, 3)
	if got, want := asJSON(t, fromArrow(t, slice).ToArrow()), asJSON(t, slice); got != want || !strings.Contains(got, `"s":"ccc"`) {
		t.Errorf("a slice came back as %s, want %s", got, want)
	}
	if empty := columnar.NewBatch(b.Schema()); fromArrow(t, empty.ToArrow()).Len() != 0 {
		t.Error("an empty batch gained rows")
	}
}

func TestOtherArrowTypes(t *testing.T) {
	load := func(kind arrow.DataType, value string) arrow.RecordBatch {
		schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: kind, Nullable: true}}, nil)
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"c":`+value+`},{"c":null}]`))
		if err != nil {
			t.Fatal(err)
		}
		return record
	}
	for kind, value := range map[arrow.DataType]string{
		arrow.PrimitiveTypes.Int8: "-5", arrow.PrimitiveTypes.Uint32: "4000000000", arrow.PrimitiveTypes.Float32: "0.25",
		arrow.BinaryTypes.LargeString: `"é"`, arrow.BinaryTypes.StringView: `"view"`, arrow.BinaryTypes.String: `""`,
		arrow.FixedWidthTypes.Timestamp_s: `"2026-01-02T03:04:05Z"`, arrow.FixedWidthTypes.Timestamp_ns: `"2026-01-02T03:04:05.000006Z"`,
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}: `"word"`,
	} {
		record := load(kind, value)
		if got, want := asJSON(t, fromArrow(t, record).ToArrow()), asJSON(t, record); got != want {
			t.Errorf("%v: got %s, want %s", kind, got, want)
		}
	}
	if _, err := columnar.FromArrow(load(arrow.ListOf(arrow.PrimitiveTypes.Int8), "[1]")); err == nil || !strings.Contains(err.Error(), `column "c"`) {
		t.Errorf("a list gave %v", err)
	}
}

func TestCoderAndDictionariesThroughRebatch(t *testing.T) {
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		other := mixed()
		other.Column("d").Text = columnar.TextOf("y", "z")
		beamtest.Equal(p, beam.Create(p.Scope, mixed()), mixed()) // Create encodes its elements
		beamtest.Check(p, columnar.Rebatch(p.Scope, beam.Create(p.Scope, mixed(), other), columnar.Limits{}), func(got []*columnar.Batch) {
			if got, want := asJSON(t, got[0].ToArrow()), asJSON(t, mixed().ToArrow())+asJSON(t, other.ToArrow()); got != want {
				p.Errorf("got %s, want %s", got, want)
			}
		})
	})
}

type stranger struct{ N int }

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	checktest.Refused(t, map[string]func(beam.Scope){
		"string is not a struct":                      func(s beam.Scope) { columnar.FromRows(s, beam.Create(s, "x"), columnar.Limits{}) },
		"field Tags is a []string":                    func(beam.Scope) { columnar.SchemaOf[struct{ Tags []string }]() },
		"beam.RegisterType(reflect.TypeFor[stranger]": func(s beam.Scope) { columnar.ToRows[stranger](s, beam.Create(s, mixed())) },
		"MaxRows is -1":                               func(s beam.Scope) { columnar.Rebatch(s, beam.Create(s, mixed()), columnar.Limits{MaxRows: -1}) },
	})
}
