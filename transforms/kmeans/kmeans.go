// Package kmeans fits one K-Means model to the rows of columnar batches, and assigns rows to its clusters.
//
// The model depends on the rows and the parameters alone: not on their order, their batches, the runner, the cores or
// the device.
package kmeans

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

func init() {
	wire.Register[Model]()
	wire.Register[gpu.Usage]()
	beam.RegisterDoFn(&fitFn{})
	beam.RegisterDoFn(&assignFn{})
}

// Limits and defaults.
const (
	MaxK        = 4096
	MaxFeatures = 1024

	// AutoK, as K, chooses the number of clusters by silhouette, from 2 to MaxAutoK.
	AutoK    = lloyd.AutoK
	MaxAutoK = lloyd.MaxAutoK

	DefaultExactValues       = 1 << 26
	DefaultDistributedRounds = 8
)

// The columns that Assign adds.
const (
	ClusterColumn  = "cluster"
	DistanceColumn = "distance"
)

// Params steer Fit and Assign. Start from DefaultParams.
type Params struct {
	// Features name Float64 or Int64 columns. A row in which one is null, NaN or infinite has no cluster.
	Features []string
	// Skip, if set, names a Bool column that marks further rows to have no cluster.
	Skip string
	// OrderBy, if set, is the feature by whose rising mean the clusters are numbered. Otherwise the first one is.
	OrderBy string
	// Unscaled clusters the features as they are. Otherwise each is standardised.
	Unscaled bool
	// Distance makes Assign add the Float64 column "distance": from the centroid, in the space that was clustered.
	Distance bool

	K         int // shrinks to the number of distinct rows
	Seed      uint64
	Restarts  int // 0 chooses from 2 to 100, the more the cheaper they are
	MaxRounds int
	// Tolerance ends a fit when the centroids' squared moves in a round, in the scaled space, add up to at most this share
	// of the features' mean variance.
	Tolerance float64
	// Start, if set, holds the centroids from which to run plain Lloyd rounds on one worker, whatever the size of the
	// input. The clusters keep their order. K, Seed, Restarts and OrderBy are then not used.
	Start [][]float64

	// ExactValues is the most rows × features that are fitted on one worker, which takes about 14 bytes for each. A larger
	// input is fitted on a sample, and then by at most DistributedRounds rounds on all workers. 0 means the default.
	ExactValues       int64
	DistributedRounds int
	// MostRows, if set, is a number that the rows cannot pass. If it is low enough, the graph is smaller.
	MostRows int64

	Device gpu.Choice
}

// DefaultParams returns the defaults for clustering on the given columns.
func DefaultParams(features ...string) Params {
	return Params{Features: features, K: 3, Seed: 42, MaxRounds: 300, Tolerance: 1e-4, Device: gpu.Auto}
}

// Validate reports a parameter that makes no sense.
func (p Params) Validate() error {
	switch {
	case len(p.Features) == 0:
		return errors.New("Features is empty; name the columns to cluster on")
	case len(p.Features) > MaxFeatures:
		return fmt.Errorf("there are %d features, and the limit is %d", len(p.Features), MaxFeatures)
	case p.OrderBy != "" && !slices.Contains(p.Features, p.OrderBy):
		return fmt.Errorf("OrderBy is %q, which is not one of %q", p.OrderBy, p.Features)
	case p.K < 1 && p.K != AutoK || p.K > MaxK:
		return fmt.Errorf("K is %d; it must be from 1 to %d", p.K, MaxK)
	case p.Restarts < 0 || p.Restarts > 1e4:
		return fmt.Errorf("Restarts is %d; it must be from 1 to 10000, or 0 to choose", p.Restarts)
	case p.MaxRounds < 1:
		return fmt.Errorf("MaxRounds is %d; it must be at least 1", p.MaxRounds)
	case !(p.Tolerance >= 0) || math.IsInf(p.Tolerance, 0):
		return fmt.Errorf("Tolerance is %v; it must be a finite number, 0 or more", p.Tolerance)
	case p.ExactValues < 0:
		return fmt.Errorf("ExactValues is %d; it must not be negative", p.ExactValues)
	case p.DistributedRounds < 0 || p.DistributedRounds > 100:
		return fmt.Errorf("DistributedRounds is %d; it must be from 1 to 100, or 0 for the default", p.DistributedRounds)
	case len(p.Start) > MaxK || slices.ContainsFunc(p.Start, func(c []float64) bool { return len(c) != len(p.Features) || !finite(lloyd.Largest(c)) }):
		return fmt.Errorf("Start must hold at most %d centroids, each with a finite value for each feature", MaxK)
	}
	return p.Device.Validate()
}

