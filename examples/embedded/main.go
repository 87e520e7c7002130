// Command embedded runs the main job inside a larger pipeline, which counts the congested vehicles of each city.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/combine"
)

var input = flag.String("input", "examples/fixes.csv", "a file, folder or glob of GPS fixes")

// A Verdict is the columns of the matrix that this pipeline needs.
type Verdict struct {
	City  *string `columnar:"city"`
	Label *string `columnar:"label"`
}

func congested(v Verdict, emit func(string, int)) {
	if v.City != nil && v.Label != nil && *v.Label == pipeline.Congested {
		emit(*v.City, 1)
	}
}

func sum(a, b int) int { return a + b }

func printCount(city string, vehicles int) { fmt.Printf("%s: %d congested\n", city, vehicles) }

func init() {
	register.Function2x0(congested)
	register.Function2x1(sum)
	register.Function2x0(printCount)
}

func main() {
	flag.Parse()
	beam.Init()
	job, err := pipeline.New(context.Background(), pipeline.DefaultConfig(*input)) // with no Output, it writes nothing
	if err != nil {
		log.Fatal(err)
	}
	p, s := beam.NewPipelineWithRoot()
	verdicts := columnar.ToRows[Verdict](s, job.Expand(s).Matrix)
	beam.ParDo0(s, printCount, combine.PerKey(s, sum, beam.ParDo(s, congested, verdicts), combine.Auto()))
	if err := beamx.Run(context.Background(), p); err != nil {
		log.Fatal(err)
	}
}
