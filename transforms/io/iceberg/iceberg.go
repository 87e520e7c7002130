// Package iceberg appends a collection to an Apache Iceberg table, as one snapshot.
//
// The program imports the catalog that it needs from iceberg-go, such as github.com/apache/iceberg-go/catalog/rest, and for
// a cloud store that module's package for it.
package iceberg

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

func init() {
	wire.Register[Snapshot]()
	wire.Register[written]()
	for _, fn := range []any{&prepareFn{}, countRows, &writeFn{}, &commitFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// Params say where to append.
type Params struct {
	// Catalog and Properties are as for iceberg-go's catalog.Load. They become part of the job's graph, so leave secrets to
	// the workers' own configuration.
	Catalog    string
	Properties map[string]string
	Table      []string        // the namespace, and then the name
	Schema     columnar.Schema // the columns to write; batches may have others too

	// PartitionBy names the columns by whose values to partition the table, if it has to be created.
	PartitionBy []string
	// ID marks the snapshot. If the table has one with that mark, nothing is appended. It is random if empty; set it to make
	// a whole job safe to repeat, for as long as the table keeps the snapshot.
	ID string
}

// A Snapshot is the outcome of an append.
type Snapshot struct {
	ID       int64 // 0 if there were no rows
	Rows     int64
	Metadata string // the location of the table's metadata file
}

// Append writes a bounded PCollection<*columnar.Batch> in the global window, and returns a PCollection of one *Snapshot.
// It creates the table if there is none. For rows of your own, call columnar.FromRows first.
func Append(s beam.Scope, batches beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("iceberg.Append")
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	t.Global(batches)
	if len(p.Table) < 2 || len(p.Schema) == 0 {
		t.Failf("set Schema, and Table to a namespace and a name")
	}
	_, _, err := p.layout()
	t.Valid(err)
	s, p.ID = s.Scope(string(t)), cmp.Or(p.ID, rand.Text())
	pending := beam.ParDo(s, &prepareFn{p}, beam.Impulse(s))
	// The rows are counted in another stage than that which writes them, since Prism can go on after a bundle has failed.
	counts := beam.ParDo(s, countRows, batches)
	files := beam.ParDo(s, &writeFn{Params: p}, redistribute.Arbitrarily(s, batches), beam.SideInput{Input: pending})
	return beam.ParDo(s, &commitFn{p}, beam.Impulse(s), beam.SideInput{Input: counts}, beam.SideInput{Input: files})
}

func countRows(b *columnar.Batch) int64 { return int64(b.Len()) }

// layout returns what a new table is to have.
func (p Params) layout() (*iceberg.Schema, *iceberg.PartitionSpec, error) {
	schema, err := table.ArrowSchemaToIcebergWithFreshIDs(columnar.NewBatch(p.Schema).ToArrow().Schema(), false)
	if err != nil {
		return nil, nil, err
	}
	var fields []iceberg.PartitionOption
	for _, name := range p.PartitionBy {
		fields = append(fields, iceberg.AddPartitionFieldByName(name, name, iceberg.IdentityTransform{}, schema, nil))
	}
	spec, err := iceberg.NewPartitionSpecOpts(fields...)
	return schema, &spec, err
}

// withTable loads the table, which it first creates if it is to.
func (p Params) withTable(ctx context.Context, create bool, use func(*table.Table) error) error {
	tables, err := catalog.Load(ctx, p.Catalog, p.Properties)
	if err != nil {
		return fault.Report(ctx, fmt.Errorf("opening the Iceberg catalog, whose package the program must import: %w", err))
	}
	if closer, ok := tables.(io.Closer); ok {
		defer closer.Close()
	}
	t, err := tables.LoadTable(ctx, p.Table)
	if create && (errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalog.ErrNoSuchNamespace)) {
		schema, spec, _ := p.layout()                                  // checked when the graph was built
		_ = tables.CreateNamespace(ctx, p.Table[:len(p.Table)-1], nil) // it may be there, and otherwise the next step says so
		if t, err = tables.CreateTable(ctx, p.Table, schema, catalog.WithPartitionSpec(spec)); errors.Is(err, catalog.ErrTableAlreadyExists) {
			t, err = tables.LoadTable(ctx, p.Table)
		}
	}
	if err == nil {
		err = use(t)
	}
	if err != nil {
		return fault.Report(ctx, fmt.Errorf("%s: %w", strings.Join(p.Table, "."), err))
	}
	return nil
}

const idProperty = "trackbeam.append-id"

// snapshotIn returns the snapshot of this append, or nil.
func (p Params) snapshotIn(t *table.Table) *Snapshot {
	snapshots := t.Metadata().Snapshots()
	i := slices.IndexFunc(snapshots, func(s table.Snapshot) bool { return s.Summary != nil && s.Summary.Properties[idProperty] == p.ID })
	if i < 0 {
		return nil
	}
	return &Snapshot{snapshots[i].SnapshotID, int64(snapshots[i].Summary.Properties.GetInt("added-records", 0)), t.MetadataLocation()}
}

type prepareFn struct{ Params Params }

// ProcessElement returns whether the append is still to be made.
func (fn *prepareFn) ProcessElement(ctx context.Context, _ []byte) (pending bool, err error) {
	err = fn.Params.withTable(ctx, true, func(t *table.Table) error {
		pending = fn.Params.snapshotIn(t) == nil
		return nil
	})
	return pending, err
}
