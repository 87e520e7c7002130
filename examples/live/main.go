// Command live follows JSON fixes from Pub/Sub, on Dataflow, or from NATS JetStream, and writes a matrix for each window.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/pubsubio"
	beamlog "github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/gcpopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/trackbeam/trackbeam/pipeline/stream"
	"github.com/trackbeam/trackbeam/pipeline/stream/natsfeed"
	_ "github.com/trackbeam/trackbeam/storage/gcs"
)

func init() { beam.RegisterDoFn(logRejected) }

func logRejected(ctx context.Context, r stream.Rejected) {
	beamlog.Warnf(ctx, "rejected as %s: %q at %v %.200q", r.Reason, r.Fix.ID, r.Fix.Time, r.Message)
}

func main() {
	config := stream.DefaultConfig()
	var nats natsfeed.Params
	var pubsub pubsubio.ReadOptions
	flag.StringVar(&pubsub.Subscription, "subscription", "", "a Pub/Sub subscription of --project")
	flag.StringVar(&pubsub.TimestampAttribute, "time-attribute", "time", "the attribute in which publishers repeat the fix's time; if empty, the watermark is by publishing time")
	flag.StringVar(&nats.URL, "nats", "", "or else a NATS server's URL")
	flag.StringVar(&nats.Stream, "stream", "fixes", "its JetStream stream")
	flag.BoolVar(&nats.StopAtEnd, "stop-at-end", false, "stop once all of that stream is read")
	flag.StringVar(&config.Model, "model", "", "a model.json by which to label")
	flag.StringVar(&config.Output, "output", "", "a folder for the windows")
	flag.StringVar((*string)(&config.Format), "format", string(config.Format), "parquet, csv or jsonl")
	flag.DurationVar(&config.Timing.Window, "window", config.Timing.Window, "the length of a window")
	flag.DurationVar(&config.Timing.Lateness, "lateness", config.Timing.Lateness, "how long a window stays open after its end")
	flag.Parse()
	beam.Init()
	if (nats.URL == "") == (pubsub.Subscription == "") || config.Output == "" {
		log.Fatal("give --output, and either --nats or --subscription")
	}

	ctx := context.Background()
	p, s := beam.NewPipelineWithRoot()
	var messages beam.PCollection
	if nats.URL != "" {
		messages = natsfeed.Read(s, nats)
	} else {
		messages = pubsubio.Read(s, gcpopts.GetProject(ctx), pubsub)
	}
	out, err := stream.Expand(ctx, s, messages, config)
	if err == nil {
		beam.ParDo0(s, logRejected, out.Rejected)
		err = beamx.Run(ctx, p)
	}
	if err != nil {
		log.Fatal(err)
	}
}
