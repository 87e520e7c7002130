package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/pipeline/cluster"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func clusterFlags(c *cluster.Config) *options {
	o := &options{command: "cluster"}
	f := o.inputFlags(&c.Inputs, &c.Encoding)
	f.Func("columns", "the columns to cluster on, if not all that hold numbers (`A,B`)", appendNames(&c.Columns))

	f = o.outputFlags(&c.Output, &c.Format, &c.Overwrite)
	f.Func("keep", "columns to copy to the output (`A,B`)", appendNames(&c.Keep))

	f = o.clusterFlags(&c.Clusters, &c.Model)
	f.BoolFunc("scale", "standardise each column; on unless --scale=false", func(text string) error {
		scale, err := strconv.ParseBool(text)
		c.Clusters.Unscaled = !scale
		return err
	})
	f.Func("init", "search (the default), or first for plain rounds from the first k rows (`HOW`)", func(how string) error {
		if c.FirstRows = how == "first"; !c.FirstRows && how != "search" {
			return errors.New("use search or first")
		}
		return nil
	})
	o.machineFlags(&c.Memory)
	return o
}

// appendNames reads a list as a line of CSV, so that a name with a comma can be quoted.
func appendNames(names *[]string) func(string) error {
	return func(list string) error {
		r := csv.NewReader(strings.NewReader(list))
		r.LazyQuotes, r.TrimLeadingSpace = true, true
		more, err := r.Read()
		if errors.Is(err, io.EOF) {
			return errors.New("name at least one")
		}
		*names = append(*names, more...)
		return err
	}
}

func clusterTable(ctx context.Context, args []string) error {
	config := cluster.DefaultConfig()
	o := clusterFlags(&config)
	if err := o.parse(args, config.Validate); err != nil {
		return err
	}
	defer o.tidy()
	if err := o.spool(ctx); err != nil {
		return err
	}
	job, err := cluster.New(ctx, config)
	if err != nil {
		return err
	}
	paths := job.Source.Paths()
	fmt.Printf("Reading   %s\nFeatures  %s\n", someFiles(paths[0], len(paths)), someNames(job.Source.Numbers))
	if len(job.Source.Unused) > 0 {
		fmt.Printf("Not used  %s\n", someNames(job.Source.Unused))
	}
	summary, err := execute(ctx, o, job, job.Expand, job.Source.Size())
	if err != nil {
		return err
	}
	model, err := kmeans.ReadModel(ctx, store.Join(config.Output, outdir.Model))
	if err != nil {
		return err
	}
	printClustering(os.Stdout, summary, model, config.Model == "")
	printEnding(os.Stdout, ending{summary.Silhouettes, summary.Notes, summary.Device, summary.DeviceNote, config.Output, summary.Timings.Total})
	return nil
}

func someNames(names []string) string {
	const most = 12
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, printable(cmp.Or(name, "(no name)")))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %s more", humanize.Comma(int64(len(names)-most))))
	}
	return strings.Join(shown, ", ")
}

func printClustering(w io.Writer, s *cluster.Summary, m *kmeans.Model, fitted bool) {
	n := humanize.Comma
	fmt.Fprintf(w, "Rows      %s read: %s clustered, %s with a missing value\n", n(s.Rows.Read), n(s.Rows.Clustered), n(s.Rows.Missing))
	if fitted {
		fmt.Fprintf(w, "Fit       %s, inertia %.7g\n", plural(int64(len(m.Centroids)), "cluster"), m.Inertia)
	}
	const mostFeatures = 6
	features := m.Features[:min(len(m.Features), mostFeatures)]
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\ncluster\trows\t")
	for _, name := range features {
		fmt.Fprintf(table, "%s\t", printable(name))
	}
	for _, c := range s.Clusters[:min(len(s.Clusters), mostClusters)] {
		fmt.Fprintf(table, "\n%d\t%s\t", c.Cluster, n(c.Rows))
		for _, x := range m.Centroids[c.Cluster][:len(features)] {
			digits := 4
			if math.Abs(x) >= 100 && math.Abs(x) < 1e15 { // all of the whole part, in which large offsets hide the differences
				digits = 2 + int(math.Log10(math.Abs(x)))
			}
			fmt.Fprintf(table, "%.*g\t", digits, x)
		}
	}
	if len(s.Clusters) > mostClusters {
		fmt.Fprintf(table, "\n…\t%d more\t", len(s.Clusters)-mostClusters)
	}
	fmt.Fprint(table, "\n\n")
	table.Flush()
}
