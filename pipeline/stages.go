package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/pipeline/internal/report"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

func init() { beam.RegisterDoFn(&unlabelFn{}) }

// A Stage is the part of the job that one run does. Run as two, the stages can have different machines.
type Stage string

// The stages.
const (
	BothStages Stage = ""
	// MatrixStage applies rules 1 to 8. Its matrix is in Parquet, and has no clusters.
	MatrixStage Stage = "matrix"
	// LabelStage takes the output folder of MatrixStage as its one input, applies rule 9 and writes the whole result.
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
	digest  report.Digest
	others  []store.Object // the files of the other tables, with paths within the folder
}

// A Handover is what MatrixStage tells LabelStage.
type Handover struct {
	Settings map[string]string `json:"settings"` // by flag
	Sizes    map[string]int64  `json:"sizes"`    // by file

	// For the report:
	Digest      json.RawMessage `json:"digest"`
	SketchOneIn uint64          `json:"sketch_one_in"`
	Timezone    string          `json:"timezone"`
}

// matrixSettings returns the settings that only MatrixStage applies, by flag.
func (c *Config) matrixSettings() map[string]string {
	settings := map[string]string{}
	for flag, value := range map[string]any{
		"--max-speed": c.Tracks.MaxSpeed, "--max-gap": c.Tracks.MaxGap, "--stuck-within": c.Tracks.StuckWithin, "--fixes": c.Fixes,
		"--km-weight": c.KmWeight, "--stuck-weight": c.StuckWeight, "--stationary-within": c.StationaryWithin,
		"--stops": c.Stops, "--trips": c.Trips, "--hotspots": c.HotSpots, "--stop-radius": c.Tracks.StopRadius, "--stop-duration": c.Tracks.StopDuration,
		"--geohash-length": c.Tracks.GeohashLength,
	} {
		settings[flag] = fmt.Sprint(value)
	}
	return settings
}

// versions returns some files of a folder, which are sorted, as they are now and with their paths within it.
func versions(ctx context.Context, folder string, files []string) ([]store.Object, error) {
	objects := make([]store.Object, len(files))
	return objects, store.Each(folder, files, func(file string) error {
		o, err := store.Stat(ctx, store.Join(folder, file))
		i, _ := slices.BinarySearch(files, file)
		objects[i], objects[i].Path = o, file
		return err
	})
}

func openFirstStage(ctx context.Context, c *Config) (*firstStage, error) {
	f := &firstStage{folder: c.Source.Inputs[0]}
	var err error
	if f.summary, err = result.Read[Summary](ctx, f.folder); errors.Is(err, fs.ErrNotExist) || err == nil && f.summary.Handover == nil {
		return nil, fmt.Errorf("%s does not hold a result of --stage matrix", f.folder)
	} else if err != nil {
		return nil, err
	}
	if err := c.adopt(f.summary.Handover.Settings); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(f.summary.Handover.Digest, &f.digest); err != nil {
		return nil, fmt.Errorf("%s: %w", store.Join(f.folder, outdir.Summary), err)
	}
	parts, err := f.checkFiles(ctx, c.Format)
	if err != nil {
		return nil, err
	}
	var columns []string
	for _, field := range f.has(handoverSchema()) {
		columns = append(columns, field.Name)
	}
	f.matrix, err = tableio.Inspect(ctx, tableio.SourceParams{Inputs: parts, Numbers: []string{"total_km", "average_speed", "stuck_count"}, Others: columns})
	return f, err
}

// has returns those of some columns that the first stage's matrix has. One whose summary has no coverage lacks three.
func (f *firstStage) has(columns columnar.Schema) columnar.Schema {
	return slices.DeleteFunc(columns, func(c columnar.Field) bool {
		return f.summary.Coverage == nil && slices.Contains([]string{"drift_km", "gap_km", intervalColumn}, c.Name)
	})
}

