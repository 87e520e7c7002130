package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/pipeline"
)

func runFlags(c *pipeline.Config) *options {
	o := &options{command: "run"}
	o.sourceFlags(c)
	o.ruleFlags(c)
	f := o.outputFlags(&c.Output, &c.Format, &c.Overwrite)
	f.BoolVar(&c.Fixes, "fixes", false, "also write every kept or filled fix, with its step")
	f.BoolVar(&c.Stops, "stops", false, "also write the stops")
	f.BoolVar(&c.Trips, "trips", false, "also write the trips between stops and gaps")
	f.BoolVar(&c.HotSpots, "hotspots", false, "also write the traffic in each grid cell and hour of the day")
	f.BoolVar(&c.Report, "report", c.Report, "write report.html")
	f = o.clusterFlags(&c.Clusters, &c.Model)
	f.Func("features", "what to cluster on (default moving_speed) (`A,B`)", appendNames(&c.Features))
	f = o.machineFlags(&c.Memory)
	f.StringVar((*string)(&c.Stage), "stage", "", "do only one half of the job: matrix, or labels on the output of that (`STAGE`)")
	return o
}

func (o *options) sourceFlags(c *pipeline.Config) {
	s := &c.Source
	f := o.inputFlags(&s.Inputs, &s.Encoding)
	f.BoolVar(&s.SkipBadFiles, "skip-bad-files", false, "leave out the files that cannot be read to their end, and list them")
	f.Float64Var(&c.MaxBad, "max-bad", c.MaxBad, "the share of bad rows that fails the run; 1 never does (`SHARE`)")

	f = o.group("Columns, by name or by number from 1", "id-column", "time-column", "lat-column", "lon-column", "city-column")
	f.StringVar(&s.Columns.ID, "id-column", "", "the vehicle, or none for one id per file (`NAME`)")
	f.StringVar(&s.Columns.Time, "time-column", "", "the time (`NAME`)")
	f.StringVar(&s.Columns.Date, "date-column", "", "the date, if the time is only a clock (`NAME`)")
	f.StringVar(&s.Columns.Lat, "lat-column", "", "the latitude (`NAME`)")
	f.StringVar(&s.Columns.Lon, "lon-column", "", "the longitude (`NAME`)")
	f.StringVar(&s.Columns.City, "city-column", "", "the city, or none (`NAME`)")

	f = o.group("What the file says of a fix", "max-accuracy")
	f.Float64Var(&s.MaxAccuracy, "max-accuracy", track.DefaultMaxAccuracy, "reject a fix whose stated error is larger (`METRES`)")
	f.Float64Var(&s.MaxHDOP, "max-hdop", track.DefaultMaxHDOP, "reject a fix whose HDOP is larger (`X`)")
	f.StringVar(&s.Columns.Accuracy, "accuracy-column", "", "the error in metres, or none (`NAME`)")
	f.StringVar(&s.Columns.HDOP, "hdop-column", "", "the dilution of precision, or none (`NAME`)")
	f.StringVar(&s.Columns.Valid, "valid-column", "", "false or 0 for a bad fix, or none (`NAME`)")
	f.StringVar(&s.Columns.Outlier, "outlier-column", "", "true or 1 for a bad fix, or none (`NAME`)")

	f = o.group("Times and places", "timezone", "time-format")
	f.StringVar(&s.TimeFormat, "time-format", "", "s, ms, us, ns, serial, or a pattern such as '%d/%m/%Y %H:%M' (`FORMAT`)")
	f.StringVar(&s.DateOrder, "date-order", "", "dmy, mdy or ymd, if the dates do not show it (`ORDER`)")
	f.Func("timezone", "of times without an offset, and of hours; or a list of CITY=ZONE (`ZONE`)", func(zones string) error {
		s.Timezone = strings.TrimPrefix(s.Timezone+","+zones, ",")
		return nil
	})
	f.StringVar((*string)(&s.Coordinates), "coordinates", "", "degrees (the default), e7, e6, semicircles, 0-360, ddmm or web-mercator (`FORM`)")
	f.Func("city-alias", "other names of a city; repeat for more (`NAME=A,B`)", func(text string) error {
		name, list, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write it as NAME=OTHER,OTHER")
		}
		if s.CityAliases == nil {
			s.CityAliases = map[string][]string{}
		}
		others := s.CityAliases[name]
		err := appendNames(&others)(list)
		s.CityAliases[name] = others
		return err
	})
}

func (o *options) ruleFlags(c *pipeline.Config) {
	f := o.group("Rules", "max-speed", "max-gap", "stuck-within", "stationary-within")
	f.Float64Var(&c.Tracks.MaxSpeed, "max-speed", c.Tracks.MaxSpeed, "a faster step is a spike or a teleport (`KM/H`)")
	f.DurationVar(&c.Tracks.MaxGap, "max-gap", c.Tracks.MaxGap, "a longer step is a gap (`DURATION`)")
	f.Float64Var(&c.Tracks.StuckWithin, "stuck-within", c.Tracks.StuckWithin, "a step of at most this length is stuck (`METRES`)")
	f.Float64Var(&c.StationaryWithin, "stationary-within", c.StationaryWithin, "a vehicle that stops and travels no further is stationary (`METRES`)")
	f.Float64Var(&c.Tracks.StopRadius, "stop-radius", c.Tracks.StopRadius, "a vehicle that stays within this distance has stopped (`METRES`)")
	f.DurationVar(&c.Tracks.StopDuration, "stop-duration", c.Tracks.StopDuration, "the least time within --stop-radius that makes a stop (`DURATION`)")
	f.IntVar(&c.Tracks.GeohashLength, "geohash-length", c.Tracks.GeohashLength, "of the cells of hot spots: 6 is about 1 km, and 7 about 150 m (`N`)")
	f.Float64Var(&c.KmWeight, "km-weight", c.KmWeight, "what a kilometre adds to the score (`POINTS`)")
	f.Float64Var(&c.StuckWeight, "stuck-weight", c.StuckWeight, "what a halt takes from the score (`POINTS`)")
}

func run(ctx context.Context, args []string) error {
	config := pipeline.DefaultConfig()
	o := runFlags(&config)
	if err := o.parse(args, config.Validate); err != nil {
		return err
	}
	if t := config.Tracks; t.StopRadius == 0 || t.StopDuration == 0 || t.GeohashLength == 0 || config.Source.MaxAccuracy == 0 || config.Source.MaxHDOP == 0 {
		// The library takes 0 for the default.
		return misuse("--stop-radius, --stop-duration, --geohash-length, --max-accuracy and --max-hdop must be above 0")
	}
	defer o.tidy()
	if err := o.spool(ctx); err != nil {
		return err
	}
	job, err := pipeline.New(ctx, config)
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
