// Package fixio reads GPS fixes from CSV and Parquet files into blocks.
//
// Inspect lists the files and chooses their columns before the pipeline starts, so that a mistake costs no time.
// Read then takes them in byte ranges and row groups, and rejects the rows that cannot be a fix.
package fixio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

type addCensusFn = tally.Fn[Census, *Census]

func init() {
	wire.Register[assignment]()
	wire.Register[Census]()
	for _, fn := range []any{&readFn{}, &addCensusFn{}, &spellFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// Params say what to read.
type Params struct {
	Inputs   []string // files, folders and globs: local, or in a store whose package is imported
	Exclude  string   // an output folder, whose results are passed over if those folders or globs hold them
	Columns  Columns  // any that are not to be recognised by name
	Timezone string   // the IANA zone of times without an offset; UTC if empty
	// ChunkBytes is how much of a file one core takes at a time. It never changes a result, and 0 chooses it by the
	// size of the input.
	ChunkBytes int64
}

// Validate reports a parameter that makes no sense. It does not look at the files.
func (p Params) Validate() error {
	if len(p.Inputs) == 0 {
		return errors.New("no input: name a file, a folder or a glob with --input")
	}
	if p.ChunkBytes < 0 {
		return fmt.Errorf("ChunkBytes is %d; it must not be negative", p.ChunkBytes)
	}
	if _, err := time.LoadLocation(p.Timezone); err != nil || p.Timezone == "Local" { // workers have other local zones
		return fmt.Errorf("unknown time zone %q: give --timezone a name such as Europe/Paris", p.Timezone)
	}
	return nil
}

// Fixes are what Read makes of a Source.
type Fixes struct {
	Blocks   beam.PCollection // *geo.Block
	Rejected beam.PCollection // *columnar.Batch of geo.RejectedSchema
	Census   beam.PCollection // one *Census
}

// Read reads the files that Inspect found.
func Read(s beam.Scope, source *Source) Fixes {
	const t = check.Transform("fixio.Read")
	if source == nil || len(source.Files) == 0 {
		t.Failf("the source has no files; get one from fixio.Inspect")
	}
	s = s.Scope(string(t))
	work, expected := source.assignments(), new(Census)
	for _, a := range work {
		expected.Unread += int64(len(a.Chunks))
	}
	assignments := redistribute.Arbitrarily(s, beam.CreateList(s, work))
	censuses, blocks, rejected := beam.ParDo3(s, &readFn{Timezone: source.params.Timezone}, assignments)
	if slices.ContainsFunc(source.Files, func(f File) bool { return f.Compression != "" && f.Size > source.chunkBytes() }) {
		// One worker reads such a file, and would also be left with all that is fused to the reading.
		blocks, rejected = redistribute.Arbitrarily(s.Scope("Blocks"), blocks), redistribute.Arbitrarily(s.Scope("Rejected"), rejected)
	}
	censuses = beam.Flatten(s, beam.Create(s, expected), censuses)
	return Fixes{blocks, rejected, combine.Globally(s, &addCensusFn{}, censuses, combine.Auto())}
}

type readFn struct {
	files.Splitter[File]
	Timezone string
	location *time.Location
}

func (fn *readFn) Setup() (err error) {
	fn.location, err = time.LoadLocation(fn.Timezone)
	return fault.Mark(err)
}

func (fn *readFn) ProcessElement(ctx context.Context, tracker *sdf.LockRTracker, a *assignment,
	census func(*Census), blocks func(*geo.Block), rejected func(*columnar.Batch),
) error {
	return fault.Report(ctx, files.Stream(tracker, a.Chunks, func(chunk files.Chunk, yield func(harvest)) error {
		return readChunk(ctx, a, chunk, fn.location, yield)
	}, func(h harvest) {
		h.census.report(ctx)
		if census(h.census); h.block.Len() > 0 {
			blocks(h.block)
		}
		if h.rejected != nil {
			rejected(h.rejected)
		}
	}))
}
