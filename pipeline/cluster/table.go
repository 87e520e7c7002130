package cluster

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/tally"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

const tableName = "clusters"

type addCountsFn = tally.Fn[counts, *counts]

func init() {
	wire.Register[counts]()
	for _, fn := range []any{setAside, &tabulateFn{}, &addCountsFn{}} {
		beam.RegisterDoFn(fn)
	}
}

// aside returns the name under which an input column outlasts K-Means, which adds two of its own.
func aside(name string) string {
	if name == kmeans.ClusterColumn || name == kmeans.DistanceColumn {
		return "\x00" + name
	}
	return name
}

func setAside(b *columnar.Batch) *columnar.Batch {
	for _, column := range b.Columns {
		if aside(column.Name) != column.Name {
			column.Name = aside(column.Name)
			b = b.With(column)
		}
	}
	return b
}

// tabulateFn makes the output table of assigned batches, and counts its rows.
type tabulateFn struct {
	Schema   columnar.Schema
	From     []string // by column: its name in an assigned batch
	Features []string
}

func tabulate(s beam.Scope, assigned beam.PCollection, source *tableio.Source, keep []string) (table, total beam.PCollection, _ columnar.Schema) {
	fn := &tabulateFn{
		Schema: columnar.Schema{
			{Name: "file", Kind: columnar.String}, {Name: "row", Kind: columnar.Int64},
			{Name: kmeans.ClusterColumn, Kind: columnar.Int64, Nullable: true}, {Name: kmeans.DistanceColumn, Kind: columnar.Float64, Nullable: true},
		},
		From: []string{tableio.FileColumn, tableio.RowColumn, kmeans.ClusterColumn, kmeans.DistanceColumn}, Features: source.Numbers,
	}
	for i, name := range source.Others {
		field := source.Schema[slices.IndexFunc(source.Schema, func(f columnar.Field) bool { return f.Name == name })]
		field.Name = keep[i]
		for slices.ContainsFunc(fn.Schema, func(f columnar.Field) bool { return strings.EqualFold(f.Name, field.Name) }) {
			field.Name = "input_" + field.Name
		}
		if !slices.Contains(fn.From, aside(name)) {
			fn.Schema, fn.From = append(fn.Schema, field), append(fn.From, aside(name))
		}
	}
	s = s.Scope("Tabulate")
	table, parts := beam.ParDo2(s, fn, assigned)
	return table, combine.Globally(s, &addCountsFn{}, parts, combine.Auto()), fn.Schema
}

func (fn *tabulateFn) ProcessElement(b *columnar.Batch, emit func(*columnar.Batch), count func(*counts)) {
	table := &columnar.Batch{Columns: make([]columnar.Column, len(fn.Schema))}
	for i, name := range fn.From {
		table.Columns[i] = *b.Column(name)
		table.Columns[i].Field = fn.Schema[i]
	}
	c, clusters := &counts{MissingIn: make([]int64, len(fn.Features))}, b.Column(kmeans.ClusterColumn)
	var missing []int
	for row, cluster := range clusters.Ints {
		if clusters.IsNull(row) {
			missing = append(missing, row)
			continue
		}
		if int(cluster) >= len(c.Sizes) {
			c.Sizes = tally.AddEach(make([]int64, cluster+1), c.Sizes)
		}
		c.Sizes[cluster]++
	}
	for d := 0; d < len(fn.Features) && len(missing) > 0; d++ {
		column := b.Column(aside(fn.Features[d]))
		for _, row := range missing {
			if math.IsNaN(valueOf(column, row)) {
				c.MissingIn[d]++
			}
		}
	}
	c.Missing = int64(len(missing))
	emit(table)
	count(c)
}

type counts struct {
	Sizes     []int64 // by cluster, up to the last that has rows
	Missing   int64
	MissingIn []int64 // by feature
}

func (c *counts) Add(o *counts) {
	*c = counts{tally.AddEach(c.Sizes, o.Sizes), c.Missing + o.Missing, tally.AddEach(c.MissingIn, o.MissingIn)}
}
