// Package times settles what one cell of a column of times cannot show by itself.
package times

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/trackbeam/trackbeam/internal/parse"
)

// These are forms of a cell.
var (
	WrittenClock = regexp.MustCompile(`^\D{0,3}\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*(?i:[ap]\.?m\.?)?\s*(Z|UTC|GMT|[-+][\d:]+)?$`)
	DigitClock   = regexp.MustCompile(`^([01]?\d|2[0-3])[0-5]\d[0-5]\d([.,]\d*)?$`)
	LongFraction = regexp.MustCompile(`[.,]\d{4,}`)
	digitDate    = regexp.MustCompile(`^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$`)
)

// Most reports whether nine cells in ten are so. The rest may be dirt.
func Most(cells []string, is func(string) bool) bool {
	others := 0
	for i := 0; i < len(cells) && 10*others <= len(cells); i++ {
		if !is(cells[i]) {
			others++
		}
	}
	return len(cells) > 0 && 10*others <= len(cells)
}

// FormatOf tells when numbers are not time since 1970.
func FormatOf(times []string) (string, error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(times)))
	const year1970, year2100 = 25569, 73051
	days := Most(times, func(cell string) bool {
		x, _ := parse.Number([]byte(cell))
		return x >= year1970 && x < year2100
	})
	fractional := func(cell string) bool {
		x, _ := parse.Number([]byte(cell))
		return x > math.Trunc(x)
	}
	switch {
	case Most(times, WrittenClock.MatchString):
		return "", fmt.Errorf("holds clocks without dates, such as %s; name the dates with --date-column, or give --time-format %%T if all are of one day", times[0])
	case days && 2*len(slices.DeleteFunc(slices.Clone(times), LongFraction.MatchString)) <= len(times):
		return parse.Serial, nil
	case days && slices.ContainsFunc(times, fractional):
		return "", fmt.Errorf("holds numbers such as %s, which could be a spreadsheet's days or seconds; give --time-format serial or s", times[0])
	case Most(times, digitDate.MatchString) && len(distinct) < len(times):
		return "%Y%m%d", nil
	case len(distinct) > 20 && !slices.ContainsFunc(times, func(cell string) bool { return !DigitClock.MatchString(cell) }) && distinct[0][:4] != distinct[len(distinct)-1][:4]:
		return "", fmt.Errorf("holds numbers such as %s, which look like clocks without dates; name the dates with --date-column, or give --time-format %%H%%M%%S, or s if they are seconds", times[0])
	}
	return "", nil
}

// EvidenceIn returns what some cells show of the order of dates. It is nothing if few need an order, since those are dirt.
func EvidenceIn(cells []string, style parse.Style) (evidence parse.OrderEvidence) {
	unordered := 0
	for _, cell := range cells {
		if _, ok := style.Time([]byte(cell)); !ok && style.Format == "" {
			unordered++
			evidence.See([]byte(cell))
		}
	}
	if 10*unordered <= len(cells) {
		return parse.OrderEvidence{}
	}
	return evidence
}

// Contradicts reports whether a time that a style cannot read would be one in another order of dates.
func Contradicts(style parse.Style, cell []byte) bool {
	var evidence parse.OrderEvidence
	evidence.See(cell)
	_, ok := style.Time(cell)
	return evidence.Seen && !ok
}
