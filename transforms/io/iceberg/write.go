package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/codec"
	"github.com/apache/iceberg-go/table"
	"github.com/cenkalti/backoff/v5"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// written is a data file that no snapshot has yet.
type written struct {
	File                  []byte
	Schema, Spec, Version int // under which it is encoded
}

// mostHeld bounds the bytes that a bundle holds before it writes them. Within that, the table's own target size holds.
const mostHeld = 256 << 20

type writeFn struct {
	Params Params
	held   []*columnar.Batch
	bytes  int
}

func (fn *writeFn) StartBundle(bool, func(*written)) { fn.held, fn.bytes = nil, 0 }

func (fn *writeFn) ProcessElement(ctx context.Context, b *columnar.Batch, pending bool, emit func(*written)) error {
	b, err := b.Select(fn.Params.Schema)
	if err != nil || !pending || b.Len() == 0 {
		return fault.Mark(err)
	}
	if fn.held, fn.bytes = append(fn.held, b), fn.bytes+b.Size(); fn.bytes < mostHeld {
		return nil
	}
	return fn.FinishBundle(ctx, pending, emit)
}

func (fn *writeFn) FinishBundle(ctx context.Context, _ bool, emit func(*written)) error {
	held := fn.held
	if fn.held, fn.bytes = nil, 0; len(held) == 0 {
		return nil
	}
	records := func(yield func(arrow.RecordBatch, error) bool) {
		for _, b := range held {
			if !yield(b.Slice(0, b.Len()).ToArrow(), nil) { // without dictionaries, as the schema has it
				return
			}
		}
	}
	return fn.Params.withTable(ctx, false, func(t *table.Table) error {
		spec := t.Spec()
		for file, err := range table.WriteRecords(ctx, t, columnar.NewBatch(fn.Params.Schema).ToArrow().Schema(), records) {
			w := &written{Schema: t.Schema().ID, Spec: spec.ID(), Version: t.Metadata().Version()}
			if err == nil {
				w.File, err = codec.EncodeDataFile(file, spec, t.Schema(), w.Version)
			}
			if err != nil {
				return err
			}
			emit(w)
		}
		return nil
	})
}

type commitFn struct{ Params Params }

func (fn *commitFn) ProcessElement(ctx context.Context, _ []byte, counts func(*int64) bool, files func(**written) bool) (done *Snapshot, err error) {
	var rows int64
	for n := range wire.Values(counts) {
		rows += n
	}
	all := slices.Collect(wire.Values(files))
	err = fn.Params.withTable(ctx, false, func(t *table.Table) (err error) {
		// Each attempt looks for its own mark, and fails if the table has moved since. So one whose answer was lost counts once.
		const attempts = 10
		pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 1.7, MaxInterval: 10 * time.Second}
		done, err = backoff.Retry(ctx, func() (*Snapshot, error) { return fn.commit(ctx, t, all, rows) }, backoff.WithBackOff(pauses), backoff.WithMaxTries(attempts))
		return err
	})
	return done, err
}

func (fn *commitFn) commit(ctx context.Context, t *table.Table, all []*written, rows int64) (*Snapshot, error) {
	if err := t.Refresh(ctx); err != nil {
		return nil, err
	}
	if done := fn.Params.snapshotIn(t); done != nil {
		return done, nil
	}
	var files []iceberg.DataFile
	for _, w := range all {
		spec, schema := t.Metadata().PartitionSpecByID(w.Spec), t.Schemas()[w.Schema]
		if spec == nil || schema == nil {
			return nil, backoff.Permanent(errors.New("the table was replaced while the job ran"))
		}
		file, err := codec.DecodeDataFile(w.File, *spec, schema, w.Version)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		files, rows = append(files, file), rows-file.Count()
	}
	if rows != 0 {
		return nil, backoff.Permanent(fmt.Errorf("part of the job failed or was lost: %d rows are in no file", rows))
	} else if len(files) == 0 {
		return &Snapshot{Metadata: t.MetadataLocation()}, nil
	}
	change := t.NewTransaction()
	err := change.AssertRefSnapshotID(table.MainBranch)
	if err == nil {
		err = change.AddDataFiles(ctx, files, iceberg.Properties{idProperty: fn.Params.ID}, table.WithoutDuplicateCheck())
	}
	if err == nil {
		t, err = change.Commit(ctx)
	}
	if err != nil {
		return nil, err
	}
	return fn.Params.snapshotIn(t), nil
}
