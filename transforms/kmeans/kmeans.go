// Package kmeans fits one K-Means model to the rows of columnar batches, and assigns rows to its clusters.
//
// The model depends on the rows and the parameters alone: not on their order, their batches, the runner or the cores.
package kmeans

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

func init() {
	wire.Register[Model]()
	beam.RegisterDoFn(&fitFn{})
	beam.RegisterDoFn(&assignFn{})
}

// MaxK is the largest number of clusters.
const MaxK = 4096

// Params steer Fit and Assign. Start from DefaultParams.
type Params struct {
	// Features name Float64 or Int64 columns. A row in which one is null, NaN or infinite has no cluster.
	Features []string
	// Skip, if set, names a Bool column that marks further rows to have no cluster.
	Skip string
	// OrderBy, if set, is the feature by whose rising mean the clusters are numbered. Otherwise the first one is.
	OrderBy string

	K         int // shrinks to the number of distinct rows
	Seed      uint64
	Restarts  int // 0 chooses from 10 to 100, the more the smaller the input
	MaxRounds int
	// Tolerance ends a fit when the centroids' squared moves in a round, in the scaled space, add up to at most this share
	// of the features' mean variance.
	Tolerance float64
	Device    gpu.Choice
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
	case p.OrderBy != "" && !slices.Contains(p.Features, p.OrderBy):
		return fmt.Errorf("OrderBy is %q, which is not one of %q", p.OrderBy, p.Features)
	case p.K < 1 || p.K > MaxK:
		return fmt.Errorf("K is %d; it must be from 1 to %d", p.K, MaxK)
	case p.Restarts < 0 || p.Restarts > 1e4:
		return fmt.Errorf("Restarts is %d; it must be from 1 to 10000, or 0 to choose", p.Restarts)
	case p.MaxRounds < 1:
		return fmt.Errorf("MaxRounds is %d; it must be at least 1", p.MaxRounds)
	case !(p.Tolerance >= 0) || math.IsInf(p.Tolerance, 0):
		return fmt.Errorf("Tolerance is %v; it must be a finite number, 0 or more", p.Tolerance)
	}
	return p.Device.Validate()
}

func (p Params) enter(t check.Transform, s beam.Scope, batches beam.PCollection) beam.Scope {
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	t.Valid(p.Validate())
	return s.Scope(string(t))
}

// Fit standardises the features of a PCollection<*columnar.Batch> in the global window, and clusters them on one worker.
// It returns a PCollection of one *Model.
func Fit(s beam.Scope, batches beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("kmeans.Fit")
	s = p.enter(t, s, batches)
	t.Global(batches)
	return beam.ParDo(s, &fitFn{p}, beam.Impulse(s), beam.SideInput{Input: batches})
}

// Assign adds the Int64 column "cluster" to each batch, by the one *Model in model and on that model's features.
func Assign(s beam.Scope, batches, model beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("kmeans.Assign")
	s = p.enter(t, s, batches)
	t.Elements(model, reflect.TypeFor[*Model]())
	return beam.ParDo(s, &assignFn{Params: p}, batches, beam.SideInput{Input: model})
}
