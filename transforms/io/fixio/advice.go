package fixio

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/internal/reject"
	"github.com/trackbeam/trackbeam/transforms/io/internal/times"
)

const wrongEncoding = "its text is not in the encoding that it was read in, by default UTF-8; name the right one with --encoding, such as windows-1252 or big5"

// advise names the likely cause of many rows like this one.
func (c *collector) advise(row *reject.Row, i int, from origin, broken bool) string {
	columns, l := c.file.Columns, &c.file.Layout
	column := func(r role) string { return fmt.Sprintf("%q (%s)", *columns.of(r), r.flag()) }
	_, latIsLon := parse.EastWest.Angle([]byte(from.cell(latRole, i)))
	_, lonIsLat := parse.NorthSouth.Angle([]byte(from.cell(lonRole, i)))
	switch {
	case broken && c.file.Format == JSONL:
		return "it is not a JSON object"
	case broken:
		return "its cells do not line up with the header; check the file's delimiters and quotes"
	case c.garbled([]byte(row.ID)) || c.garbled([]byte(row.City)):
		return wrongEncoding
	case row.Reason == track.Inaccurate:
		return "if the file has its accuracy or HDOP in another unit, raise --max-accuracy or --max-hdop, or give --accuracy-column or --hdop-column as none"
	case row.Reason == track.MarkedInvalid:
		return "if the file means something else by its marks, give --valid-column or --outlier-column as none"
	case row.Reason == track.MissingID:
		return "check that the id is in " + column(idRole)
	case row.Time == parse.NoTime && times.Contradicts(l.Time, []byte(c.timeText(from, i))):
		return "give the order of its date with --date-order"
	case row.Time == parse.NoTime && columns.Date != "":
		return fmt.Sprintf("check that %s and %s make a time, and if they are in an unusual form, give it with --time-format", column(dateRole), column(timeRole))
	case row.Time == parse.NoTime && l.Time.Format != "":
		return fmt.Sprintf("check that %s holds times of the form %q (--time-format)", column(timeRole), l.Time.Format)
	case row.Time == parse.NoTime:
		return "check that " + column(timeRole) + " holds times, and if they are in an unusual form, give it with --time-format"
	case l.Points && row.Reason == track.Unreadable:
		return "check that " + column(latRole) + " holds points"
	case row.Reason == track.Unreadable && latIsLon && lonIsLat && strings.ContainsAny(from.cell(latRole, i), "EWew"):
		return explainRange(91, 0, columns)
	}
	cause := ""
	if row.Reason == track.OutOfRange && cmp.Or(l.Coordinates, Degrees) == Degrees {
		cause = explainRange(row.Lat, row.Lon, columns)
	}
	return cmp.Or(cause, fmt.Sprintf("check that %s and %s hold %s (--coordinates)", column(latRole), column(lonRole), cmp.Or(l.Coordinates, "decimal degrees")))
}

// roundedID matches a long number that a spreadsheet has saved.
var roundedID = regexp.MustCompile(`^\d\.\d{1,6}E\+\d\d$`)

// startsOtherTable reports whether a row is a header that does not have the position where the file's own has.
func (c *collector) startsOtherTable(line string, from origin, i int) bool {
	own := c.file.Columns
	return !strings.ContainsAny(line, "0123456789") && own.isHeader(strings.Split(line, string(c.file.Dialect.Delimiter))) &&
		(squash(from.cell(latRole, i)) != squash(own.Lat) || squash(from.cell(lonRole, i)) != squash(own.Lon))
}

// note counts a rejected row under its reason, and as a sign of a misread file if it is one.
func (c *collector) note(row *reject.Row, i int, from origin, broken bool) {
	add := func(to *Finding) {
		if to.Rows++; to.Rows == 1 {
			to.Position, to.Text, to.Advice = row.Position, text.Shorten(row.Text, 120), c.advise(row, i, from, broken)
		}
	}
	file := c.census.file(c.file.Path)
	found := file.Rejected[row.Reason.String()]
	add(&found)
	file.Rejected[row.Reason.String()] = found
	switch {
	case row.Reason == track.Unreadable && !c.unreadable[i]:
		add(&file.Garbled)
	case row.Reason == track.MarkedInvalid && c.doubts[i] == track.MarkedInvalid:
		add(&file.Marked)
	case row.Reason == track.OutOfRange && math.Abs(row.Lat) <= 90 && row.Lon > 180 && row.Lon <= 360:
		// Dirt jumps about or stays at one value. A vehicle creeps.
		if step := math.Abs(row.Lon - c.lastEast[c.ids[i]]); step > 0 && step < 0.1 {
			add(&file.Eastward)
		}
		c.lastEast[c.ids[i]] = row.Lon
	}
}
