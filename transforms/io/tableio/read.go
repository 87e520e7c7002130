package tableio

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

type (
	assignment = files.Assignment[input]
	addCountFn = tally.Fn[Count, *Count]
)

func init() {
	wire.Register[assignment]()
	wire.Register[Count]()
	beam.RegisterDoFn(&readFn{})
	beam.RegisterDoFn(&addCountFn{})
}

// A Count says how much was read.
type Count struct {
	Rows int64
	// Suspect counts the CSV records with a quoted cell that spans lines which look like rows.
	Suspect int64
	// Unread is 0 unless the runner has lost part of the work.
	Unread int64
}

// Add adds another count.
func (c *Count) Add(o *Count) {
	*c = Count{c.Rows + o.Rows, c.Suspect + o.Suspect, c.Unread + o.Unread}
}

// Read reads the files that Inspect found, as a PCollection<*columnar.Batch> of its Schema and one of a *Count.
// A cell that should be a number and is neither that nor missing fails the pipeline.
func Read(s beam.Scope, source *Source) (batches, count beam.PCollection) {
	const t = check.Transform("tableio.Read")
	if source == nil || len(source.files) == 0 {
		t.Failf("the source has no files; get one from tableio.Inspect")
	}
	s = s.Scope(string(t))
	work, expected := source.assignments(), new(Count)
	for _, a := range work {
		expected.Unread += int64(len(a.Chunks))
	}
	batches, count = beam.ParDo2(s, &readFn{Schema: source.Schema}, redistribute.Arbitrarily(s, beam.CreateList(s, work)))
	return batches, combine.Globally(s, &addCountFn{}, beam.Flatten(s, beam.Create(s, expected), count), combine.Auto())
}

func (s *Source) assignments() []*assignment {
	size := files.ChunkBytes(s.Size())
	return files.Assign(s.files, size, func(in *input) []files.Span {
		if in.IsText() { // whole, since a row's number depends on all before it
			return in.Spans(in.Size)
		}
		return in.Spans(size)
	})
}

// Head reads on the caller's machine, in order and in small batches, until more returns false.
func (s *Source) Head(ctx context.Context, more func(*columnar.Batch) bool) error {
	enough := errors.New("enough")
	r := &reader{schema: s.Schema, batchRows: 1024, yield: func(b *columnar.Batch) error {
		if more(b) {
			return nil
		}
		return enough
	}}
	for _, a := range s.assignments() {
		for _, chunk := range a.Chunks {
			if err := r.read(ctx, a, chunk); errors.Is(err, enough) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

type readFn struct {
	files.Splitter[input]
	Schema columnar.Schema
}

func (fn *readFn) ProcessElement(ctx context.Context, tracker *sdf.LockRTracker, a *assignment, emit func(*columnar.Batch), count func(*Count)) error {
	const mostRows, mostValues = 1 << 16, 1 << 20
	type result struct {
		batch *columnar.Batch
		count *Count
	}
	return fault.Report(ctx, files.Stream(tracker, a.Chunks, func(chunk files.Chunk, yield func(result)) error {
		r := &reader{schema: fn.Schema, batchRows: min(max(mostValues/len(fn.Schema), 1), mostRows), yield: func(b *columnar.Batch) error {
			yield(result{batch: b})
			return ctx.Err()
		}}
		if err := r.read(ctx, a, chunk); err != nil {
			return err
		}
		r.count.Unread = -1
		yield(result{count: &r.count})
		return nil
	}, func(r result) {
		if r.batch != nil {
			emit(r.batch)
		} else {
			count(r.count)
		}
	}))
}

// A reader makes batches of one chunk.
type reader struct {
	schema    columnar.Schema
	batchRows int
	yield     func(*columnar.Batch) error
	count     Count
	zeros     []uint32 // the codes of every batch's one file
}

func (r *reader) read(ctx context.Context, a *assignment, chunk files.Chunk) error {
	for _, sp := range chunk {
		in := &a.Files[sp.File]
		err := in.Read(ctx, func(f store.Reader) error {
			if in.IsText() {
				return r.readText(ctx, in, f, sp)
			}
			return r.readParquet(ctx, in, f, sp)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", in.Path, err)
		}
	}
	return nil
}

// newBatch returns an empty batch whose Float64 columns have room for n rows, in one allocation.
func (r *reader) newBatch(n int) *columnar.Batch {
	b, floats := columnar.NewBatch(r.schema), 0
	for _, field := range r.schema {
		if field.Kind == columnar.Float64 {
			floats++
		}
	}
	room := scratch.Make[float64](floats * n)
	for i := range b.Columns {
		if c := &b.Columns[i]; c.Kind == columnar.Float64 {
			c.Floats, room = room[:0:n], room[n:]
		}
	}
	return b
}

// finish says where a batch's rows came from, and yields it.
func (r *reader) finish(b *columnar.Batch, in *input, first int64) error {
	n := b.Len()
	file, row := &b.Columns[len(b.Columns)-2], &b.Columns[len(b.Columns)-1]
	if len(r.zeros) < n {
		r.zeros = make([]uint32, n)
	}
	file.Dictionary, file.Text, file.Codes = true, columnar.TextOf(strings.ToValidUTF8(in.Path, "\ufffd")), r.zeros[:n:n]
	row.Ints = scratch.Make[int64](n)
	for i := range row.Ints {
		row.Ints[i] = first + int64(i)
	}
	r.count.Rows += int64(n)
	return r.yield(b)
}
