package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

func inspectFlags(c *pipeline.Config) *options {
	o := &options{command: "inspect"}
	o.sourceFlags(c)
	o.ruleFlags(c)
	return o
}

// inspect shows the top of the first few files, and runs the job on the top of all to see what it objects to.
func inspect(ctx context.Context, args []string) (err error) {
	const mostFiles, firstRows = 3, 100_000
	config := pipeline.DefaultConfig()
	o := inspectFlags(&config)
	if err := o.parse(args, config.Validate); err != nil {
		return err
	}
	defer o.tidy()
	if err := o.spool(ctx); err != nil {
		return err
	}
	if config.Output, err = o.temporary("out"); err != nil {
		return err
	}
	config.Source.FirstRows, config.Stage = firstRows, pipeline.MatrixStage
	job, err := pipeline.New(ctx, config)
	if err != nil {
		return err
	}
	files := job.Source.Files
	for i := range files[:min(len(files), mostFiles)] {
		if err := printFile(ctx, os.Stdout, job.Source, &files[i], config.Source.Timezone); err != nil {
			return err
		}
	}
	if len(files) > mostFiles {
		fmt.Printf("And %s.\n\n", plural(int64(len(files)-mostFiles), "more file"))
	}
	fmt.Printf("A trial on up to about %s rows from the top of each file:\n", humanize.Comma(firstRows))
	o.initBeam()
	summary, err := job.Run(ctx, "direct")
	if err != nil {
		return err
	}
	printRows(os.Stdout, summary)
	fmt.Printf("Tracks    %s, %s km\n", plural(summary.IDs, "id"), decimal(summary.TotalKm, "#,###.###"))
	printCoverage(os.Stdout, summary)
	for _, note := range summary.Notes {
		fmt.Println("Problem  ", printable(note))
	}
	if len(summary.Notes) == 0 {
		fmt.Println("Nothing suggests that the input is misread.")
	}
	return nil
}

func printFile(ctx context.Context, w io.Writer, source *fixio.Source, f *fixio.File, zone string) error {
	form := []string{string(f.Format)}
	if f.Compression != "" {
		form = append(form, "in "+f.Compression)
	}
	if f.IsText() {
		form = append(form, cmp.Or(f.Encoding, "utf-8"))
	}
	if f.Format == fixio.CSV {
		form = append(form, fmt.Sprintf("cells split at %q", f.Dialect.Delimiter))
	}
	if f.TitleLines() > 0 {
		form = append(form, "below "+plural(int64(f.TitleLines()), "other line"))
	}
	if fmt.Fprintf(w, "File      %s (%s)\nFormat    %s\n", printable(f.Path), humanize.Bytes(uint64(f.Size)), strings.Join(form, ", ")); f.Format == fixio.Empty {
		return nil
	}
	rows, err := source.Preview(ctx, f, 5)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Header    %s\nColumns   %s\nTimes     %s\nPositions %s\n\n", someNames(f.Header()), describeColumns(f.Columns), describeTimes(f, rows, zone), f.Coordinates())
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  id\ttime in UTC\tlatitude\tlongitude\tcity")
	degrees := func(x float64) string {
		return map[bool]string{true: "-", false: strconv.FormatFloat(x, 'f', -1, 64)}[math.IsNaN(x)]
	}
	for _, row := range rows {
		when := row.Time.Format("2006-01-02 15:04:05.999999")
		if row.Time.Equal(time.Time{}) {
			when = "-"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", printable(cmp.Or(row.ID, "-")), when, degrees(row.Lat), degrees(row.Lon), printable(cmp.Or(row.City, "-")))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func describeTimes(f *fixio.File, rows []fixio.Preview, zone string) string {
	format, order := f.Times()
	var facts []string
	for _, row := range rows {
		if row.TimeText != "" && facts == nil {
			facts = append(facts, fmt.Sprintf("like %.40q", row.TimeText), map[bool]string{true: "taken to be in " + cmp.Or(zone, "UTC") + " (--timezone)", false: "needing no zone"}[row.Local])
		}
	}
	if format != "" {
		facts = append(facts, "format "+format)
	}
	if order != "" {
		facts = append(facts, "order "+order)
	}
	return printable(strings.Join(facts, ", "))
}
