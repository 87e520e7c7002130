package fixio

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// This file settles what one time cannot show by itself. Anything but the order of dates is settled for each file.

var (
	writtenClock = regexp.MustCompile(`^\D{0,3}\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*(?i:[ap]\.?m\.?)?\s*(Z|UTC|GMT|[-+][\d:]+)?$`)
	shortNumber  = regexp.MustCompile(`^\d{1,6}([.,]\d*)?$`)
	digitClock   = regexp.MustCompile(`^([01]?\d|2[0-3])[0-5]\d[0-5]\d([.,]\d*)?$`)
	paddedClock  = regexp.MustCompile(`^(([01]?\d|2[0-3])[0-5]\d[0-5]|[0-5]?\d[0-5]|[0-5])?\d([.,]\d*)?$`) // without its leading zeros
	digitDate    = regexp.MustCompile(`^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$`)
	longFraction = regexp.MustCompile(`[.,]\d{4,}`)
)

// most reports whether nine cells in ten are so. The rest may be dirt.
func most(cells []string, is func(string) bool) bool {
	others := 0
	for i := 0; i < len(cells) && 10*others <= len(cells); i++ {
		if !is(cells[i]) {
			others++
		}
	}
	return len(cells) > 0 && 10*others <= len(cells)
}

// settleTimes decides whether the file has its dates in a column of their own, and what its numbers mean. It notes what the
// top of the file shows of the order of dates.
func (f *File) settleTimes(ctx context.Context, in store.Reader, p *Params) error {
	l, date := &f.Layout, f.Layout.Places[dateRole]
	l.Time, l.Places[dateRole] = parse.Style{Format: p.TimeFormat}, -1
	if p.Columns.Date == "" && f.hasPlainTimes(date >= 0) {
		return nil
	}
	times, err := f.sampleTimes(ctx, in)
	if err != nil {
		return err
	}
	numbers, wholeTimes := most(times, shortNumber.MatchString), most(times, func(cell string) bool {
		_, ok := l.Time.Time([]byte(cell))
		return ok && p.TimeFormat != ""
	})
	sinceMidnight := date >= 0 && l.Time.HasUnit() && most(times, func(cell string) bool {
		_, ok := l.Time.SinceMidnight([]byte(cell))
		return ok
	})
	switch {
	case sinceMidnight:
		l.Places[dateRole], l.Clock, l.Time, f.Columns.Date = date, l.Time, parse.Style{}, f.Header()[date]
		if times, err = f.sampleTimes(ctx, in); err != nil {
			return err
		}
	case wholeTimes && p.Columns.Date == "":
		return nil
	case p.Columns.Date != "" || date >= 0 && (numbers && !most(times, longFraction.MatchString) || most(times, writtenClock.MatchString)):
		if numbers && p.TimeFormat == "" && (!most(times, paddedClock.MatchString) || !slices.ContainsFunc(times, digitClock.MatchString)) {
			return fmt.Errorf(`%q holds numbers such as %s, which do not show that they are hhmmss: give --time-format for the date, a space and the clock, such as "%%F %%H%%M", or s if they are seconds`, f.Columns.Time, times[0])
		}
		l.Places[dateRole], l.PadClock, f.Columns.Date = date, numbers && (p.TimeFormat == "" || strings.Contains(p.TimeFormat, "%S")), f.Header()[date]
		if times, err = f.sampleTimes(ctx, in); err != nil {
			return err
		}
	case p.TimeFormat == "":
		if l.Time.Format, err = formatOf(times); err != nil {
			return fmt.Errorf("%q %w", f.Columns.Time, err)
		}
		if date >= 0 && most(times, isNumber) {
			return f.checkDates(ctx, in, date, times[0])
		}
	}
	unordered := 0
	for _, cell := range times {
		if _, ok := l.Time.Time([]byte(cell)); !ok && l.Time.Format == "" {
			unordered++
			f.order.See([]byte(cell))
		}
	}
	if 10*unordered <= len(times) { // dirt, which is rejected
		f.order = parse.OrderEvidence{}
	}
	return nil
}

func isNumber(cell string) bool {
	_, ok := parse.Number([]byte(cell))
	return ok
}

// checkDates refuses a number that was read as a whole time, if the column of dates says otherwise.
func (f *File) checkDates(ctx context.Context, in store.Reader, place int, first string) error {
	dated := *f
	dated.Layout.Places[timeRole], dated.Layout.Time = place, parse.Style{}
	if !dated.canPlay(timeRole, place) {
		return nil
	}
	dates, err := dated.sampleTimes(ctx, in)
	read, _ := f.Layout.Time.Time([]byte(first))
	example := ""
	for _, date := range dates {
		for _, style := range []parse.Style{{Format: "%Y%m%d"}, {Order: parse.DayFirst}, {Order: parse.MonthFirst}, {Order: parse.YearFirst}} {
			const near = 2 * 86400e6
			if m, ok := style.Time([]byte(date)); ok && (style.Format != "" && len(date) == 8 || !isNumber(date)) {
				if example = date; math.Abs(float64(m.Micros-read.Micros)) < near {
					return err
				}
			}
		}
	}
	if example == "" || err != nil {
		return err
	}
	return fmt.Errorf(`%q holds numbers such as %s, which as times do not fall on the dates in %q, such as %s: give their unit, or a pattern for the date, a space and the clock, with --time-format`,
		f.Columns.Time, first, f.Header()[place], example)
}

