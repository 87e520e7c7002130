// Package tableio reads CSV, JSON Lines and Parquet tables into structs or columnar batches, and writes either as a folder
// of part files.
package tableio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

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
