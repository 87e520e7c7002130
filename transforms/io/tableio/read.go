package tableio

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

type (
	assignment    = files.Assignment[input]
	addFindingsFn = tally.Fn[findings, *findings]
)

func init() {
	wire.Register[assignment]()
	wire.Register[Count]()
	wire.Register[findings]()
	beam.RegisterType(reflect.TypeFor[BadRow]())
	beam.RegisterDoFn(&readFn{})
	beam.RegisterDoFn(&addFindingsFn{})
	beam.RegisterDoFn(&judgeFn{})
}

// Read reads the files that Inspect found, as a PCollection<*columnar.Batch> of its Schema and one of a *Count.
// A bad row fails the pipeline.
func Read(s beam.Scope, source *Source) (batches, count beam.PCollection) {
	batches, _, count = read("tableio.Read", s, source, false)
	return batches, count
}

// ReadOrReject is Read that leaves bad rows out, and lists them in a PCollection<BadRow>. The pipeline still fails if a
// file has so many that it looks misread, as SourceParams.MaxBad says.
func ReadOrReject(s beam.Scope, source *Source) (batches, rejected, count beam.PCollection) {
	return read("tableio.ReadOrReject", s, source, true)
}

// ReadRows is Inspect and ReadOrReject for a PCollection<T>, with the Schema that columnar.SchemaOf gives. T must be
// registered with Beam. A missing value is nil in a pointer, empty in a string and NaN in a float, and in any other field
// makes the row bad.
func ReadRows[T any](ctx context.Context, s beam.Scope, p SourceParams) (rows, rejected beam.PCollection, err error) {
	if p.Schema != nil {
		return rows, rejected, errors.New("tableio.ReadRows takes its Schema from the type of its rows; leave that out")
	}
	p.Schema = columnar.SchemaOf[T]()
	source, err := Inspect(ctx, p)
	if err != nil {
		return rows, rejected, err
	}
	batches, rejected, _ := read("tableio.ReadRows", s, source, true)
	return columnar.ToRows[T](s, batches), rejected, nil
}

func read(t check.Transform, s beam.Scope, source *Source, rejecting bool) (batches, rejected, count beam.PCollection) {
	if source == nil || len(source.files) == 0 {
		t.Failf("the source has no files; get one from tableio.Inspect")
	}
	s = s.Scope(string(t))
	work, expected := source.assignments(), new(findings)
	for _, a := range work {
		expected.Unread += int64(len(a.Chunks))
	}
	fn := source.readFn()
	fn.Rejecting = rejecting
	batches, rejected, found := beam.ParDo3(s, fn, redistribute.Arbitrarily(s, beam.CreateList(s, work)))
	found = combine.Globally(s, &addFindingsFn{}, beam.Flatten(s, beam.Create(s, expected), found), combine.Auto())
	judge := &judgeFn{MaxBad: cmp.Or(source.params.MaxBad, files.DefaultMaxBad), Rejecting: rejecting}
	return batches, rejected, beam.ParDo(s, judge, found)
}

func (s *Source) assignments() []*assignment {
	size := cmp.Or(s.params.ChunkBytes, files.ChunkBytes(s.Size()))
	return files.Assign(s.files, size, func(in *input) []files.Span {
		if in.IsText() && s.numbered() { // whole, since a row's number depends on all before it
			return in.Spans(in.Size)
		}
		return in.Spans(size)
	})
}

var errEnough = errors.New("enough")

// Head reads on the caller's machine, in order and in small batches, until more returns false.
func (s *Source) Head(ctx context.Context, more func(*columnar.Batch) bool) error {
	r, err := s.readFn().newReader(1024, func(b *columnar.Batch) error {
		if more(b) {
			return nil
		}
		return errEnough
	})
	for _, a := range s.assignments() {
		err = cmp.Or(err, ctx.Err())
		if err == nil {
			err = r.read(ctx, a, slices.Concat(a.Chunks...))
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

type readFn struct {
	files.Splitter[input]
	Schema    columnar.Schema
	Numbered  bool
	Timezone  string
	Rejecting bool
}

func (s *Source) readFn() *readFn {
	return &readFn{Schema: s.Schema, Numbered: s.numbered(), Timezone: s.params.Timezone}
}

func (fn *readFn) newReader(batchRows int, yield func(*columnar.Batch) error) (*reader, error) {
	location, err := parse.LoadLocation(fn.Timezone)
	return &reader{schema: fn.Schema, numbered: fn.Numbered, location: location, batchRows: batchRows, yield: yield}, err
}

// A harvest is one of the things that reading a chunk gives.
type harvest struct {
	batch *columnar.Batch
	bad   []BadRow
	found *findings
}

func (fn *readFn) ProcessElement(ctx context.Context, tracker *sdf.LockRTracker, a *assignment,
	emit func(*columnar.Batch), reject func(BadRow), report func(*findings),
) error {
	readChunk := func(chunk files.Chunk, yield func(harvest)) error { return fn.readChunk(ctx, a, chunk, yield) }
	return fault.Report(ctx, files.Stream(tracker, a.Chunks, readChunk, func(h harvest) {
		for _, row := range h.bad {
			reject(row)
		}
		if h.batch != nil {
			emit(h.batch)
		}
		if h.found != nil {
			report(h.found)
		}
	}))
}

func (fn *readFn) readChunk(ctx context.Context, a *assignment, chunk files.Chunk, yield func(harvest)) error {
	const mostRows, mostValues = 1 << 16, 1 << 20
	r, err := fn.newReader(min(max(mostValues/len(fn.Schema), 1), mostRows), func(b *columnar.Batch) error {
		yield(harvest{batch: b})
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if fn.Rejecting {
		r.reject = func(bad []BadRow) { yield(harvest{bad: bad}) }
	}
	if err := r.read(ctx, a, chunk); err != nil {
		return err
	}
	r.count.Unread = -1
	yield(harvest{found: &r.count})
	return nil
}
