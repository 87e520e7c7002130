package parse

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/internal/text"
)

func cellsOf(values ...string) text.Cells {
	var c text.Cells
	for _, v := range values {
		c.Spans = append(c.Spans, text.Span{Lo: uint32(len(c.Buf)), Hi: uint32(len(c.Buf) + len(v))})
		c.Buf = append(c.Buf, v...)
	}
	c.Buf = append(c.Buf, make([]byte, text.Padding)...)[:len(c.Buf)]
	return c
}

func zone(t testing.TB, name string) *Zone {
	t.Helper()
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return NewZone(location)
}

func TestTime(t *testing.T) {
	paris := zone(t, "Europe/Paris")
	for want, cells := range map[string][]string{
		"2026-01-02T03:04:05Z": {
			"2026-01-02T03:04:05Z", " 2026-01-02 03:04:05 UTC ", "2026-01-02T04:04:05", "2026/01/02 04:04:05.000", "2026-01-01T21:34:05-05:30",
			"2026-01-02 11:04:05+08", "2026-01-02 11:04:05 +0800", "2026-01-02 11:04:05 UTC+8", "2026-01-01 22:04:05−05:00:00", "2026-01-02 03:04:05 +0000 UTC",
			"2026-01-02T04:04:05+01:00[Europe/Paris]", "20260102040405", "20260102040405000", "20260102030405Z", "20260102T030405Z", "20260102 040405",
			"2026.1.2 4:04:05", "2026/1/2 上午 04:04:05", "2026年1月2日 4:04:05", "2026-01-02 4:04:05\u202fAM", "2026-01-01 10:04:05 p.m. -0500",
			"02-Jan-2026 04:04:05", "02-JAN-26 04:04:05", "January 2nd, 2026 at 4:04:05 am", "Fri, 02 Jan 2026 03:04:05 GMT", "Fri Jan  2 04:04:05 2026",
			"Fri Jan 02 03:04:05 +0000 2026", "02/Jan/2026:03:04:05 +0000", "Fri Jan 02 2026 04:04:05 GMT+0100 (Central European Time)", "04:04:05 2026-01-02",
			"1767323045", "1767323045.0", "1767323045,0", "1767323045000", "1767323045000000", "1767323045000000999", "1.767323045e9", "+1767323045",
			"dmy|2/1/2026 4:04:05", "dmy|02.01.26 04:04:05", "mdy|1/2/2026 4:04:05 AM", "ymd|26/01/02 04:04:05", "mdy|2026-01-02 04:04:05",
			"serial|46024.16950", "serial|46024.169502314813", "s|1767323045", "%d%m%y %H%M%S|020126 040405", "%F %T%z|2026-01-02 05:04:05+0200",
		},
		"2026-01-02T03:04:05.123456Z": {"2026-01-02T03:04:05.1234569Z", "2026-01-02T03:04:05,123456Z", "1767323045.123456", "1767323045123.456"},
		"2026-01-02T03:04:05.1Z":      {"1767323045.099999905", "serial|46024.169503472222"},
		"2026-01-02T03:04:00Z":        {"202601020404", "2026-01-02T03:04Z", "2026-01-02T03:03:60Z"},
		"2026-01-01T23:30:00Z":        {"2026-01-02 12:30 AM", "2026-01-01 11:30 PM Z", "2026-01-01 12:30:00 PM -11"},
		"2024-02-28T23:00:00Z":        {"2024-02-29", "29 Feb 2024"},
		"2026-03-01T23:00:00Z":        {"%F|2026-03-02"},
		"1970-01-01T00:00:01.5Z":      {"ms|1500", "us|1500000", "ns|1500000000"},
		"1969-12-31T23:59:58.5Z":      {"-1.5"},
		"2026-10-25T00:30:00Z":        {"2026-10-25 02:30:00"}, // the repeated hour
		"2026-03-29T01:30:00Z":        {"2026-03-29 02:30:00"}, // the skipped hour
		"missing":                     {"", "  ", "NULL", "NaN", "NA", `\N`, "%F|null"},
		"bad": {
			"2026-02-29", "2026-13-01", "2026-01-02T24:00:00", "2026-01-02T03:60:00", "0000-01-01", "2026-01-02T03:04:05+25:00", "2026-01-02T13:04:05 PM",
			"01/02/2026", "13/01/2026", "mdy|13/01/2026", "ymd|01/02/2026", "12:30:00", "20261340000000", "1e30", "0x10", "1_0", "-", ".", "yesterday",
			"2026-01-02 03:04:05 CST", "2026-01-02 03", "2026-01-02 03:04:5", "Jan 2026", "2026-01-02 PM", "%F|2026-02-30", "s|1767323045000000", "serial|-1",
		},
	} {
		for _, cell := range cells {
			style, rest, _ := strings.Cut(cell, "|")
			var s Style
			if strings.Contains(cell, "|") {
				if s.Order = Order(style); s.Validate() != nil {
					s = Style{Format: style}
				}
			} else {
				rest = cell
			}
			m, ok := s.Time([]byte(rest))
			if m.Local {
				m.Micros = paris.Instant(m.Micros)
			}
			got := time.UnixMicro(m.Micros).UTC().Format(time.RFC3339Nano)
			if !ok {
				got = "bad"
			} else if m.Micros == NoTime {
				got = "missing"
			}
			if got != want {
				t.Errorf("Time(%q) = %s, want %s", cell, got, want)
			}
		}
	}
}

