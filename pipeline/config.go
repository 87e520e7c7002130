package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// Config is everything that the job can be told. Start from DefaultConfig.
type Config struct {
	Source  fixio.Params // whose MaxBad gives way to the one here
	Tracks  geo.Params
	Shuffle []lag.Option
	MaxBad  float64 // the share of rows of one bad kind that marks a misread file; 1 turns the check off

	KmWeight, StuckWeight float64 // final_score = total_km × KmWeight − stuck_count × StuckWeight
	StationaryWithin      float64 // metres; an id that stops and travels no further is stationary

	// Features are the columns of the matrix to cluster on; if nil, a saved model's, or moving_speed alone.
	Features []string
	// Clusters steers K-Means. Its Features, Skip, OrderBy and MostRows are the job's to set.
	Clusters kmeans.Params
	Model    string // a model.json to assign with, instead of fitting

	Output                 string // a folder, local or in a store whose package is imported; if empty, nothing is written
	Format                 tableio.Format
	Fixes                  bool // also list every kept or filled fix
	Stops, Trips, HotSpots bool // also make those tables
	Report                 bool // write report.html
	Overwrite              bool

	Stage Stage
	// Memory is the bytes that Job.Run keeps to on the direct runner, by putting rows on disk. 0 means half of what the
	// machine or container allows.
	Memory int64
}

// DefaultConfig returns the defaults for reading the given files, folders and globs.
func DefaultConfig(inputs ...string) Config {
	clusters := kmeans.DefaultParams()
	clusters.ExactValues = exactValues
	return Config{
		Source: fixio.Params{Inputs: inputs}, Tracks: geo.DefaultParams(), MaxBad: 0.1,
		KmWeight: 100, StuckWeight: 20, StationaryWithin: 100,
		Clusters: clusters, Format: tableio.Parquet, Report: true,
	}
}

// exactValues keeps the fit on one worker to about 150 MB, which a small allowance of memory has room for.
const exactValues = 1 << 23

const movingSpeed = "moving_speed"

var (
	usualFeatures = []string{movingSpeed}
	allFeatures   = []string{movingSpeed, "total_km", "average_speed", "stuck_count", "total_records", "teleport_count", "final_score", "stopped_seconds"}
)

func (c *Config) features() []string {
	if c.Features == nil {
		return usualFeatures
	}
	return c.Features
}

func checkFeatures(features []string) error {
	for i, name := range features {
		if !slices.Contains(allFeatures, name) || slices.Contains(features[:i], name) {
			return fmt.Errorf("cannot cluster on %q: the features are %s, each at most once", name, strings.Join(allFeatures, ", "))
		}
	}
	return nil
}

// extras returns the parts of the result that not every run writes.
func (c *Config) extras() (names []string) {
	for name, wanted := range map[string]bool{outdir.Stops: c.Stops, outdir.Trips: c.Trips, outdir.HotSpots: c.HotSpots, outdir.Report: c.Report && c.Stage != MatrixStage} {
		if wanted || c.Stage == LabelStage && name != outdir.Report {
			names = append(names, name)
		}
	}
	return names
}

func (c *Config) clusterParams() kmeans.Params {
	p := c.Clusters
	p.Features, p.Skip, p.OrderBy = c.features(), skipField.Name, ""
	return p
}

// joinsClusters reports whether clusters that would share a label become one. With more clusters than there are labels, the
// user has asked for finer bands.
func (c *Config) joinsClusters() bool {
	return slices.Equal(c.features(), usualFeatures) && c.Clusters.K != kmeans.AutoK && c.Clusters.K <= 3
}

// Validate reports the first setting that makes no sense. It does not look at any file.
func (c *Config) Validate() error {
	var own error
	if !(c.MaxBad >= 0 && c.MaxBad <= 1) {
		own = fmt.Errorf("MaxBad is %v; it must be from 0 to 1", c.MaxBad)
	}
	return cmp.Or(c.Source.Validate(), c.Tracks.Validate(), own, c.validateScore(), store.Check(c.Output), result.CheckMemory(c.Memory), c.validateStage(), checkFeatures(c.Features), c.clusterParams().Validate(), c.Format.Validate())
}

func (c *Config) validateScore() error {
	finite := func(x float64) bool { return math.Abs(x) <= 1e100 }
	switch {
	case !finite(c.KmWeight):
		return fmt.Errorf("KmWeight is %v; it must be a finite number", c.KmWeight)
	case !finite(c.StuckWeight):
		return fmt.Errorf("StuckWeight is %v; it must be a finite number", c.StuckWeight)
	case !finite(c.StationaryWithin) || c.StationaryWithin < 0:
		return fmt.Errorf("StationaryWithin is %v; it must be a finite number of metres, 0 or more", c.StationaryWithin)
	}
	return nil
}

// emptyModel has no clusters.
func (c *Config) emptyModel() *kmeans.Model {
	zeros := make([]float64, len(c.features()))
	return &kmeans.Model{FormatVersion: kmeans.FormatVersion, Features: c.features(), Scaling: kmeans.Scaling{Mean: zeros, Deviation: zeros}}
}

// savedModel returns nil if the job is to fit its own. Otherwise it sets Features to the model's.
func (c *Config) savedModel(ctx context.Context) (*kmeans.Model, error) {
	if c.Stage == MatrixStage {
		return c.emptyModel(), nil
	}
	if c.Model == "" {
		return nil, nil //nolint:nilnil // no model is no error
	}
	model, err := kmeans.ReadModel(ctx, c.Model)
	switch {
	case err != nil:
		return nil, err
	case checkFeatures(model.Features) != nil || c.Features != nil && !slices.Equal(model.Features, c.Features):
		err = fmt.Errorf("the model is of %q, and this job clusters on %q", model.Features, c.features())
	case len(model.Labels) == 0:
		err = errors.New("the model has no labelled clusters")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Model, err)
	}
	c.Features = model.Features
	return model, nil
}
