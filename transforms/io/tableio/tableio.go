// Package tableio reads CSV and Parquet tables into columnar batches, and writes batches as a folder of part files.
package tableio

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

func init() {
	wire.Register[Table]()
	beam.RegisterDoFn(&writeFn{})
	beam.RegisterDoFn(&nameFn{})
	beam.RegisterDoFn(&partitionFn{})
	beam.RegisterDoFn(&fillFn{})
}

// A Format is a file format, and the extension of its files.
type Format string

// The formats.
const (
	Parquet Format = "parquet" // with Snappy
	CSV     Format = "csv"
	JSONL   Format = "jsonl"
)

var encoders = map[Format]func(io.Writer, Params, []*columnar.Batch) error{Parquet: writeParquet, CSV: writeCSV, JSONL: writeJSONL}

// Validate reports an unknown format.
func (f Format) Validate() error {
	if encoders[f] == nil {
		return fmt.Errorf("unknown format %q: use parquet, csv or jsonl", string(f))
	}
	return nil
}

// Params say what to write, and where.
type Params struct {
	Dir      string          // a folder, local or in a store, that every worker can reach, and that holds no parts yet
	Format   Format          // Parquet if empty
	Schema   columnar.Schema // the columns to write; batches may have others too
	Geometry Geometry        // in Parquet, a shape for each row

	// PartitionBy names columns whose values become folders, such as city=Paris, and are left out of the files.
	PartitionBy []string
	// TargetBytes is about how large a file is to be: 128 MiB if it is 0 and there are partitions. With either, the rows
	// are shuffled, and a worker holds those of a whole file.
	TargetBytes int
}

// A Table is what Write wrote.
type Table struct {
	Dir   string
	Parts []string // paths within Dir, with slashes
	Rows  int64
}

// Write writes a bounded PCollection<*columnar.Batch> in the global window as Dir/part-00000.parquet and so on, with the
// rows in no particular order. The parts get their names only when all are complete, and a table with no rows has one
// part with its columns. Write returns a PCollection of one *Table.
func Write(s beam.Scope, batches beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("tableio.Write")
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	t.Global(batches)
	if p.Format == "" {
		p.Format = Parquet
	}
	t.Valid(p.validate())
	s = s.Scope(string(t))
	var drafts beam.PCollection
	if len(p.PartitionBy) > 0 || p.TargetBytes > 0 {
		p.TargetBytes = cmp.Or(p.TargetBytes, 128<<20)
		drafts = beam.ParDo(s, &fillFn{p}, beam.GroupByKey(s, beam.ParDo(s, &partitionFn{Params: p}, batches)))
	} else {
		drafts = beam.ParDo(s, &writeFn{Params: p}, batches)
	}
	return beam.ParDo(s, &nameFn{p}, beam.Impulse(s), beam.SideInput{Input: drafts})
}

// WriteRows is Write for a PCollection<T>, with the columns that columnar.SchemaOf gives unless Params has others.
func WriteRows[T any](s beam.Scope, rows beam.PCollection, p Params) beam.PCollection {
	check.Transform("tableio.WriteRows").Elements(rows, reflect.TypeFor[T]())
	if p.Schema == nil {
		p.Schema = columnar.SchemaOf[T]()
	}
	return Write(s, columnar.FromRows(s, rows, columnar.Limits{}), p)
}

func (p Params) validate() error {
	if p.Dir == "" || len(p.Schema) == 0 {
		return errors.New("set both Dir and Schema")
	}
	names, err := store.Names(context.Background(), p.Dir, "")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "part-") || len(p.PartitionBy) > 0 && strings.Contains(name, "=")
	}) {
		return fmt.Errorf("%s already holds a table; remove it or choose another Dir", p.Dir)
	}
	return cmp.Or(p.Format.Validate(), p.Geometry.validate(p.inFiles().Schema), p.validatePartitions())
}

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
