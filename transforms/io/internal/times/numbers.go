package times

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/trackbeam/trackbeam/internal/parse"
)

// digitTime matches a date and the start of a clock without any marks, which could also be a count since 1970.
var digitTime = regexp.MustCompile(`^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])([0-5]\d){0,2}$`)

// FormatsOf returns the format of a column of any table in each file, given some of its cells there. Unlike a track's, such
// times may be distinct days or lie decades apart. So all files with numbers get one format, and none is guessed.
func FormatsOf(samples [][]string) ([]string, error) {
	formats := make([]string, len(samples))
	var numeric []int
	var common, example string
	for i, cells := range samples {
		if Most(cells, WrittenClock.MatchString) {
			return nil, fmt.Errorf("holds clocks without dates, such as %s; read it as text, or give a TimeFormat such as %%T", cells[0])
		}
		if !Most(cells, IsNumber) {
			continue
		}
		numeric = append(numeric, i)
		format := formatOfNumbers(cells)
		switch {
		case format != "" && common != "" && format != common:
			return nil, fmt.Errorf("holds numbers such as %s in one file and %s in another; give their one TimeFormat, or read them apart", example, cells[0])
		case common == "":
			common, example = format, cells[0]
		}
	}
	if len(numeric) > 0 && common == "" {
		return nil, fmt.Errorf("holds numbers such as %s, which do not show what they count; give a TimeFormat: s, ms, us, ns, serial or a pattern", example)
	}
	for _, i := range numeric {
		formats[i] = common
	}
	return formats, nil
}

// IsNumber reports whether a cell is one.
func IsNumber(cell string) bool {
	_, ok := parse.Number([]byte(cell))
	return ok
}

// formatOfNumbers returns nothing if they leave it open.
func formatOfNumbers(cells []string) string {
	const withSeconds = len("20060102150405")
	switch {
	case Most(cells, digitDate.MatchString):
		return "%Y%m%d"
	case Most(cells, func(cell string) bool { return len(cell) == withSeconds && digitTime.MatchString(cell) }):
		return "%Y%m%d%H%M%S"
	case Most(cells, digitTime.MatchString):
		return ""
	}
	if format, _ := FormatOf(cells); format == parse.Serial { // Its doubts leave it open too.
		return format
	}
	var sizes []float64
	for _, cell := range cells {
		x, _ := parse.Number([]byte(cell))
		sizes = append(sizes, math.Abs(x))
	}
	slices.Sort(sizes)
	const year1973, year2286 = 1e8, 1e10
	seconds := sizes[len(sizes)/2]
	for _, unit := range []string{"s", "ms", "us", "ns"} {
		if seconds >= year1973 && seconds < year2286 {
			return unit
		}
		seconds /= 1000
	}
	return ""
}
