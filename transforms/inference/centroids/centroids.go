// Package centroids is a handler for package inference that assigns points to the clusters of a K-Means model.
package centroids

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/transforms/inference"
	"github.com/trackbeam/trackbeam/transforms/internal/gpukmeans"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func init() { inference.Register(&Handler{}) }

// A Handler takes a value for each of the model's features, in their order, and gives the number of the cluster.
type Handler struct {
	Model  *kmeans.Model
	Device gpu.Choice // gpu.Auto if empty

	device    *gpukmeans.Device
	centroids []float64
	space     *lloyd.Space
}

// Load opens the device.
func (h *Handler) Load(context.Context) (err error) {
	if h.Model == nil || len(h.Model.Centroids) == 0 {
		return errors.New("the handler needs a Model with clusters")
	}
	h.centroids = slices.Concat(h.Model.Centroids...)
	h.space = lloyd.SpaceOfModel(h.centroids, h.Model.Scaling.Deviation)
	h.device, err = gpukmeans.Open(h.Device)
	return err
}

// Predict finds the nearest centroids.
func (h *Handler) Predict(_ context.Context, points [][]float64, clusters []int) error {
	block := lloyd.Block{Columns: make([][]float64, len(h.Model.Features))}
	for _, point := range points {
		if len(point) != len(block.Columns) || !(lloyd.Largest(point) <= math.MaxFloat64) {
			return inference.BadInput(fmt.Errorf("%v is not a finite value for each of %q", point, h.Model.Features))
		}
		for d, x := range point {
			block.Columns[d] = append(block.Columns[d], x)
		}
	}
	loaded := h.device.Load(lloyd.Points{block})
	defer loaded.Close()
	loaded.SetSpace(h.space)
	found := make([]int32, len(points))
	if err := loaded.Nearest(h.centroids, found, make([]float64, len(points))); err != nil {
		return inference.Unavailable(err)
	}
	for i, cluster := range found {
		clusters[i] = int(cluster)
	}
	return nil
}

// Close frees the device.
func (h *Handler) Close() error {
	h.device.Close()
	return nil
}
