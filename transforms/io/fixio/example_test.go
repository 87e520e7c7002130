package fixio_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

func ExampleRead() {
	source, err := fixio.Inspect(context.Background(), fixio.Params{Inputs: []string{"../../../examples/*.csv"}})
	if err != nil {
		log.Fatal(err)
	}
	census := beamtest.Collect[*fixio.Census](func(s beam.Scope) beam.PCollection { return fixio.Read(s, source).Census })[0]
	file := source.Files[0]
	fmt.Println(census.Files[file.Path].Rows, "rows, identified by", file.Columns.ID)
	// Output: 3000 rows, identified by vehicle_id
}