func TestOrderOfDates(t *testing.T) {
	for dates, want := range map[string]string{
		"01/02/2026 13/02/2026": "dmy", "01/02/2026 2/13/2026": "mdy", "01/01/2026 02/02/2026": "dmy", "2026-01-02 soon": "", "3/15/26": "mdy", "99/01/02": "ymd",
		"01/02/2026 01/01/2026": `whether "01/02/2026" is dmy or mdy`, "15/03/26": "is dmy or ymd", "13/02/2026 02/13/2026": "mix orders",
	} {
		var sum OrderEvidence
		for date := range strings.FieldsSeq(dates) {
			var one OrderEvidence
			one.See([]byte(date))
			sum.Add(&one)
		}
		if order, err := sum.Order(); err == nil && string(order) != want || err != nil && (len(want) < 4 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v", dates, order, err)
		}
	}
}

func TestAngle(t *testing.T) {
	for cell, want := range map[string]float64{
		"25.5N": 25.5, "s 25,5": -25.5, "25.5° S": -25.5, "-25.5S": -25.5, "25.5°": 25.5, "(25.5)": -25.5, "25.5-": -25.5, "25°30'N": 25.5, `-0°30′36″`: -0.51, "S25 30 36.0": -25.51, "25°30.6'": 25.51,
		"25.5E": 0, "-25.5N": 0, "N": 0, "25°61'N": 0, "25 30": 0, "NULL S": 0,
	} {
		if got, ok := NorthSouth.Angle([]byte(cell)); ok != (want != 0) || ok && math.Abs(got-want) > 1e-12 {
			t.Errorf("%s gives %v, %v", cell, got, ok)
		}
	}
}

func TestLocalTimesRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"UTC", "America/Chicago", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca"} {
		z := zone(t, name)
		at := time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)
		local := func(t time.Time) int64 {
			_, offset := t.In(z.location).Zone()
			return t.UnixMicro() + int64(offset)*second
		}
		for ; at.Year() < 2050; at = at.Add(time.Duration(rng.IntN(3000)-1000) * time.Minute) {
			if got := time.UnixMicro(z.Instant(local(at))); got.After(at) || local(got) != local(at) {
				t.Fatalf("%s: %v came back as %v", name, at, got.UTC())
			}
		}
	}
}

var strictRFC3339 = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

var layouts = []string{
	time.RFC3339Nano, time.RFC1123Z, time.RubyDate, time.ANSIC, time.DateTime, "02/01/2006 15:04:05.000", "2/1/2006 3:04:05 PM", "Jan 2, 2006 03:04:05.999 pm -07",
	"20060102T150405Z0700", "2 January 2006 15:04:05",
}

