package cluster_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/trackbeam/trackbeam/pipeline/cluster"
)

func ExampleJob_Run() {
	config := cluster.DefaultConfig("../../examples/fixes.csv")
	config.Clusters.K, config.Output = 6, must(os.MkdirTemp("", "clusters"))
	defer os.RemoveAll(config.Output)
	job, err := cluster.New(context.Background(), config)
	if err != nil {
		log.Panic(err)
	}
	summary, err := job.Run(context.Background(), "direct")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(summary.Features, summary.Clusters)
	// Output: [latitude longitude] [{0 522} {1 2} {2 972} {3 746} {4 749} {5 2}]
}
