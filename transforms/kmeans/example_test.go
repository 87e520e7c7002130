package kmeans_test

import (
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

type Flat struct{ Area, Rent float64 }

func init() { beam.RegisterType(reflect.TypeFor[Flat]()) }

func ExampleFit() {
	model := beamtest.Collect[*kmeans.Model](func(s beam.Scope) beam.PCollection {
		flats := beam.Create(s, Flat{30, 500}, Flat{34, 560}, Flat{110, 2000}, Flat{120, 2200})
		params := kmeans.DefaultParams("Area", "Rent")
		params.K = 2
		return kmeans.Fit(s, columnar.FromRows(s, flats, columnar.Limits{}), params)
	})[0]
	fmt.Printf("%.0f\n", model.Centroids)
	// Output: [[32 530] [115 2100]]
}