// A column, in which cells lean on those before them, must give what each cell gives alone, and what package time gives.
func FuzzTimes(f *testing.F) {
	f.Add("2026-01-02T03:04:05Z", "2026-01-02T23:59:59Z", int64(1767323045e6), int32(1e9))
	f.Add("2/1/2026 3:04:05 PM", "2/1/2026 3:59:05.5 PM", int64(0), int32(-1))
	f.Add("2026-01-02T03:04:05.25+01:00", "2026-01-02T24:04:05.25+01:00", int64(1e15), int32(7))
	f.Add("2026-01-02T03:04:05", "1767323045.5", int64(-1e15), int32(1e6))
	var r TimeReader
	style := Style{Order: DayFirst}
	f.Fuzz(func(t *testing.T, first, second string, micros int64, step int32) {
		cells, layout := []string{first, second, first}, layouts[uint32(step)%uint32(len(layouts))]
		for _, at := range []int64{micros % 3e16, micros%3e16 + int64(step)} {
			cells = append(cells, time.UnixMicro(at).In(time.FixedZone("", int(step%12)*3600)).Format(layout))
		}
		got, local, bad := make([]int64, len(cells)), make([]bool, len(cells)), make([]bool, len(cells))
		r.Read(style, cellsOf(cells...), got, local, bad)
		east := make([]int32, len(cells))
		copy(east, r.East)
		for i, cell := range cells {
			if want, ok := style.Time([]byte(cell)); (Moment{got[i], east[i], local[i]}) != want || bad[i] == ok {
				t.Fatalf("%q gives %d, bad %v, in a column and %v, ok %v, alone", cell, got[i], bad[i], want, ok)
			}
			want, err := time.Parse(map[bool]string{true: time.RFC3339Nano, false: layout}[i < 3], cell)
			if valid := err == nil && want.Year() > 0 && InRange(want.UnixMicro()); (i >= 3 || strictRFC3339.MatchString(cell)) && (bad[i] == valid || valid && got[i] != want.UnixMicro()) {
				t.Fatalf("%q gives %d, bad %v; package time gives %v, %v", cell, got[i], bad[i], want, err)
			}
			if n, err := strconv.ParseInt(cell, 10, 64); err == nil && 0 <= n && n < 1e11 && got[i] != n*1e6 {
				t.Fatalf("%q gives %d", cell, got[i])
			}
		}
	})
}

func FuzzDegrees(f *testing.F) {
	for _, seed := range []string{"25.5", "-121,123456", " 1e1 ", "+.5", "25.033912345678901", "", "NULL", "north", "0x1p2", "1.2.3", "--1", "inf"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		got, bad := make([]float64, 1), make([]bool, 1)
		NorthSouth.Degrees(cellsOf(cell), got, bad)
		if _, plain := Number([]byte(cell)); !plain && (strings.ContainsAny(cell, "nNsS°º (") || strings.HasSuffix(strings.TrimSpace(cell), "-")) || strings.Contains(cell, "−") {
			return // package strconv knows no such forms
		}
		want, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(cell), ",", "."), 64)
		switch {
		case IsNull([]byte(strings.TrimSpace(cell))):
			want, err = math.NaN(), nil
		case strings.ContainsAny(cell, "xX_") || err != nil && want == 0:
			want, err = math.NaN(), strconv.ErrSyntax
		default:
			err = nil // too large a number is out of range, not unreadable
		}
		if bad[0] != (err != nil) || got[0] != want && (!math.IsNaN(got[0]) || !math.IsNaN(want)) {
			t.Fatalf("%q gives %v, bad %v; want %v, %v", cell, got[0], bad[0], want, err)
		}
	})
}

func TestLongDecimalsRoundAsStrconvDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		digits := strconv.FormatUint(rng.Uint64()>>rng.IntN(64), 10)
		if rng.IntN(2) == 0 { // at or next to a tie
			digits = strconv.FormatUint((1<<53+rng.Uint64N(1<<53)|1)*[]uint64{1, 5, 25, 125}[rng.IntN(4)]+rng.Uint64N(2), 10)
		}
		point := rng.IntN(len(digits) + 1)
		cell := []string{"", "-", "0"}[rng.IntN(3)] + digits[:point] + "." + digits[point:]
		want, _ := strconv.ParseFloat(cell, 64)
		if got, ok := Number([]byte(cell)); !ok || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s gives %v, want %v", cell, got, want)
		}
	}
}
