package kmeans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/store"
)

// FormatVersion is the version of the JSON form of a Model.
const FormatVersion = 1

// A Model assigns rows to clusters. A feature x is scaled to (x − Mean) / Deviation, or to 0 if Deviation is 0, and a row
// belongs to the nearest centroid in that space. A model that was fitted on no rows has no clusters.
type Model struct {
	FormatVersion int         `json:"format_version"`
	Features      []string    `json:"features"`
	Scaling       Scaling     `json:"scaling"`
	Centroids     [][]float64 `json:"centroids"`        // by cluster and feature, in the features' own units
	Labels        []string    `json:"labels,omitempty"` // by cluster; Fit leaves them to the caller

	// What the fit found. Means differ from Centroids by the last round's move.
	Sizes   []int64     `json:"sizes"`
	Means   [][]float64 `json:"means"`
	Inertia float64     `json:"inertia"` // the sum of squared distances, in the scaled space
	Rounds  int         `json:"rounds"`

	Silhouettes []Silhouette `json:"silhouettes,omitempty"` // by rising K, if the fit chose it
}

// Scaling holds a value for each feature.
type Scaling struct {
	Mean      []float64 `json:"mean"`
	Deviation []float64 `json:"deviation"`
}

// A Silhouette is the mean silhouette of the rows, from -1 to 1, under one number of clusters.
type Silhouette = lloyd.Silhouette

// MarshalJSON writes empty lists as such, which a trip through a runner may have turned to nil.
func (m Model) MarshalJSON() ([]byte, error) {
	type plain Model
	if len(m.Centroids) == 0 {
		m.Centroids, m.Means, m.Sizes = [][]float64{}, [][]float64{}, []int64{}
	}
	return json.Marshal(plain(m))
}

// ParseModel reads a model from JSON and checks it.
func ParseModel(data []byte) (*Model, error) {
	m := new(Model)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, fmt.Errorf("not a model: %w", err)
	}
	dims := len(m.Features)
	switch {
	case m.FormatVersion > FormatVersion:
		return nil, fmt.Errorf("the model has format version %d, and this Trackbeam reads up to %d; upgrade it", m.FormatVersion, FormatVersion)
	case m.FormatVersion < 1 || dims == 0:
		return nil, errors.New("not a model: it has no format_version or no features")
	case len(m.Scaling.Mean) != dims || len(m.Scaling.Deviation) != dims || slices.Min(m.Scaling.Deviation) < 0:
		return nil, errors.New("the model's scaling needs a mean and a deviation of 0 or more for each feature")
	case slices.ContainsFunc(m.Centroids, func(c []float64) bool { return len(c) != dims }):
		return nil, errors.New("the model's centroids need a value for each feature")
	case dims > MaxFeatures || len(m.Centroids) > MaxK:
		return nil, fmt.Errorf("the model has %d features and %d centroids; the limits are %d and %d", dims, len(m.Centroids), MaxFeatures, MaxK)
	case len(m.Labels) != 0 && len(m.Labels) != len(m.Centroids):
		return nil, errors.New("the model needs a label for each centroid")
	}
	return m, nil
}

// ReadModel reads a model.json, which is local or in a store whose package is imported.
func ReadModel(ctx context.Context, path string) (*Model, error) {
	data, err := store.ReadFile(ctx, path)
	if err != nil {
		return nil, err
	}
	m, err := ParseModel(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}
