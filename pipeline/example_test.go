package pipeline_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/testing/beamtest"
)

func ExampleJob_Expand() {
	config := pipeline.DefaultConfig("../examples/fixes.csv") // set Output to write the tables too
	job, err := pipeline.New(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	summary := beamtest.Collect[*pipeline.Summary](func(s beam.Scope) beam.PCollection { return job.Expand(s).Summary })[0]
	for _, c := range summary.Clusters {
		fmt.Printf("%s: %d rows around %.0f km/h\n", c.Label, c.Rows, c.AverageSpeed)
	}
	// Output:
	// Risk: Congested: 9 rows around 7 km/h
	// Normal: Average: 13 rows around 29 km/h
	// Good: Efficient: 13 rows around 69 km/h
}
