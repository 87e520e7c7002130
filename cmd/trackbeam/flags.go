package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"

	"github.com/trackbeam/trackbeam/pipeline"
)

type options struct {
	config  pipeline.Config
	runner  string
	verbose bool

	flags  *flag.FlagSet
	groups []group
}

type group struct {
	title string
	flags *flag.FlagSet
}

func (o *options) group(title string) *flag.FlagSet {
	o.groups = append(o.groups, group{title, flag.NewFlagSet(title, flag.ContinueOnError)})
	return o.groups[len(o.groups)-1].flags
}

func (o *options) define() {
	c := &o.config
	f := o.group("Input")
	f.Func("input", "a CSV or Parquet file, a folder or a glob; repeat for more (`PATH`)", func(path string) error {
		c.Source.Inputs = append(c.Source.Inputs, path)
		return nil
	})
	f.StringVar(&c.Source.Columns.ID, "id-column", "", "the column of the vehicle, or none for one id per file (`NAME`)")
	f.StringVar(&c.Source.Columns.Time, "time-column", "", "the column of the time (`NAME`)")
	f.StringVar(&c.Source.Columns.Lat, "lat-column", "", "the column of the latitude (`NAME`)")
	f.StringVar(&c.Source.Columns.Lon, "lon-column", "", "the column of the longitude (`NAME`)")
	f.StringVar(&c.Source.Columns.City, "city-column", "", "the column of the city, or none (`NAME`)")
	f.StringVar(&c.Source.Timezone, "timezone", "UTC", "the zone of times that have no offset (`ZONE`)")
	f.Float64Var(&c.MaxBad, "max-bad", c.MaxBad, "the share of bad rows that fails the run; 1 never does (`SHARE`)")

	f = o.group("Output")
	f.StringVar(&c.Output, "output", "", "where the result goes (`FOLDER`)")
	f.StringVar((*string)(&c.Format), "format", string(c.Format), "parquet, csv or jsonl (`FORMAT`)")
	f.BoolVar(&c.Fixes, "fixes", false, "also write every kept or filled fix, with its step")
	f.BoolVar(&c.Overwrite, "overwrite", false, "replace an earlier result")

	f = o.group("Rules")
	f.Float64Var(&c.Tracks.MaxSpeed, "max-speed", c.Tracks.MaxSpeed, "a faster step is a spike or a teleport (`KM/H`)")
	f.DurationVar(&c.Tracks.MaxGap, "max-gap", c.Tracks.MaxGap, "a longer step is a gap (`DURATION`)")
	f.Float64Var(&c.Tracks.StuckWithin, "stuck-within", c.Tracks.StuckWithin, "a step of at most this length is stuck (`METRES`)")
	f.Float64Var(&c.StationaryWithin, "stationary-within", c.StationaryWithin, "a track that fits a box with this diagonal is parked (`METRES`)")
	f.Float64Var(&c.KmWeight, "km-weight", c.KmWeight, "what a kilometre adds to the score (`POINTS`)")
	f.Float64Var(&c.StuckWeight, "stuck-weight", c.StuckWeight, "what a stuck step takes from it (`POINTS`)")

	f = o.group("Clusters")
	f.IntVar(&c.Clusters.K, "k", c.Clusters.K, "the number of clusters (`N`)")
	f.Uint64Var(&c.Clusters.Seed, "seed", c.Clusters.Seed, "the seed of the random starts (`N`)")
	f.IntVar(&c.Clusters.Restarts, "restarts", c.Clusters.Restarts, "how many starts to try; 0 chooses from 10 to 100 (`N`)")
	f.IntVar(&c.Clusters.MaxRounds, "max-rounds", c.Clusters.MaxRounds, "the most rounds of one start (`N`)")
	f.Float64Var(&c.Clusters.Tolerance, "tolerance", c.Clusters.Tolerance, "how little the centroids must move for a fit to end (`X`)")
	f.StringVar((*string)(&c.Clusters.Device), "device", string(c.Clusters.Device), "auto or cpu (`DEVICE`)")
	f.StringVar(&c.Model, "model", "", "assign with this model.json instead of fitting (`FILE`)")

	f = o.group("Beam (its other flags work too)")
	f.StringVar(&o.runner, "runner", "direct", "direct, prism, or universal with --endpoint (`NAME`)")
	f.BoolVar(&o.verbose, "verbose", false, "show Beam's log")
}

func parseFlags(args []string) (*options, error) {
	o := &options{config: pipeline.DefaultConfig(), flags: flag.NewFlagSet("run", flag.ContinueOnError)}
	o.flags.SetOutput(io.Discard)
	o.define()
	adopt := func(f *flag.Flag) {
		if o.flags.Lookup(f.Name) == nil {
			o.flags.Var(f.Value, f.Name, f.Usage)
		}
	}
	for _, g := range o.groups {
		g.flags.VisitAll(adopt)
	}
	flag.VisitAll(adopt) // Beam's
	if err := o.flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return o, err
	} else if err != nil {
		return o, fmt.Errorf(`%s; see "trackbeam run --help"`, oneDash.ReplaceAllString(err.Error(), "$1--"))
	}

	switch err := o.config.Validate(); {
	case o.flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; give each file its own --input, put quotes around a glob, and write a switch as --fixes=false", o.flags.Arg(0))
	case err != nil:
		return o, errors.New(o.inFlagTerms(err.Error()))
	case o.config.Output == "":
		return o, errors.New("no output: name a folder with --output")
	case !slices.Contains(runners, o.runner):
		return o, fmt.Errorf("unknown runner %q: use direct, prism or universal", o.runner)
	case *jobopts.Async:
		return o, errors.New("--async is not supported: the command waits for its job, whose workers it may be hosting")
	}
	return o, nil
}

var (
	oneDash   = regexp.MustCompile(`(defined: |argument: |for flag |for )-\b`)
	wordStart = regexp.MustCompile(`(.)([A-Z])`)
)

// inFlagTerms respells the field that starts a message as its flag: MaxSpeed becomes --max-speed.
func (o *options) inFlagTerms(message string) string {
	field, rest, _ := strings.Cut(message, " is ")
	if name := strings.ToLower(wordStart.ReplaceAllString(field, "$1-$2")); o.flags.Lookup(name) != nil {
		return "--" + name + " is " + rest
	}
	return message
}

func (o *options) printHelp(w io.Writer) {
	table := tabwriter.NewWriter(w, 30, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Usage: trackbeam run --input FILE --output FOLDER [flags]")
	for _, g := range o.groups {
		fmt.Fprintf(table, "\n%s:\n", g.title)
		g.flags.VisitAll(func(f *flag.Flag) {
			value, help := flag.UnquoteUsage(f)
			if help = strings.TrimSuffix(help, " ("+value+")"); f.DefValue != "" && f.DefValue != "false" {
				help += " (default " + f.DefValue + ")"
			}
			fmt.Fprintf(table, "  --%s %s\t%s\n", f.Name, value, help)
		})
	}
	table.Flush()
}
