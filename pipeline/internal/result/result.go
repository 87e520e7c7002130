// Package result runs a job, and commits its tables, model and summary to an output folder.
package result

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// ErrNoOutput is the error of a run that has nowhere to write.
var ErrNoOutput = errors.New("no output: name a folder with --output")

// Run runs the pipeline that expand builds, and reads the summary that it commits. A failure leaves the folder as it was.
func Run[Summary any](ctx context.Context, runner string, memory int64, output outdir.Dir, expand func(beam.Scope)) (*Summary, error) {
	if output.Path == "" {
		return nil, ErrNoOutput
	}
	p, s := beam.NewPipelineWithRoot()
	expand(s)
	area := newArea(runner, memory)
	watched, firstFault := fault.Watch(spill.With(ctx, area))
	_, err := beam.Run(watched, runner, p)
	area.Close(err == nil)
	if err != nil {
		output.Discard()
		return nil, output.Explain(ctx, cmp.Or(firstFault(), fault.Find(err)))
	}
	return Read[Summary](context.WithoutCancel(ctx), output.Path)
}

// Read reads the summary of the result in a folder.
func Read[Summary any](ctx context.Context, folder string) (*Summary, error) {
	path := store.Join(folder, outdir.Summary)
	data, err := store.ReadFile(ctx, path)
	if err != nil {
		return nil, err
	}
	summary := new(Summary)
	if err := json.Unmarshal(data, summary); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return summary, nil
}

// Whole keeps a partial result from being committed. After a bundle fails, Prism can go on without its output.
func Whole(what string, got, want int64) error {
	if got == want {
		return nil
	}
	return fault.Mark(fmt.Errorf("part of the job failed or was lost: %d %s, and not %d", got, what, want))
}

// Files checks that the named tables were written with so many rows each, and lists the files for the summary.
func Files(tables iter.Seq[*tableio.Table], rows map[string]int64) ([]string, error) {
	files, unwritten := []string{outdir.Model}, maps.Clone(rows)
	for table := range tables {
		name := filepath.Base(table.Dir)
		if err := Whole("rows written to "+name, table.Rows, unwritten[name]); err != nil {
			return nil, err
		}
		delete(unwritten, name)
		for _, part := range table.Parts {
			files = append(files, path.Join(name, part))
		}
	}
	slices.Sort(files)
	return files, Whole("tables left unwritten", int64(len(unwritten)), 0)
}

// Commit makes the staged tables, the model and the summary the folder's result.
func Commit(ctx context.Context, output outdir.Dir, model *kmeans.Model, summary any) error {
	stage := func(name string, value any) error {
		data, err := json.MarshalIndent(value, "", "  ")
		if err != nil {
			return err
		}
		return store.WriteFile(ctx, output.Staged(name), append(data, '\n'))
	}
	err := cmp.Or(stage(outdir.Model, model), stage(outdir.Summary, summary), ctx.Err())
	if err == nil {
		err = output.Commit(ctx)
	}
	return fault.Report(ctx, err)
}

// Notes says where the clusters came from, if they are not the k that were asked for.
func Notes(model *kmeans.Model, saved string, k int) []string {
	switch {
	case saved != "":
		return []string{"The clusters are those of " + saved + "."}
	case len(model.Centroids) < k:
		return []string{fmt.Sprintf("k shrank from %d to %d, the number of distinct rows to cluster.", k, len(model.Centroids))}
	}
	return nil
}

// Usage adds up where the parts of K-Means ran.
func Usage(parts func(*gpu.Usage) bool) (sum gpu.Usage) {
	for part := range wire.Values(parts) {
		sum.Add(part)
	}
	return sum
}
