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
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// printable keeps text from a user's file from moving the terminal's cursor.
func printable(s string) string {
	if quoted := strconv.QuoteToGraphic(s); strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return quoted
	}
	return s
}

func someFiles(first string, count int) string {
	if count > 1 {
		return fmt.Sprintf("%s and %s more", printable(first), humanize.Comma(int64(count-1)))
	}
	return printable(first)
}

func describeColumns(c fixio.Columns) string {
	text := fmt.Sprintf("id: %s, time: %s, latitude: %s, longitude: %s, city: %s", printable(cmp.Or(c.ID, "(the file's name)")),
		printable(strings.TrimPrefix(c.Date+" + "+c.Time, " + ")), printable(c.Lat), printable(c.Lon), printable(cmp.Or(c.City, "(none)")))
	for _, column := range [][2]string{{"accuracy", c.Accuracy}, {"HDOP", c.HDOP}, {"valid", c.Valid}, {"outlier", c.Outlier}} {
		if column[1] != "" {
			text += fmt.Sprintf(", %s: %s", column[0], printable(column[1]))
		}
	}
	return text
}

func printColumns(w io.Writer, job *pipeline.Job) {
	const most = 5
	layouts := job.Layouts()
	for _, l := range layouts[:min(len(layouts), most)] {
		fmt.Fprintf(w, "Reading   %s\nColumns   %s\n", someFiles(l.FirstFile, l.Files), describeColumns(l.Columns))
	}
	if len(layouts) > most {
		fmt.Fprintf(w, "          and files with %d other sets of columns, which summary.json lists\n", len(layouts)-most)
	}
}

func printRows(w io.Writer, s *pipeline.Summary) {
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
	const most = 5
	for _, path := range slices.Sorted(maps.Keys(s.Skipped))[:min(len(s.Skipped), most)] {
		fmt.Fprintf(w, "Skipped   %s: %s\n", printable(path), printable(s.Skipped[path]))
	}
	if len(s.Skipped) > most {
		fmt.Fprintf(w, "          and %d more, which summary.json lists\n", len(s.Skipped)-most)
	}
}

// printCoverage says what the distance rests on.
func printCoverage(w io.Writer, s *pipeline.Summary) {
	c := s.Coverage
	if c == nil {
		return
	}
	const tenths = "#,###.#"
	fmt.Fprintf(w, "Distance  has %s km across gaps; leaves out %s km of drift, and %s\n", decimal(c.GapKm, tenths), decimal(c.DriftKm, tenths), plural(s.Teleports, "teleport"))
	fmt.Fprintf(w, "Times     usually %s apart; hours of the day are by %s\n", c.Interval(), printable(s.Timezone))
	if caveat := s.Caveat(); caveat != "" {
		fmt.Fprintf(w, "Caution   %s\n", caveat)
	}
}

func printSummary(w io.Writer, s *pipeline.Summary, output string) {
	printRows(w, s)
	fmt.Fprintf(w, "Matrix    %s, %s, %s km\n", plural(s.MatrixRows, "row"), plural(s.IDs, "id"), decimal(s.TotalKm, "#,###.###"))
	printCoverage(w, s)
	for _, table := range slices.Sorted(maps.Keys(s.Tables)) {
		fmt.Fprintf(w, "%-9s %s\n", strings.ToUpper(table[:1])+table[1:], plural(s.Tables[table], "row"))
	}
	fmt.Fprintln(w)
	if s.Stage != pipeline.MatrixStage {
		printClusters(w, s)
	}
	printEnding(w, ending{s.Silhouettes, s.Notes, s.Device, s.DeviceNote, output, s.Timings.Total})
}

// An ending is what both commands say last.
type ending struct {
	silhouettes        []kmeans.Silhouette
	notes              []string
	device, deviceNote string
	output             string
	seconds            float64
}

func printEnding(w io.Writer, e ending) {
	if len(e.silhouettes) > 0 {
		var best []string
		for _, s := range slices.SortedStableFunc(slices.Values(e.silhouettes), func(a, b kmeans.Silhouette) int { return cmp.Compare(b.Score, a.Score) }) {
			best = append(best, fmt.Sprintf("%.3f for k = %d", s.Score, s.K))
		}
		fmt.Fprintf(w, "The best silhouettes are %s; summary.json has all.\n", strings.Join(best[:min(len(best), 3)], ", "))
	}
	for _, note := range e.notes {
		fmt.Fprintln(w, printable(note))
	}
	if e.device != "cpu" {
		fmt.Fprintf(w, "K-Means ran on %s: %s.\n", e.device, printable(e.deviceNote))
	}
	fmt.Fprintf(w, "Wrote %s in %.2f s\n", printable(e.output), e.seconds)
}

const mostClusters = 20

func printClusters(w io.Writer, s *pipeline.Summary) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	width := len(pipeline.Congested)
	for _, c := range s.Clusters {
		width = max(width, len(printable(c.Label)))
	}
	line := func(cluster, label string, rest ...string) {
		fmt.Fprintf(table, "%s\t%-*s\t%s\t\n", cluster, width, label, strings.Join(rest, "\t"))
	}
	line("cluster", "label", "rows", "km/h moving", "km", "halts", "parked")
	for _, c := range s.Clusters[:min(len(s.Clusters), mostClusters)] {
		if c.Rows == 0 {
			line(strconv.Itoa(c.Cluster), printable(c.Label), "0", "-", "-", "-", "-")
			continue
		}
		const tenths = "#,###.#"
		line(strconv.Itoa(c.Cluster), printable(c.Label), humanize.Comma(c.Rows), decimal(c.MovingSpeed, tenths), decimal(c.TotalKm, tenths), decimal(c.StuckCount, tenths),
			fmt.Sprintf("%.0f%%", 100*c.StoppedShare))
	}
	if len(s.Clusters) > mostClusters {
		line("…", fmt.Sprintf("%d more", len(s.Clusters)-mostClusters), "")
	}
	if s.Stationary > 0 {
		line("-", pipeline.Stationary, humanize.Comma(s.Stationary))
	}
	if s.Unlabelled > 0 {
		line("-", "(no label)", humanize.Comma(s.Unlabelled))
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
