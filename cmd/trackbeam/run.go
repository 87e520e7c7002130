package main

import (
	"context"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/pipeline"
)

func runFlags(c *pipeline.Config) *options {
	o := &options{command: "run"}
	f := o.inputFlags(&c.Source.Inputs)
	f.StringVar(&c.Source.Columns.ID, "id-column", "", "the column of the vehicle, or none for one id per file (`NAME`)")
	f.StringVar(&c.Source.Columns.Time, "time-column", "", "the column of the time (`NAME`)")
	f.StringVar(&c.Source.Columns.Lat, "lat-column", "", "the column of the latitude (`NAME`)")
	f.StringVar(&c.Source.Columns.Lon, "lon-column", "", "the column of the longitude (`NAME`)")
	f.StringVar(&c.Source.Columns.City, "city-column", "", "the column of the city, or none (`NAME`)")
	f.StringVar(&c.Source.Timezone, "timezone", "UTC", "the zone of times that have no offset (`ZONE`)")
	f.Float64Var(&c.MaxBad, "max-bad", c.MaxBad, "the share of bad rows that fails the run; 1 never does (`SHARE`)")

	f = o.outputFlags(&c.Output, &c.Format, &c.Overwrite)
	f.BoolVar(&c.Fixes, "fixes", false, "also write every kept or filled fix, with its step")

	f = o.group("Rules")
	f.Float64Var(&c.Tracks.MaxSpeed, "max-speed", c.Tracks.MaxSpeed, "a faster step is a spike or a teleport (`KM/H`)")
	f.DurationVar(&c.Tracks.MaxGap, "max-gap", c.Tracks.MaxGap, "a longer step is a gap (`DURATION`)")
	f.Float64Var(&c.Tracks.StuckWithin, "stuck-within", c.Tracks.StuckWithin, "a step of at most this length is stuck (`METRES`)")
	f.Float64Var(&c.StationaryWithin, "stationary-within", c.StationaryWithin, "a track that fits a box with this diagonal is parked (`METRES`)")
	f.Float64Var(&c.KmWeight, "km-weight", c.KmWeight, "what a kilometre adds to the score (`POINTS`)")
	f.Float64Var(&c.StuckWeight, "stuck-weight", c.StuckWeight, "what a stuck step takes from it (`POINTS`)")

	o.clusterFlags(&c.Clusters, &c.Model)
	f = o.machineFlags(&c.Memory)
	f.StringVar((*string)(&c.Stage), "stage", "", "do only one half of the job: matrix, or labels on the output of that (`STAGE`)")
	return o
}

func run(ctx context.Context, args []string) error {
	config := pipeline.DefaultConfig()
	o := runFlags(&config)
	if err := o.parse(args, config.Validate); err != nil {
		return err
	}
	job, err := pipeline.NewContext(ctx, config)
	if err != nil {
		return err
	}
	var inputBytes int64
	if job.Source != nil {
		printColumns(os.Stdout, job)
		inputBytes = job.Source.Size()
	}
	summary, err := execute(ctx, o, job, func(s beam.Scope) { job.Expand(s) }, inputBytes)
	if err != nil {
		return err
	}
	printSummary(os.Stdout, summary, config.Output)
	return nil
}
