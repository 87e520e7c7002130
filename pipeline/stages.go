package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

func init() { beam.RegisterDoFn(unlabel) }

// A Stage is the part of the job that one run does. Run as two, the stages can have different machines.
type Stage string

// The stages.
const (
	BothStages Stage = ""
	// MatrixStage applies rules 1 to 6. Its matrix is in Parquet, and has no clusters.
	MatrixStage Stage = "matrix"
	// LabelStage takes the output folder of MatrixStage as its one input, applies rule 7 and writes the whole result.
	LabelStage Stage = "labels"
)

func (c *Config) validateStage() error {
	switch {
	case !slices.Contains([]Stage{BothStages, MatrixStage, LabelStage}, c.Stage):
		return fmt.Errorf("unknown stage %q: use matrix or labels", string(c.Stage))
	case c.Stage == LabelStage && len(c.Source.Inputs) > 1:
		return errors.New("--stage labels takes one --input: the --output of --stage matrix")
	case c.Stage == MatrixStage && c.Model != "":
		return errors.New("--stage matrix assigns no clusters: give --model to --stage labels")
	}
	return nil
}

// A firstStage is the result of MatrixStage, as LabelStage finds it.
type firstStage struct {
	folder  string
	summary *Summary
	matrix  *tableio.Source
}

func openFirstStage(ctx context.Context, c *Config) (*firstStage, error) {
	f := &firstStage{folder: c.Source.Inputs[0]}
	var err error
	if f.summary, err = result.Read[Summary](ctx, f.folder); errors.Is(err, fs.ErrNotExist) || err == nil && f.summary.Stage != MatrixStage {
		return nil, fmt.Errorf("%s does not hold a result of --stage matrix", f.folder)
	} else if err != nil {
		return nil, err
	}
	var parts, columns []string
	for _, file := range f.summary.Files {
		switch {
		case !outdir.Owns(file):
			return nil, fmt.Errorf("%s lists %q, which is no part of a result", store.Join(f.folder, outdir.Summary), file)
		case strings.HasPrefix(file, "matrix/"):
			parts = append(parts, store.Join(f.folder, file))
		case path.Dir(file) != "." && path.Ext(file) != "."+string(c.Format):
			return nil, fmt.Errorf("%s has its tables as %s; give both stages the same --format", f.folder, path.Ext(file))
		}
	}
	for _, field := range MatrixSchema() {
		columns = append(columns, field.Name)
	}
	f.matrix, err = tableio.Inspect(ctx, tableio.SourceParams{Inputs: parts, Numbers: features, Others: columns})
	return f, err
}

// read returns the matrix as rule 6 leaves it, and the first stage's account of it.
func (f *firstStage) read(s beam.Scope) (matrix, of beam.PCollection) {
	s = s.Scope("ReadMatrix")
	matrix, _ = tableio.Read(s, f.matrix) // the summary checks the rows by their fixes
	of = beam.Create(s, &account{Rows: f.summary.Rows, IDs: f.summary.IDs, TotalKm: f.summary.TotalKm, Teleports: f.summary.Teleports, Notes: f.summary.Notes})
	return result.Within(s, beam.ParDo(s, unlabel, matrix)), of
}

// otherTables returns the files that LabelStage copies.
func (f *firstStage) otherTables() []string {
	return slices.DeleteFunc(slices.Clone(f.summary.Files), func(file string) bool { return path.Dir(file) == "." || path.Dir(file) == "matrix" })
}

// unlabel makes the only label of the first stage into the column that it came from.
func unlabel(b *columnar.Batch) *columnar.Batch {
	labels, stationary := b.Column(labelField.Name), make([]bool, b.Len())
	for i := range stationary {
		stationary[i] = !labels.IsNull(i)
	}
	return b.With(columnar.Column{Field: stationaryField, Bools: stationary})
}
