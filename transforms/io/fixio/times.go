package fixio

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/io/internal/times"
)

// This file settles what one time cannot show by itself. Anything but the order of dates is settled for each file.

var (
	shortNumber = regexp.MustCompile(`^\d{1,6}([.,]\d*)?$`)
	paddedClock = regexp.MustCompile(`^(([01]?\d|2[0-3])[0-5]\d[0-5]|[0-5]?\d[0-5]|[0-5])?\d([.,]\d*)?$`) // without its leading zeros
)

// settleTimes decides whether the file has its dates in a column of their own, and what its numbers mean. It notes what the
// top of the file shows of the order of dates.
func (f *File) settleTimes(ctx context.Context, in store.Reader, p *Params) error {
	l, date := &f.Layout, f.Layout.Places[dateRole]
	l.Time, l.Places[dateRole] = parse.Style{Format: p.TimeFormat}, -1
	if p.Columns.Date == "" && f.hasPlainTimes(date >= 0) {
		return nil
	}
	cells, err := f.sampleTimes(ctx, in)
	if err != nil {
		return err
	}
	numbers, wholeTimes := times.Most(cells, shortNumber.MatchString), times.Most(cells, func(cell string) bool {
		_, ok := l.Time.Time([]byte(cell))
		return ok && p.TimeFormat != ""
	})
	sinceMidnight := date >= 0 && l.Time.HasUnit() && times.Most(cells, func(cell string) bool {
		_, ok := l.Time.SinceMidnight([]byte(cell))
		return ok
	})
	switch {
	case sinceMidnight:
		l.Places[dateRole], l.Clock, l.Time, f.Columns.Date = date, l.Time, parse.Style{}, f.Header()[date]
		if cells, err = f.sampleTimes(ctx, in); err != nil {
			return err
		}
	case wholeTimes && p.Columns.Date == "":
		return nil
	case p.Columns.Date != "" || date >= 0 && (numbers && !times.Most(cells, times.LongFraction.MatchString) || times.Most(cells, times.WrittenClock.MatchString)):
		if numbers && p.TimeFormat == "" && (!times.Most(cells, paddedClock.MatchString) || !slices.ContainsFunc(cells, times.DigitClock.MatchString)) {
			return fmt.Errorf(`%q holds numbers such as %s, which do not show that they are hhmmss: give --time-format for the date, a space and the clock, such as "%%F %%H%%M", or s if they are seconds`, f.Columns.Time, cells[0])
		}
		l.Places[dateRole], l.PadClock, f.Columns.Date = date, numbers && (p.TimeFormat == "" || strings.Contains(p.TimeFormat, "%S")), f.Header()[date]
		if cells, err = f.sampleTimes(ctx, in); err != nil {
			return err
		}
	case p.TimeFormat == "":
		if l.Time.Format, err = times.FormatOf(cells); err != nil {
			return fmt.Errorf("%q %w", f.Columns.Time, err)
		}
		if date >= 0 && times.Most(cells, times.IsNumber) {
			return f.checkDates(ctx, in, date, cells[0])
		}
	}
	f.order = times.EvidenceIn(cells, l.Time)
	return nil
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
			if m, ok := style.Time([]byte(date)); ok && (style.Format != "" && len(date) == 8 || !times.IsNumber(date)) {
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
	if place >= len(f.FirstRow()) || besideDates && times.IsNumber(f.FirstRow()[place]) {
		return false
	}
	m, _ := f.Layout.Time.Time([]byte(f.FirstRow()[place]))
	return m.Micros > time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// sampleTimes returns the text of the first few hundred times that are not missing.
func (f *File) sampleTimes(ctx context.Context, in store.Reader) ([]string, error) {
	var sample times.Sample
	err := peek(ctx, f, in, f.Top(), func(c *collector, from origin) bool {
		return sample.Take(len(c.times), func(row int) string {
			if c.times[row] == parse.NoTime && !c.unreadable[row] {
				return ""
			}
			return strings.TrimSpace(c.timeText(from, row))
		})
	})
	return sample.Cells, err
}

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
		if err = search(ctx, open, &evidence); err != nil {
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

func search(ctx context.Context, open []File, evidence *parse.OrderEvidence) error {
	var plain []*files.File
	for i := range open {
		plain = append(plain, &open[i].File)
	}
	return times.Search(plain, evidence, func(sp files.Span, see func(text.Cells) bool) error {
		f := &open[sp.File]
		_, err := f.Try(ctx, func(in store.Reader) error { // the job itself reports damage
			return peek(ctx, f, in, sp, func(c *collector, _ origin) bool { return see(c.timeCells) })
		})
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
		return nil
	})
}
