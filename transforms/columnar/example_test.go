package columnar_test

import (
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

type Order struct {
	Item  string  `columnar:"item"`
	Price float64 `columnar:"price"`
}

func init() { beam.RegisterType(reflect.TypeFor[Order]()) }

func ExampleFromRows() {
	for _, b := range beamtest.Collect[*columnar.Batch](func(s beam.Scope) beam.PCollection {
		orders := beam.Create(s, Order{"tea", 2}, Order{"bun", 3.5}, Order{"jam", 4})
		return columnar.FromRows(s, orders, columnar.Limits{MaxRows: 2})
	}) {
		fmt.Println(b.Column("price").Floats, b.ToArrow().Column(0))
	}
	// Unordered output:
	// [2 3.5] ["tea" "bun"]
	// [4] ["jam"]
}
