// Package track holds the rules that turn one id's fixes into steps and sums. docs/rules.md states them in words.
package track

import (
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/series"
	"github.com/trackbeam/trackbeam/internal/sphere"
)

// A Point is a position in degrees. A missing coordinate is NaN.
type Point = sphere.Point

// A Row is a fix. Its tag is its folded city, and perhaps a Note.
type Row = series.Row[Point]

// A Fix is a row that has left its track.
type Fix struct {
	Time int64
	Point
	Tag string
}

// MostNameBytes is the length of the longest id or city.
const MostNameBytes = 1024

// A Reason says why a row was rejected.
type Reason uint8

// The reasons, in the order in which they are tried.
const (
	None Reason = iota
	Unreadable
	MissingID
	MissingTime
	OutOfRange
	NullIsland
	MarkedInvalid
	Inaccurate
	DuplicateTime
	Spike
	Frozen
	NoPosition
	Late // this and the next only on a stream
	Future
	Reasons // their number
)

// String returns the reason as the rejected table and the summary spell it.
func (r Reason) String() string {
	return [Reasons]string{
		"", "unreadable", "missing_id", "missing_time", "out_of_range", "null_island", "marked_invalid", "inaccurate",
		"duplicate_time", "spike", "frozen", "no_position", "late", "future",
	}[r]
}

// LastOfRow is the last of the reasons that a row shows by itself, under rule 1.
const LastOfRow = Inaccurate

// RejectedMetrics is the namespace of the counters that are named after the reasons.
const RejectedMetrics = "trackbeam.rejected"

// unavailable is the position that AIS sends when it has none.
var unavailable = Point{Lat: 91, Lon: 181}

// Fault applies rule 1. The fault of the id is None, Unreadable or MissingID. That of the quality columns is None,
// MarkedInvalid or Inaccurate.
func Fault(unreadable bool, ofID Reason, time int64, p Point, ofQuality Reason) Reason {
	switch {
	case unreadable:
		return Unreadable
	case ofID != None:
		return ofID
	case time == parse.NoTime:
		return MissingTime
	case p == unavailable:
		return MarkedInvalid
	case p.Lat > 90 || p.Lat < -90 || p.Lon > 180 || p.Lon < -180:
		return OutOfRange
	case p.Lat == 0 && p.Lon == 0:
		return NullIsland
	}
	return ofQuality
}

// FoldCity returns the form in which city names are matched.
func FoldCity(name string) string {
	return norm.NFC.String(cases.Fold().String(strings.Join(strings.Fields(name), " ")))
}

// ChooseSpellings returns, by folded city, the spelling with most votes. Ties go to the first in byte order.
func ChooseSpellings(votes map[string]int64) map[string]string {
	chosen := map[string]string{}
	for spelling, n := range votes {
		city := FoldCity(spelling)
		if best, known := chosen[city]; !known || n > votes[best] || n == votes[best] && spelling < best {
			chosen[city] = spelling
		}
	}
	return chosen
}
