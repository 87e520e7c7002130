package parse

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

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
			"2026-01-02 11:04:05+08", "2026-01-02 11:04:05 +0800", "20260102040405",
			"1767323045", "1767323045.0", "1767323045000", "1767323045000000", "1767323045000000999", "1.767323045e9", "+1767323045",
		},
		"2026-01-02T03:04:05.123456Z": {"2026-01-02T03:04:05.1234569Z", "2026-01-02T03:04:05,123456Z", "1767323045.123456", "1767323045123.456"},
		"2026-01-02T03:04:05.1Z":      {"1767323045.099999905"},
		"2026-01-02T03:04:00Z":        {"202601020404", "2026-01-02T03:04Z", "2026-01-02T03:03:60Z"},
		"2024-02-28T23:00:00Z":        {"2024-02-29"},
		"1969-12-31T23:59:58.5Z":      {"-1.5"},
		"2026-10-25T00:30:00Z":        {"2026-10-25 02:30:00"}, // the repeated hour
		"2026-03-29T01:30:00Z":        {"2026-03-29 02:30:00"}, // the skipped hour
		"missing":                     {"", "  ", "NULL", "NaN", "NA", `\N`},
		"bad": {
			"2026-02-29", "2026-13-01", "2026-01-02T24:00:00", "2026-01-02T03:60:00", "0000-01-01", "2026-01-02T03:04:05+25:00", "2026-01-02T03:04:05 PM",
			"01/02/2026", "12:30:00", "20261340000000", "1e30", "0x10", "1_0", "1,5", "-", ".", "yesterday",
		},
	} {
		for _, cell := range cells {
			micros, ok := paris.Time([]byte(cell))
			got := time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
			if !ok {
				got = "bad"
			} else if micros == NoTime {
				got = "missing"
			}
			if got != want {
				t.Errorf("Time(%q) = %s, want %s", cell, got, want)
			}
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

func FuzzTimes(f *testing.F) {
	f.Add("2026-01-02T03:04:05Z", "2026-01-02T23:59:59Z")
	f.Add("2026-03-08 01:04:05", "2026-03-08 03:04:05")
	f.Add("2026-01-02T03:04:05.25+01:00", "2026-01-02T24:04:05.25+01:00")
	f.Add("2026-01-02T03:04:05", "1767323045.5")
	z := zone(f, "America/Chicago")
	f.Fuzz(func(t *testing.T, first, second string) {
		got, bad := make([]int64, 2), make([]bool, 2)
		z.Times(cellsOf(first, second), got, bad)
		for i, cell := range []string{first, second} {
			if want, ok := z.Time([]byte(cell)); got[i] != want || bad[i] == ok {
				t.Fatalf("%q gives %d, bad %v, in a column and %d, ok %v, alone", cell, got[i], bad[i], want, ok)
			}
			want, err := time.Parse(time.RFC3339Nano, cell)
			if valid := err == nil && want.Year() > 0; strictRFC3339.MatchString(cell) && (bad[i] == valid || valid && got[i] != want.UnixMicro()) {
				t.Fatalf("%q gives %d, bad %v; package time gives %v, %v", cell, got[i], bad[i], want, err)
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
		Degrees(cellsOf(cell), got, bad)
		want, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(cell), ",", "."), 64)
		switch {
		case isNull([]byte(strings.TrimSpace(cell))):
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
