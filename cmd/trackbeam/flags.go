package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"

	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// options are a command's flags.
type options struct {
	command string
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

func inputFlag(f *flag.FlagSet, inputs *[]string) {
	f.Func("input", "a CSV or Parquet file, a folder or a glob; repeat for more (`PATH`)", func(path string) error {
		*inputs = append(*inputs, path)
		return nil
	})
}

func (o *options) outputFlags(folder *string, format *tableio.Format, overwrite *bool) *flag.FlagSet {
	f := o.group("Output")
	f.StringVar(folder, "output", "", "where the result goes (`FOLDER`)")
	f.StringVar((*string)(format), "format", string(*format), "parquet, csv or jsonl (`FORMAT`)")
	f.BoolVar(overwrite, "overwrite", false, "replace an earlier result")
	return f
}

func (o *options) clusterFlags(p *kmeans.Params, model *string) *flag.FlagSet {
	f := o.group("Clusters")
	f.Var((*kFlag)(&p.K), "k", "the number of clusters, or auto to choose it by silhouette (`N`)")
	f.Uint64Var(&p.Seed, "seed", p.Seed, "the seed of the random starts (`N`)")
	f.IntVar(&p.Restarts, "restarts", p.Restarts, "how many starts to try; 0 chooses from 2 to 100 (`N`)")
	f.IntVar(&p.MaxRounds, "max-rounds", p.MaxRounds, "the most rounds of one start (`N`)")
	f.Float64Var(&p.Tolerance, "tolerance", p.Tolerance, "how little the centroids must move for a fit to end (`X`)")
	f.Int64Var(&p.ExactValues, "exact-values", kmeans.DefaultExactValues, "the most rows times features to fit on one worker (`N`)")
	f.IntVar(&p.DistributedRounds, "distributed-rounds", kmeans.DefaultDistributedRounds, "the most rounds over a larger input (`N`)")
	f.StringVar((*string)(&p.Device), "device", string(p.Device), "auto, cpu, cuda, or cuda:1 for a second GPU (`DEVICE`)")
	f.StringVar(model, "model", "", "assign with this model.json instead of fitting (`FILE`)")
	return f
}

type kFlag int

func (k *kFlag) String() string { return strconv.Itoa(int(*k)) }

func (k *kFlag) Set(text string) error {
	n, err := strconv.ParseInt(text, 0, 0)
	if text == "auto" {
		n = kmeans.AutoK
	} else if err != nil || n < 0 {
		return fmt.Errorf("it must be auto or from 1 to %d", kmeans.MaxK)
	}
	*k = kFlag(n)
	return nil
}

// parse reads the command line into the flags that have been defined. If it asks for help, parse prints that and returns
// flag.ErrHelp.
func (o *options) parse(args []string, validate func() error) error {
	f := o.group("Beam (its other flags work too)")
	f.StringVar(&o.runner, "runner", "direct", "direct, prism, or universal with --endpoint (`NAME`)")
	f.BoolVar(&o.verbose, "verbose", false, "show Beam's log")

	o.flags = flag.NewFlagSet(o.command, flag.ContinueOnError)
	o.flags.SetOutput(io.Discard)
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
		o.printHelp(os.Stdout)
		return err
	} else if err != nil {
		return misuse(`%s; see "trackbeam %s --help"`, oneDash.ReplaceAllString(err.Error(), "$1--"), o.command)
	}

	switch err := validate(); {
	case o.flags.NArg() > 0:
		return misuse("unexpected argument %q; give each file its own --input, put quotes around a glob, and write a switch as --overwrite=false", o.flags.Arg(0))
	case err != nil:
		return misuse("%s", o.inFlagTerms(err.Error()))
	case o.flags.Lookup("output").Value.String() == "":
		return misuse("no output: name a folder with --output")
	case !slices.Contains(runners, o.runner):
		return misuse("unknown runner %q: use direct, prism or universal", o.runner)
	case *jobopts.Async:
		return misuse("--async is not supported: the command waits for its job, whose workers it may be hosting")
	}
	return nil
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
	fmt.Fprintf(table, "Usage: trackbeam %s --input FILE --output FOLDER [flags]\n", o.command)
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
