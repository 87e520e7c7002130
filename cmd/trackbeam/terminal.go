package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/trackbeam/trackbeam/pipeline"
)

// printable keeps text from a user's file from moving the terminal's cursor.
func printable(s string) string {
	if quoted := strconv.QuoteToGraphic(s); strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return quoted
	}
	return s
}

func printColumns(w io.Writer, job *pipeline.Job) {
	const most = 5
	layouts := job.Layouts()
	for _, l := range layouts[:min(len(layouts), most)] {
		files := printable(l.FirstFile)
		if l.Files > 1 {
			files += fmt.Sprintf(" and %s more", humanize.Comma(int64(l.Files-1)))
		}
		fmt.Fprintf(w, "Reading   %s\nColumns   id: %s, time: %s, latitude: %s, longitude: %s, city: %s\n", files,
			printable(cmp.Or(l.ID, "(the file's name)")), printable(l.Time), printable(l.Lat), printable(l.Lon), printable(cmp.Or(l.City, "(none)")))
	}
	if len(layouts) > most {
		fmt.Fprintf(w, "          and files with %d other sets of columns, which summary.json lists\n", len(layouts)-most)
	}
}

func printSummary(w io.Writer, s *pipeline.Summary, output string) {
	n, rows := humanize.Comma, s.Rows
	fmt.Fprintf(w, "Rows      %s read: %s kept, %s filled, %s rejected\n", n(rows.Read), n(rows.Kept), n(rows.Filled), n(rows.TotalRejected()))
	var reasons []string
	for _, reason := range slices.SortedFunc(maps.Keys(rows.Rejected), func(a, b string) int {
		return cmp.Or(cmp.Compare(rows.Rejected[b], rows.Rejected[a]), cmp.Compare(a, b))
	}) {
		if count := rows.Rejected[reason]; count > 0 {
			reasons = append(reasons, n(count)+" "+reason)
		}
	}
	if len(reasons) > 0 {
		fmt.Fprintf(w, "Rejected  %s\n", strings.Join(reasons, ", "))
	}
	fmt.Fprintf(w, "Matrix    %s, %s, %s km\n\n", plural(s.MatrixRows, "row"), plural(s.IDs, "id"), decimal(s.TotalKm, "#,###.###"))
	printClusters(w, s)
	for _, note := range s.Notes {
		fmt.Fprintln(w, printable(note))
	}
	fmt.Fprintf(w, "Wrote %s in %.2f s\n", printable(output), s.Timings.Total)
}

func printClusters(w io.Writer, s *pipeline.Summary) {
	const most = 20
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	line := func(cluster, label string, rest ...string) {
		fmt.Fprintf(table, "%s\t%-15s\t%s\t\n", cluster, label, strings.Join(rest, "\t"))
	}
	line("cluster", "label", "rows", "km/h", "km", "stuck")
	for _, c := range s.Clusters[:min(len(s.Clusters), most)] {
		const tenths = "#,###.#"
		line(strconv.Itoa(c.Cluster), printable(c.Label), humanize.Comma(c.Rows), decimal(c.AverageSpeed, tenths), decimal(c.TotalKm, tenths), decimal(c.StuckCount, tenths))
	}
	if len(s.Clusters) > most {
		line("…", fmt.Sprintf("%d more", len(s.Clusters)-most), "")
	}
	if s.Stationary > 0 {
		line("-", pipeline.Stationary, humanize.Comma(s.Stationary))
	}
	if s.Unlabelled > 0 {
		line("-", "(no step)", humanize.Comma(s.Unlabelled))
	}
	table.Flush()
	fmt.Fprintln(w)
}

func decimal(x float64, format string) string { return humanize.FormatFloat(format, x) }

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