func (p Params) options() lloyd.Options {
	return lloyd.Options{
		Features: p.Features, Unscaled: p.Unscaled, OrderBy: max(slices.Index(p.Features, p.OrderBy), 0), K: p.K, Start: slices.Concat(p.Start...),
		Seed: p.Seed, Restarts: p.Restarts, MaxRounds: p.MaxRounds, Tolerance: p.Tolerance,
	}
}

// exactRows returns the most rows that are fitted on one worker.
func (p Params) exactRows() int64 {
	return cmp.Or(p.ExactValues, DefaultExactValues) / int64(len(p.Features))
}

func (p Params) distributedRounds() int {
	return min(p.MaxRounds, cmp.Or(p.DistributedRounds, DefaultDistributedRounds))
}

func (p Params) enter(t check.Transform, s beam.Scope, batches beam.PCollection) beam.Scope {
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	t.Valid(p.Validate())
	return s.Scope(string(t))
}

// Fit clusters a bounded PCollection<*columnar.Batch> in the global window, and returns a PCollection of one *Model.
func Fit(s beam.Scope, batches beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("kmeans.Fit")
	s = p.enter(t, s, batches)
	t.Global(batches)
	model, _ := fit(s, batches, p)
	return model
}

// Assign adds the Int64 column "cluster" to each batch, by the one *Model in model and on that model's features.
func Assign(s beam.Scope, batches, model beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("kmeans.Assign")
	s = p.enter(t, s, batches)
	t.Elements(model, reflect.TypeFor[*Model]())
	assigned, _ := assign(s, batches, model, p)
	return assigned
}

func assign(s beam.Scope, batches, model beam.PCollection, p Params) (assigned, usage beam.PCollection) {
	p.Start = nil // which is large, and of no use here
	return beam.ParDo2(s, &assignFn{Params: p}, batches, beam.SideInput{Input: model})
}

// Outputs are what Cluster gives.
type Outputs struct {
	Model    beam.PCollection // one *Model
	Assigned beam.PCollection // *columnar.Batch, as from Assign
	Usage    beam.PCollection // any number of gpu.Usage, which add up to where the work ran
}

// Cluster redistributes batches, fits a model to them unless it is given one, and assigns them.
func Cluster(s beam.Scope, batches beam.PCollection, saved *Model, p Params) (out Outputs) {
	if saved == nil {
		return ClusterWith(s, batches, p, Steering{})
	}
	s, batches = p.enterCluster(s, batches)
	out.Model = beam.Create(s, saved)
	out.Assigned, out.Usage = assign(s.Scope("Assign"), batches, out.Model, p)
	return out
}

// Steering lets a caller of ClusterWith have a say in the fit.
type Steering struct {
	// SkipInFit, if set, takes the place of Params.Skip during the fit. The further rows that it marks still get a cluster.
	SkipInFit string
	// Revise, if set, turns a PCollection of the fitted *Model into one of the model by which rows are assigned.
	Revise func(s beam.Scope, fitted beam.PCollection) beam.PCollection
}

// ClusterWith is Cluster without a saved model, and with a say in the fit.
func ClusterWith(s beam.Scope, batches beam.PCollection, p Params, steering Steering) (out Outputs) {
	s, batches = p.enterCluster(s, batches)
	ofFit := p
	ofFit.Skip = cmp.Or(steering.SkipInFit, p.Skip)
	var fitting, assigning beam.PCollection
	out.Model, fitting = fit(s.Scope("Fit"), batches, ofFit)
	if steering.Revise != nil {
		out.Model = steering.Revise(s.Scope("Revise"), out.Model)
	}
	out.Assigned, assigning = assign(s.Scope("Assign"), batches, out.Model, p)
	out.Usage = beam.Flatten(s, fitting, assigning)
	return out
}

func (p Params) enterCluster(s beam.Scope, batches beam.PCollection) (beam.Scope, beam.PCollection) {
	const t = check.Transform("kmeans.Cluster")
	s = p.enter(t, s, batches)
	t.Global(batches)
	return s, redistribute.Arbitrarily(s, batches)
}
