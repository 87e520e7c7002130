// Package fixio reads GPS fixes from CSV, JSON Lines, GPX and Parquet files into blocks.
//
// Inspect lists the files and chooses their columns before the pipeline starts, so that a mistake costs no time.
// Read then takes them in byte ranges and row groups, and rejects the rows that cannot be a fix.
package fixio

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/spill"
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
	for _, fn := range []any{&readFn{}, &readSoundFn{}, &addCensusFn{}, &judgeFn{}, &spellFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// Outputs are what Read makes of a Source.
type Outputs struct {
	Blocks   beam.PCollection // *geo.Block
	Rejected beam.PCollection // *columnar.Batch of geo.RejectedSchema
	Census   beam.PCollection // one *Census
}

// Read reads the files that Inspect found. It fails the pipeline if one looks misread, as Params.MaxBad says.
func Read(s beam.Scope, source *Source) Outputs {
	const t = check.Transform("fixio.Read")
	if source == nil || len(source.Files) == 0 {
		t.Failf("the source has no files; get one from fixio.Inspect")
	}
	s = s.Scope(string(t))
	work, expected := source.assignments(), &Census{Skipped: source.Skipped}
	for _, a := range work {
		expected.Unread += int64(len(a.Chunks))
	}
	total := func(s beam.Scope, censuses beam.PCollection) beam.PCollection {
		return combine.Globally(s, &addCensusFn{}, beam.Flatten(s, beam.Create(s, expected), censuses), combine.Auto())
	}
	assignments, read := redistribute.Arbitrarily(s, beam.CreateList(s, work)), &readFn{Params: source.params}
	read.Params.Inputs = nil
	var censuses, blocks, rejected beam.PCollection
	if source.params.SkipBadFiles { // damage can show after a file's first rows have gone on
		trial := s.Scope("FindBadFiles")
		faults, _, _ := beam.ParDo3(trial, &readFn{Params: read.Params, Trial: true}, assignments)
		faults = total(trial, faults)
		// A source of its own keeps Prism from fusing the two readings, of which the second waits for the first.
		again := redistribute.Arbitrarily(s, beam.CreateList(s, work))
		censuses, blocks, rejected = beam.ParDo3(s, &readSoundFn{Read: read}, again, beam.SideInput{Input: faults})
		censuses = beam.Flatten(s, censuses, faults)
	} else {
		censuses, blocks, rejected = beam.ParDo3(s, read, assignments)
	}
	if slices.ContainsFunc(source.Files, func(f File) bool { return f.IsStream() && f.Size > source.chunkBytes() }) {
		// One worker reads such a file, and would also be left with all that is fused to the reading.
		blocks, rejected = redistribute.Arbitrarily(s.Scope("Blocks"), blocks), redistribute.Arbitrarily(s.Scope("Rejected"), rejected)
	}
	judge := &judgeFn{MaxBad: cmp.Or(source.params.MaxBad, files.DefaultMaxBad)}
	return Outputs{blocks, rejected, beam.ParDo(s, judge, total(s, censuses))}
}

type readFn struct {
	files.Splitter[File]
	Params Params
	Trial  bool // only find the files that cannot be read
	places *places
}

func (fn *readFn) Setup() (err error) {
	fn.places, err = fn.Params.places()
	return fault.Mark(err)
}

func (fn *readFn) ProcessElement(ctx context.Context, tracker *sdf.LockRTracker, a *assignment,
	census func(*Census), blocks func(*geo.Block), rejected func(*columnar.Batch),
) error {
	if fn.Trial {
		ctx = progress.With(spill.With(ctx, nil), func(progress.Stage, int64) {})
	}
	return fn.process(ctx, tracker, a, nil, census, blocks, rejected)
}

func (fn *readFn) process(ctx context.Context, tracker *sdf.LockRTracker, a *assignment, skipped map[string]string,
	census func(*Census), blocks func(*geo.Block), rejected func(*columnar.Batch),
) error {
	return fault.Report(ctx, files.Stream(tracker, a.Chunks, func(chunk files.Chunk, yield func(harvest)) error {
		return fn.readChunk(ctx, a, chunk, skipped, yield)
	}, func(h harvest) {
		if fn.Trial {
			census(&Census{Skipped: h.census.Skipped, Unread: h.census.Unread})
			return
		}
		h.census.report(ctx)
		if census(h.census); h.block.Len() > 0 {
			blocks(h.block)
		}
		if h.rejected != nil {
			rejected(h.rejected)
		}
	}))
}

// readSoundFn reads the files that have passed the trial.
type readSoundFn struct {
	files.Splitter[File]
	Read *readFn
}

func (fn *readSoundFn) Setup() error { return fn.Read.Setup() }

func (fn *readSoundFn) ProcessElement(ctx context.Context, tracker *sdf.LockRTracker, a *assignment, trial *Census,
	census func(*Census), blocks func(*geo.Block), rejected func(*columnar.Batch),
) error {
	return fn.Read.process(ctx, tracker, a, trial.Skipped, census, blocks, rejected)
}
