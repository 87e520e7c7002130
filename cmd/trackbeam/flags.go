package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/dustin/go-humanize"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// options are a command's flags.
type options struct {
	command string
	runner  string
	gpu     string
	verbose bool
	help    string // help-all or help-beam, if one was asked for
	scratch string // a temporary folder, once there is one

	// These are in the job's configuration.
	inputs *[]string
	output *string
	device *gpu.Choice
	memory *int64

	flags  *flag.FlagSet
	groups []group
}

func (o *options) inputFlags(inputs *[]string, encoding *string) *flag.FlagSet {
	f := o.group("Input", "input", "columns", "max-bad")
	o.inputs = inputs
	f.Func("input", "a file, folder or glob, also at gs:// or s3://, or -; can be repeated (`PATH`)", func(path string) error {
		*inputs = append(*inputs, path)
		return nil
	})
	f.StringVar(encoding, "encoding", "", "of text that is not UTF-8, such as big5 or windows-1252 (`NAME`)")
	return f
}

func (o *options) outputFlags(folder *string, format *tableio.Format, overwrite *bool) *flag.FlagSet {
	f := o.group("Output", "output", "format", "overwrite", "keep", "fixes", "stops", "trips", "hotspots", "report")
	o.output = folder
	f.StringVar(folder, "output", "", "where the result goes (`FOLDER`)")
	f.StringVar((*string)(format), "format", string(*format), "parquet, csv or jsonl (`FORMAT`)")
	f.BoolVar(overwrite, "overwrite", false, "replace an earlier result")
	return f
}

func (o *options) clusterFlags(p *kmeans.Params, model *string) *flag.FlagSet {
	f := o.group("Clusters", "k", "seed", "scale", "features", "model", "device")
	o.device = &p.Device
	f.Var((*kFlag)(&p.K), "k", "the number of clusters, or auto to choose it by silhouette (`N`)")
	f.Uint64Var(&p.Seed, "seed", p.Seed, "the seed of the random starts (`N`)")
	f.IntVar(&p.Restarts, "restarts", p.Restarts, "how many starts to try; 0 chooses from 2 to 100 (`N`)")
	f.IntVar(&p.MaxRounds, "max-rounds", p.MaxRounds, "the most rounds of one start (`N`)")
	f.Float64Var(&p.Tolerance, "tolerance", p.Tolerance, "how little the centroids must move for a fit to end (`X`)")
	f.Int64Var(&p.ExactValues, "exact-values", cmp.Or(p.ExactValues, kmeans.DefaultExactValues), "the most rows times features to fit on one worker (`N`)")
	f.IntVar(&p.DistributedRounds, "distributed-rounds", kmeans.DefaultDistributedRounds, "the most rounds over a larger input (`N`)")
	f.StringVar((*string)(&p.Device), "device", string(p.Device), "auto, cpu, cuda, or cuda:1 for a second GPU (`DEVICE`)")
	f.StringVar(model, "model", "", "assign with this model.json instead of fitting (`FILE`)")
	return f
}

func (o *options) machineFlags(memory *int64) *flag.FlagSet {
	f := o.group("Machines", "runner", "memory")
	o.memory = memory
	f.StringVar(&o.runner, "runner", "direct", "direct, dataflow, prism, or universal with --endpoint (`NAME`)")
	f.Func("memory", "put rows on disk beyond this, such as 2GB (default half of all) (`SIZE`)", func(text string) error {
		const least = 64e6
		size, err := humanize.ParseBytes(text)
		if *memory = int64(min(size, math.MaxInt64)); err != nil || size < least {
			return errors.New("give a size of 64MB or more")
		}
		return nil
	})
	f.StringVar(&o.gpu, "gpu", "", "on Dataflow, give each worker a GPU, such as nvidia-l4 (`TYPE`)")
	f.BoolVar(jobopts.Async, "async", false, "on Dataflow, return as soon as the job is submitted")
	f.BoolVar(&o.verbose, "verbose", false, "show Beam's log")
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
	o.flags = flag.NewFlagSet(o.command, flag.ContinueOnError)
	o.flags.SetOutput(io.Discard)
	for _, g := range o.groups {
		g.flags.VisitAll(func(f *flag.Flag) { o.flags.Var(f.Value, f.Name, f.Usage) })
	}
	flag.VisitAll(func(f *flag.Flag) { // Beam's, which it wants to find set where it defined them
		define := o.flags.Func
		if b, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && b.IsBoolFlag() {
			define = o.flags.BoolFunc
		}
		if o.flags.Lookup(f.Name) == nil {
			define(f.Name, f.Usage, func(value string) error { return flag.Set(f.Name, value) })
		}
	})
	for _, name := range []string{"help-all", "help-beam"} {
		o.flags.BoolFunc(name, "", func(string) error {
			o.help = name
			return flag.ErrHelp
		})
	}
	if err := o.flags.Parse(args); err != nil {
		return o.explain(err)
	}
	for o.command == "inspect" && o.flags.NArg() > 0 { // which takes its files among its flags
		*o.inputs = append(*o.inputs, o.flags.Arg(0))
		if err := o.flags.Parse(o.flags.Args()[1:]); err != nil {
			return o.explain(err)
		}
	}
	switch err := validate(); {
	case o.flags.NArg() > 0:
		return misuse("unexpected argument %q; give each file its own --input, put quotes around a glob, and write a switch as --overwrite=false", o.flags.Arg(0))
	case err != nil:
		return misuse("%s", o.inFlagTerms(err.Error()))
	case o.output == nil:
	case *o.output == "":
		return misuse("no output: name a folder with --output")
	case !slices.Contains(runners, o.runner):
		return misuse("unknown runner %q: use direct, dataflow, prism or universal", o.runner)
	case *jobopts.Async && !o.onDataflow():
		return misuse("--async needs --runner dataflow: with other runners, the command may be hosting the workers")
	case o.gpu != "" && !o.onDataflow():
		return misuse("--gpu needs --runner dataflow; for this machine's GPU, use --device")
	case o.onDataflow():
		if o.gpu != "" && !o.given("device") {
			*o.device = gpu.CUDA
		}
		if err := o.prepareDataflow(); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func (o *options) explain(err error) error {
	if o.help != "" || errors.Is(err, flag.ErrHelp) {
		o.printHelp(os.Stdout)
		return flag.ErrHelp
	}
	return misuse(`%s; see "trackbeam %s --help"`, oneDash.ReplaceAllString(err.Error(), "$1--"), o.command)
}

func (o *options) given(name string) (given bool) {
	o.flags.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	return given
}

var (
	oneDash   = regexp.MustCompile(`(defined: |argument: |for flag |for )-\b`)
	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
)

// inFlagTerms respells the field that starts a message as its flag: MaxSpeed becomes --max-speed.
func (o *options) inFlagTerms(message string) string {
	field, rest, _ := strings.Cut(message, " is ")
	if name := strings.ToLower(wordStart.ReplaceAllString(field, "$1-$2")); o.flags.Lookup(name) != nil {
		return "--" + name + " is " + rest
	}
	return message
}