// adopt takes on the first stage's settings, and refuses any that c has otherwise.
func (c *Config) adopt(settings map[string]string) error {
	defaults := DefaultConfig()
	for flag, value := range c.matrixSettings() {
		if first := settings[flag]; value != first && value != defaults.matrixSettings()[flag] {
			return fmt.Errorf("%s is applied by --stage matrix, which had it as %s", flag, first)
		}
	}
	c.StationaryWithin, _ = strconv.ParseFloat(settings["--stationary-within"], 64)
	c.Tracks.StopRadius, _ = strconv.ParseFloat(settings["--stop-radius"], 64) // these two are only shown
	c.Tracks.StopDuration, _ = time.ParseDuration(settings["--stop-duration"])
	return nil
}

// checkFiles makes sure that the tables are as they were written. It returns the matrix's parts, and notes the others.
func (f *firstStage) checkFiles(ctx context.Context, format tableio.Format) (parts []string, _ error) {
	var tables []string
	for _, file := range slices.Sorted(slices.Values(f.summary.Files)) {
		if path.Dir(file) != "." {
			tables = append(tables, file)
		}
		switch {
		case !outdir.Owns(file):
			return nil, fmt.Errorf("%s lists %q, which is no part of a result", store.Join(f.folder, outdir.Summary), file)
		case path.Dir(file) == outdir.Matrix:
			parts = append(parts, store.Join(f.folder, file))
		case path.Dir(file) != "." && path.Ext(file) != "."+string(format):
			return nil, fmt.Errorf("%s has its tables as %s; give both stages the same --format", f.folder, path.Ext(file))
		}
	}
	objects, err := versions(ctx, f.folder, tables)
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		if o.Size != f.summary.Handover.Sizes[o.Path] {
			return nil, fmt.Errorf("%s has changed since --stage matrix wrote it", store.Join(f.folder, o.Path))
		} else if path.Dir(o.Path) != outdir.Matrix {
			f.others = append(f.others, o)
		}
	}
	return parts, nil
}

// read returns the matrix as rule 8 leaves it, and the first stage's account of it.
func (f *firstStage) read(s beam.Scope, c *Config) measured {
	s = s.Scope("ReadMatrix")
	matrix, _ := tableio.Read(s, f.matrix) // the summary checks the rows by their fixes
	of := beam.Create(s, &account{Rows: f.summary.Rows, IDs: f.summary.IDs, TotalKm: f.summary.TotalKm, Teleports: f.summary.Teleports,
		Coverage: f.summary.Coverage, Timezone: f.summary.Handover.Timezone, Notes: f.summary.Notes, Skipped: f.summary.Skipped, Tables: f.summary.Tables})
	return measured{scored: result.Within(s, beam.ParDo(s, &unlabelFn{c.StationaryWithin}, matrix)), mostRows: f.summary.MatrixRows, account: of, digest: beam.Create(s, &f.digest)}
}

// copyTables stages the first stage's other tables, and fails if they have changed since it was opened.
func copyTables(ctx context.Context, from string, files []store.Object, to outdir.Dir) error {
	return store.Each(to.Path, files, func(o store.Object) error {
		source := store.Join(from, o.Path)
		if err := store.Copy(ctx, source, to.Staged(o.Path)); err != nil {
			return err
		}
		now, err := store.Stat(ctx, source)
		if err == nil && now.Version != o.Version {
			return fmt.Errorf("%s: %w", source, store.ErrChanged)
		}
		return err
	})
}

// unlabelFn makes the only label of the first stage into the column that it came from.
type unlabelFn struct{ StationaryWithin float64 }

func (fn *unlabelFn) ProcessElement(b *columnar.Batch) *columnar.Batch {
	labels, stationary := b.Column(labelField.Name), make([]bool, b.Len())
	for i := range stationary {
		stationary[i] = !labels.IsNull(i)
	}
	return withStationary(b, stationary, fn.StationaryWithin)
}
