package tableio

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// randomBatch has a column for each encoder, and returns their values too, with nil for a null.
func randomBatch(rng *rand.Rand, n int, span int64, nulls float64) (*columnar.Batch, [][]any) {
	kinds := []columnar.Kind{columnar.Int64, columnar.Int64, columnar.Int64, columnar.Float64, columnar.Bool, columnar.String, columnar.String}
	b, values, first := &columnar.Batch{Columns: make([]columnar.Column, len(kinds))}, make([][]any, len(kinds)), rng.Int64()>>rng.IntN(64)-5
	words := columnar.TextOf("", "a", "é", "unused", strings.Repeat("long", 30))
	for i, kind := range kinds {
		c := &b.Columns[i]
		if c.Field = (columnar.Field{Name: fmt.Sprint("c", i), Kind: kind, Nullable: i > 0}); i == 6 && rng.IntN(5) > 0 {
			c.Dictionary, c.Text = true, words
		}
		for row := range n {
			x, code := rng.Int64N(span)-span/2, []int{0, 1, 2, 4}[rng.Int64N(min(span, 4))]
			var value any
			switch {
			case c.Nullable && rng.Float64() < nulls:
				c.AppendNull()
			case kind == columnar.Int64:
				x = []int64{first + int64(row), x, int64(rng.Uint64())}[i]
				c.Ints, value = append(c.Ints, x), x
			case kind == columnar.Float64:
				c.Floats, value = append(c.Floats, float64(x)/3), float64(x)/3
			case kind == columnar.Bool:
				c.Bools, value = append(c.Bools, x%2 == 0), x%2 == 0
			case c.Dictionary:
				c.Codes, value = append(c.Codes, uint32(code)), string(words.At(code))
			default:
				value = strings.Repeat(fmt.Sprint(x), code)
				c.Text.AppendString(value.(string))
			}
			values[i] = append(values[i], value)
		}
	}
	return b, values
}

func bounds[T cmp.Ordered](values []any) [2]any {
	var typed []T
	for _, v := range values {
		typed = append(typed, v.(T))
	}
	return [2]any{slices.Min(typed), slices.Max(typed)}
}

func TestArrowReadsWhatThePagesHold(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 60 {
		span, nulls := int64(1)<<rng.IntN(16), []float64{0, 0, 1e-4, 0.3, 1}[trial%5]
		var batches []*columnar.Batch
		want := make([][]any, 7)
		for range 1 + rng.IntN(3) {
			b, values := randomBatch(rng, []int{1, 1 + rng.IntN(300), 1024 + rng.IntN(3000), pageRows + rng.IntN(3)}[rng.IntN(4)], span, nulls)
			batches = append(batches, b)
			for i := range want {
				want[i] = append(want[i], values[i]...)
			}
		}
		var out bytes.Buffer
		if err := writeParquet(&out, Params{Schema: batches[0].Schema()}, batches); err != nil {
			t.Fatal(err)
		}
		table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(out.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		footer, footerErr := file.NewParquetReader(bytes.NewReader(out.Bytes()))
		if err = cmp.Or(err, footerErr); err != nil {
			t.Fatal(trial, err)
		}
		for i := range want {
			var got []any
			for _, chunk := range table.Column(i).Data().Chunks() {
				for row := range chunk.Len() {
					got = append(got, chunk.GetOneForMarshal(row))
				}
			}
			if !slices.Equal(got, want[i]) {
				t.Fatalf("trial %d: column %d differs", trial, i)
			}
			checkStatistics(t, footer, i, want[i])
		}
	}
}

func checkStatistics(t *testing.T, footer *file.Reader, column int, values []any) {
	t.Helper()
	chunk, err := footer.MetaData().RowGroup(0).ColumnChunk(column)
	if err != nil {
		t.Fatal(err)
	}
	stats, err := chunk.Statistics()
	present := slices.DeleteFunc(slices.Clone(values), func(v any) bool { return v == nil })
	if err != nil || stats.NullCount() != int64(len(values)-len(present)) {
		t.Fatalf("column %d has the wrong number of nulls (%v)", column, err)
	}
	var got, want [2]any
	switch s := stats.(type) {
	case *metadata.Int64Statistics:
		if len(present) > 0 {
			got, want = [2]any{s.Min(), s.Max()}, bounds[int64](present)
		}
	case *metadata.Float64Statistics:
		if len(present) > 0 {
			got, want = [2]any{s.Min(), s.Max()}, bounds[float64](present)
		}
	case *metadata.ByteArrayStatistics:
		if len(present) > 0 && s.HasMinMax() {
			got, want = [2]any{string(s.Min()), string(s.Max())}, bounds[string](present)
		}
	}
	if got != want || len(present) == 0 && stats.HasMinMax() {
		t.Fatalf("column %d is bounded by %v, want %v", column, got, want)
	}
}

func TestNaNHasNoBounds(t *testing.T) {
	c := &columnar.Column{Kind: columnar.Float64, Floats: []float64{1, math.NaN(), 2}}
	if e := encoderFor([]*columnar.Column{c}, 3); e.least != nil {
		t.Errorf("got %x to %x", e.least, e.most)
	}
}
