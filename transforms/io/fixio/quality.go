package fixio

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/internal/track"
)

// This file finds and reads the columns that say how good a fix is.

// A qualityColumn is one that is in use.
type qualityColumn struct {
	Place int
	Kind  track.Quality
}

func roleOf(kind track.Quality) role { return roles + role(kind) }

func (r role) quality() (_ track.Quality, is bool) { return track.Quality(r - roles), r >= roles }

func (c *Columns) ofQuality(kind track.Quality) *string {
	return [track.Qualities]*string{&c.Accuracy, &c.HDOP, &c.Valid, &c.Outlier}[kind]
}

func qualityFlag(kind track.Quality) string {
	return "--" + [track.Qualities]string{"accuracy", "hdop", "valid", "outlier"}[kind] + "-column"
}

func (f *File) chooseQuality(p *Params, header []string) error {
	f.Layout.Limits, _ = track.QualityLimitsOf(p.MaxAccuracy, p.MaxHDOP) // Inspect has checked them
	for kind := range track.Qualities {
		places, err := f.findQuality(kind, *p.Columns.ofQuality(kind), header)
		if err != nil {
			return err
		}
		var names []string
		for _, place := range places {
			f.Layout.Quality = append(f.Layout.Quality, qualityColumn{place, kind})
			names = append(names, header[place])
		}
		*f.Columns.ofQuality(kind) = strings.Join(names, ",")
	}
	return nil
}

func (f *File) findQuality(kind track.Quality, given string, header []string) ([]int, error) {
	_, taken := f.Layout.used()
	usable := func(place int) bool { return !slices.Contains(taken, place) && f.canPlay(roleOf(kind), place) }
	switch {
	case given == None:
		return nil, nil
	case given != "":
		found := placesNamed(header, len(header), given)
		if len(found) != 1 || !usable(found[0]) {
			return nil, fmt.Errorf("has no one column %q (%s) of numbers or text that is free to use; its columns are %s", given, qualityFlag(kind), quoted(header, nil))
		}
		return found, nil
	case kind == track.Outlier && slices.ContainsFunc(header, func(h string) bool { return squash(h) == "manuallymarkedvalid" }):
		return nil, nil // In Movebank that overrules an outlier's mark, and the column "visible" has the outcome.
	}
	return matching(header, func(place int, name string) bool {
		return kind.Names(squash(ofPosition.ReplaceAllString(name, ""))) && usable(place)
	}), nil
}

// ofPosition matches the start of a nested name that is about the position, unlike that of speed.accuracy.
var ofPosition = regexp.MustCompile(`(?i)^(.*\.)?(coords|position|location|gps|gnss|fix|attributes|properties)\.`)

// doubt notes what a quality column says against a row. A mark outranks a low accuracy, whichever column comes first.
func (d *decoded) doubt(row int, reason track.Reason) {
	if reason != track.None && d.doubts[row] != track.MarkedInvalid {
		d.doubts[row] = reason
	}
}

func (d *decoded) parseQuality(kind track.Quality, cells text.Cells) {
	for row := range cells.Spans {
		d.doubt(row, d.file.Layout.Limits.Judge(kind, cells.At(row)))
	}
}

// qualityDecoder returns nil for the types that are read by way of text, or not at all.
func qualityDecoder(r role, column *schema.Column) decoder {
	kind, _ := r.quality()
	_, isDecimal := column.LogicalType().(schema.DecimalLogicalType)
	switch physical := column.PhysicalType(); {
	case physical == parquet.Types.Boolean:
		return asText(r, strconv.AppendBool)
	case physical == parquet.Types.Double:
		return &numberJudge[float64]{kind: kind}
	case physical == parquet.Types.Float:
		return &numberJudge[float32]{kind: kind}
	case physical == parquet.Types.Int64 && !isDecimal:
		return &numberJudge[int64]{kind: kind}
	}
	return nil
}

// A numberJudge spares a quality column of numbers the way through text.
type numberJudge[T float32 | float64 | int64] struct {
	spelt[T]
	kind track.Quality
}

func (d *numberJudge[T]) decode(into *decoded, n int) error {
	if err := d.Read(n); err != nil {
		return err
	}
	for row, x := range d.Batch {
		if reason := into.file.Layout.Limits.JudgeNumber(d.kind, float64(x)); reason != track.None && !d.IsNull(row) {
			into.doubt(row, reason)
		}
	}
	return nil
}