// hasPlainTimes saves most files a closer look.
func (f *File) hasPlainTimes(besideDates bool) bool {
	place := f.Layout.Places[timeRole]
	if f.Format == Parquet {
		return isTimestamp(f.Column(place))
	}
	if place >= len(f.FirstRow()) || besideDates && isNumber(f.FirstRow()[place]) {
		return false
	}
	m, _ := f.Layout.Time.Time([]byte(f.FirstRow()[place]))
	return m.Micros > time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// formatOf tells when numbers are not time since 1970.
func formatOf(times []string) (string, error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(times)))
	const year1970, year2100 = 25569, 73051
	days := most(times, func(cell string) bool {
		x, _ := parse.Number([]byte(cell))
		return x >= year1970 && x < year2100
	})
	fractional := func(cell string) bool {
		x, _ := parse.Number([]byte(cell))
		return x > math.Trunc(x)
	}
	switch {
	case most(times, writtenClock.MatchString):
		return "", fmt.Errorf("holds clocks without dates, such as %s; name the dates with --date-column, or give --time-format %%T if all are of one day", times[0])
	case days && 2*len(slices.DeleteFunc(slices.Clone(times), longFraction.MatchString)) <= len(times):
		return parse.Serial, nil
	case days && slices.ContainsFunc(times, fractional):
		return "", fmt.Errorf("holds numbers such as %s, which could be a spreadsheet's days or seconds; give --time-format serial or s", times[0])
	case most(times, digitDate.MatchString) && len(distinct) < len(times):
		return "%Y%m%d", nil
	case len(distinct) > 20 && !slices.ContainsFunc(times, func(cell string) bool { return !digitClock.MatchString(cell) }) && distinct[0][:4] != distinct[len(distinct)-1][:4]:
		return "", fmt.Errorf("holds numbers such as %s, which look like clocks without dates; name the dates with --date-column, or give --time-format %%H%%M%%S, or s if they are seconds", times[0])
	}
	return "", nil
}

// sampleTimes returns the text of the first few hundred times that are not missing.
func (f *File) sampleTimes(ctx context.Context, in store.Reader) (times []string, err error) {
	const enough, mostRows = 500, 100_000
	rows := 0
	err = peek(ctx, f, in, f.Top(), func(c *collector, from origin) bool {
		for row := 0; row < len(c.times) && len(times) < enough; row++ {
			if c.times[row] != parse.NoTime || c.unreadable[row] {
				if cell := strings.TrimSpace(c.timeText(from, row)); cell != "" {
					times = append(times, cell)
				}
			}
		}
		rows += len(c.times)
		return len(times) < enough && rows < mostRows
	})
	return times, err
}

// mostSearched bounds the bytes that are read for a date that shows the order.
const mostSearched = 4 << 30

// settleOrder gives all files one order of dates. If their tops leave it open, it reads on, in places spread over them.
func (s *Source) settleOrder(ctx context.Context) error {
	var evidence parse.OrderEvidence
	var open []File
	for i := range s.Files {
		if f := &s.Files[i]; f.order.Seen {
			evidence.Add(&f.order)
			open = append(open, *f)
		}
	}
	order, err := parse.Order(s.params.DateOrder), error(nil)
	if order == "" && len(open) > 0 {
		if err = s.search(ctx, open, &evidence); err != nil {
			return err
		}
		if order, err = evidence.Order(); err != nil {
			return fmt.Errorf("%s: in %q, %w", open[0].Path, open[0].Columns.Time, err)
		}
	}
	for i := range s.Files {
		s.Files[i].Layout.Time.Order, s.Files[i].Layout.OrderFromData = order, order != "" && s.params.DateOrder == ""
	}
	return nil
}

func (s *Source) search(ctx context.Context, open []File, evidence *parse.OrderEvidence) error {
	var spans []files.Span
	for i := range open {
		for _, sp := range open[i].Spans(4 << 20) {
			sp.File = i
			spans = append(spans, sp)
		}
	}
	scattered := func(sp files.Span) uint64 { return (uint64(sp.File)<<40 + uint64(sp.Lo) + 1) * 0x9e3779b97f4a7c15 }
	slices.SortFunc(spans, func(a, b files.Span) int { return cmp.Compare(scattered(a), scattered(b)) })
	var mu sync.Mutex
	var searched int
	goOn := func(more *parse.OrderEvidence, bytes int) bool {
		mu.Lock()
		defer mu.Unlock()
		evidence.Add(more)
		searched += bytes
		return evidence.Open() && int64(searched) < mostSearched
	}
	return cores.Each(len(spans), func(i int) error {
		f, found := &open[spans[i].File], new(parse.OrderEvidence)
		if !goOn(found, 0) {
			return nil
		}
		_, err := f.Try(ctx, func(in store.Reader) error { // the job itself reports damage
			return peek(ctx, f, in, spans[i], func(c *collector, _ origin) bool {
				for row := range c.timeCells.Spans {
					found.See(c.timeCells.At(row))
				}
				return goOn(found, len(c.timeCells.Buf))
			})
		})
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
		return nil
	})
}

// contradicts reports whether a time that could not be read would be one in another order of dates.
func (l *layout) contradicts(cell string) bool {
	var evidence parse.OrderEvidence
	evidence.See([]byte(cell))
	_, ok := l.Time.Time([]byte(cell))
	return evidence.Seen && !ok
}
