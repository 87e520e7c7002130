// Package tableio reads CSV and Parquet tables into columnar batches, and writes batches as a folder of part files.
package tableio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

func init() {
	wire.Register[Table]()
	beam.RegisterDoFn(&writeFn{})
	beam.RegisterDoFn(&nameFn{})
}

// A Format is a file format, and the extension of its files.
type Format string

// The formats.
const (
	Parquet Format = "parquet" // with Snappy
	CSV     Format = "csv"
	JSONL   Format = "jsonl"
)

var encoders = map[Format]func(io.Writer, columnar.Schema, []*columnar.Batch) error{Parquet: writeParquet, CSV: writeCSV, JSONL: writeJSONL}

// Validate reports an unknown format.
func (f Format) Validate() error {
	if encoders[f] == nil {
		return fmt.Errorf("unknown format %q: use parquet, csv or jsonl", string(f))
	}
	return nil
}

// Params say what to write, and where.
type Params struct {
	Dir    string          // a folder that every worker can reach, and that holds no parts yet
	Format Format          // Parquet if empty
	Schema columnar.Schema // the columns to write; batches may have others too
}

// A Table is what Write wrote.
type Table struct {
	Dir   string
	Parts []string // file names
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
	drafts := beam.ParDo(s, &writeFn{Params: p}, batches)
	return beam.ParDo(s, &nameFn{p}, beam.Impulse(s), beam.SideInput{Input: drafts})
}

func (p Params) validate() error {
	if p.Dir == "" || len(p.Schema) == 0 {
		return errors.New("set both Dir and Schema")
	}
	entries, err := os.ReadDir(p.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), "part-") }) {
		return fmt.Errorf("%s already holds a table; remove it or choose another Dir", p.Dir)
	}
	return p.Format.Validate()
}

// draftName is hidden from readers of the folder, and differs between attempts at one bundle.
func draftName() string { return ".draft-" + rand.Text() }

func (p Params) writeDraft(name string, batches []*columnar.Batch) (err error) {
	if err := os.MkdirAll(p.Dir, 0o777); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(p.Dir, name))
	if err != nil {
		return err
	}
	if err = errors.Join(encoders[p.Format](f, p.Schema, batches), f.Close()); err != nil {
		_ = os.Remove(f.Name()) // the first error is the one to report
	}
	return err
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

func (fn *writeFn) ProcessElement(b *columnar.Batch, _ func(*Table)) error {
	b, err := b.Select(fn.Params.Schema)
	if err != nil {
		return fault.Mark(err)
	}
	fn.held, fn.rows, fn.bytes = append(fn.held, b), fn.rows+b.Len(), fn.bytes+b.Size()
	if fn.rows >= min(max(int(fn.drafts.Rows)/4/cores.Count(), minPartRows), maxPartRows) || fn.bytes >= maxPartBytes {
		fn.flush()
	}
	return nil
}

func (fn *writeFn) flush() {
	if fn.rows == 0 {
		return
	}
	p, name, batches := fn.Params, draftName(), fn.held
	fn.drafts.Parts, fn.drafts.Rows = append(fn.drafts.Parts, name), fn.drafts.Rows+int64(fn.rows)
	fn.held, fn.rows, fn.bytes = nil, 0, 0
	fn.writers.Go(func() error { return p.writeDraft(name, batches) })
}

func (fn *writeFn) FinishBundle(ctx context.Context, emit func(*Table)) error {
	fn.flush()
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

// nameFn turns the drafts of the bundles that the runner accepted into parts. It can be repeated.
type nameFn struct{ Params Params }

func (fn *nameFn) ProcessElement(_ []byte, bundles func(**Table) bool) (*Table, error) {
	p := fn.Params
	table := &Table{Dir: p.Dir}
	var drafts []string
	for bundle := range wire.Values(bundles) {
		drafts, table.Rows = append(drafts, bundle.Parts...), table.Rows+bundle.Rows
	}
	if slices.Sort(drafts); len(drafts) == 0 {
		drafts = []string{draftName()}
		if err := p.writeDraft(drafts[0], nil); err != nil {
			return nil, fault.Mark(err)
		}
	}
	for i, draft := range drafts {
		table.Parts = append(table.Parts, fmt.Sprintf("part-%05d.%s", i, p.Format))
		part := filepath.Join(p.Dir, table.Parts[i])
		if err := os.Rename(filepath.Join(p.Dir, draft), part); err != nil {
			if _, absent := os.Stat(part); absent != nil || !errors.Is(err, fs.ErrNotExist) {
				return nil, fault.Mark(err)
			}
		}
	}
	return table, nil
}
