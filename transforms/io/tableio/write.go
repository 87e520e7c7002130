package tableio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

const draftPrefix = ".draft-"

// draftName is hidden from readers of the folder, and differs between attempts at one bundle.
func draftName() string { return draftPrefix + rand.Text() }

func (p Params) writeDraft(ctx context.Context, name string, batches []*columnar.Batch) error {
	return store.Create(ctx, store.Join(p.Dir, name), func(w io.Writer) error { return encoders[p.Format](w, p, batches) })
}

// Parts start small, so that a small table still has one for each core, and grow with the table.
const (
	minPartRows  = 1 << 15
	maxPartRows  = 1 << 20
	maxPartBytes = 48 << 20
)

// writeFn writes drafts of parts in the background, and reports them as one Table when they are complete.
type writeFn struct {
	Params Params

	drafts      *Table
	writers     *cores.Group
	held        []*columnar.Batch
	rows, bytes int
}

func (fn *writeFn) StartBundle(func(*Table)) {
	*fn = writeFn{Params: fn.Params, drafts: new(Table), writers: new(cores.Group)}
}

func (fn *writeFn) ProcessElement(ctx context.Context, b *columnar.Batch, _ func(*Table)) error {
	b, err := b.Select(fn.Params.Schema)
	if err != nil {
		return fault.Mark(err)
	}
	fn.held, fn.rows, fn.bytes = append(fn.held, b), fn.rows+b.Len(), fn.bytes+b.Size()
	if fn.rows >= min(max(int(fn.drafts.Rows)/4/cores.Count(), minPartRows), maxPartRows) || fn.bytes >= maxPartBytes {
		fn.flush(ctx)
	}
	return nil
}

func (fn *writeFn) flush(ctx context.Context) {
	if fn.rows == 0 {
		return
	}
	p, name, batches := fn.Params, draftName(), fn.held
	fn.drafts.Parts, fn.drafts.Rows = append(fn.drafts.Parts, name), fn.drafts.Rows+int64(fn.rows)
	fn.held, fn.rows, fn.bytes = nil, 0, 0
	fn.writers.Go(func() error { return p.writeDraft(ctx, name, batches) })
}

func (fn *writeFn) FinishBundle(ctx context.Context, emit func(*Table)) error {
	fn.flush(ctx)
	if err := fn.writers.Wait(); err != nil {
		return fault.Report(ctx, err)
	}
	emit(fn.drafts)
	return nil
}

// Teardown keeps a failed bundle from writing on after its caller has cleaned up.
func (fn *writeFn) Teardown() {
	if fn.writers != nil {
		_ = fn.writers.Wait() // the bundle has failed already, or has reported this
	}
}

// nameFn turns the drafts of the bundles that the runner accepted into parts, and removes the others.
// It can be repeated.
type nameFn struct{ Params Params }

func (fn *nameFn) ProcessElement(ctx context.Context, _ []byte, bundles func(**Table) bool) (*Table, error) {
	p := fn.Params
	table := &Table{Dir: p.Dir}
	var drafts []string
	for bundle := range wire.Values(bundles) {
		drafts, table.Rows = append(drafts, bundle.Parts...), table.Rows+bundle.Rows
	}
	if slices.Sort(drafts); len(drafts) == 0 {
		drafts = []string{draftName()}
		if err := p.writeDraft(ctx, drafts[0], nil); err != nil {
			return nil, fault.Mark(err)
		}
	}
	names := map[string]string{}
	for i, draft := range drafts {
		names[draft] = path.Join(path.Dir(draft), fmt.Sprintf("part-%05d.%s", i, p.Format))
		table.Parts = append(table.Parts, names[draft])
	}
	err := store.Each(p.Dir, drafts, func(draft string) error {
		part := store.Join(p.Dir, names[draft])
		err := store.Move(ctx, store.Join(p.Dir, path.Base(draft)), part)
		if errors.Is(err, fs.ErrNotExist) {
			if moved, statErr := store.Exists(ctx, part); moved || statErr != nil { // by an earlier attempt
				return statErr
			}
			return fmt.Errorf("a part is gone, perhaps because another run finished in the same folder: %w", err)
		}
		return err
	})
	if err != nil {
		return nil, fault.Report(ctx, err)
	}
	abandoned, _ := store.Names(ctx, p.Dir, draftPrefix) // they are hidden, so a failure to remove them does no harm
	_ = store.Each(p.Dir, abandoned, func(draft string) error { return store.Remove(ctx, store.Join(p.Dir, draft)) })
	return table, nil
}
