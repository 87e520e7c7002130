package main

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// A group is the flags under one title of the help.
type group struct {
	title  string
	common []string // those that the short help explains, in order
	flags  *flag.FlagSet
}

func (o *options) group(title string, common ...string) *flag.FlagSet {
	o.groups = append(o.groups, group{title, common, flag.NewFlagSet(title, flag.ContinueOnError)})
	return o.groups[len(o.groups)-1].flags
}

func (o *options) printHelp(w io.Writer) {
	if o.help == "help-beam" {
		fmt.Fprintln(w, "Beam's flags, most of which are for --runner dataflow:")
		flag.VisitAll(func(f *flag.Flag) {
			if !slices.ContainsFunc(o.groups, func(g group) bool { return g.flags.Lookup(f.Name) != nil }) {
				fmt.Fprintf(w, "  --%s\n        %s\n", f.Name, f.Usage)
			}
		})
		return
	}
	arguments := "--input FILE --output FOLDER"
	if o.output == nil {
		arguments = "FILE"
	}
	table := tabwriter.NewWriter(w, 30, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Usage: trackbeam %s %s [flags]\n", o.command, arguments)
	for _, g := range o.groups {
		g.print(table, o.help == "help-all")
	}
	if o.help == "" {
		fmt.Fprintln(table, "\n--help-all explains every flag above, and --help-beam lists Beam's own, such as --project.")
	}
	table.Flush()
}

func (g group) print(w io.Writer, all bool) {
	fmt.Fprintf(w, "\n%s:\n", g.title)
	for _, name := range g.common {
		if f := g.flags.Lookup(name); f != nil { // it may be another command's
			printFlag(w, f)
		}
	}
	var others []string
	g.flags.VisitAll(func(f *flag.Flag) {
		switch {
		case slices.Contains(g.common, f.Name):
		case all:
			printFlag(w, f)
		default:
			others = append(others, "--"+f.Name)
		}
	})
	if len(others) > 0 {
		fmt.Fprintf(w, "  also %s\n", strings.Join(others, ", "))
	}
}

func printFlag(w io.Writer, f *flag.Flag) {
	value, help := flag.UnquoteUsage(f)
	if help = strings.TrimSuffix(help, " ("+value+")"); f.DefValue != "" && f.DefValue != "false" {
		help += " (default " + f.DefValue + ")"
	}
	fmt.Fprintf(w, "  --%s %s\t%s\n", f.Name, value, help)
}
