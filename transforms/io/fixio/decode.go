package fixio

import (
	"bytes"
	"regexp"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/internal/track"
)

// decoded is a batch of rows as each format delivers it.
type decoded struct {
	file               *File
	idTexts, cityTexts text.Dictionary
	generation         int // of the dictionaries

	ids, cities       []uint32 // codes in the dictionaries
	times             []int64
	lats, lons        []float64
	local, unreadable []bool
	doubts            []track.Reason // what the quality columns say
	offsets           []int32        // these two are empty if there are only zeros
	segments          []uint8

	timeReader                   parse.TimeReader
	dateCells, timeCells, joined text.Cells // the second has no spans if the times did not come as text
}

// begin readies the batch for n rows, and fills the columns that the file lacks.
func (d *decoded) begin(n int) {
	d.ids, d.cities, d.times, d.local = scratch.Resize(d.ids, n), scratch.Resize(d.cities, n), scratch.Resize(d.times, n), scratch.Resize(d.local, n)
	d.lats, d.lons, d.unreadable, d.timeCells = scratch.Resize(d.lats, n), scratch.Resize(d.lons, n), scratch.Resize(d.unreadable, n), text.Cells{}
	clear(d.unreadable)
	d.doubts, d.offsets, d.segments = scratch.Zeros(d.doubts, n), nil, d.segments[:0]
	if d.file.Layout.Places[idRole] < 0 {
		scratch.Fill(d.ids, d.idTexts.Code([]byte(d.file.ID)))
	}
	if d.file.Layout.Places[cityRole] < 0 {
		scratch.Fill(d.cities, d.cityTexts.Code([]byte(d.file.City)))
	}
}

// parseCells decodes the column of a role from text. The roles come in their order.
func (d *decoded) parseCells(r role, cells text.Cells) {
	switch r {
	case idRole:
		d.idTexts.Codes(cells, d.ids)
	case cityRole:
		d.cityTexts.Codes(cells, d.cities)
	case dateRole:
		d.dateCells = cells
	case timeRole:
		if d.timeCells = cells; d.file.Layout.Places[dateRole] >= 0 {
			d.timeCells = d.join(d.dateCells, cells)
		}
		d.timeReader.Read(d.file.Layout.Time, d.timeCells, d.times, d.local, d.unreadable)
		d.offsets = d.timeReader.East
	case latRole:
		parse.NorthSouth.Degrees(cells, d.lats, d.unreadable)
	case lonRole:
		parse.EastWest.Degrees(cells, d.lons, d.unreadable)
	case northRole:
		takeSides(parse.NorthSouth, cells, d.lats)
	case eastRole:
		takeSides(parse.EastWest, cells, d.lons)
	case segmentRole:
		for row := range cells.Spans {
			number, _ := parse.Number(cells.At(row))
			d.segments = append(d.segments, uint8(int64(number)))
		}
	default:
		kind, _ := r.quality()
		d.parseQuality(kind, cells)
	}
}

func (d *decoded) noteOf(row int) (note track.Note) {
	if len(d.offsets) > 0 {
		note.Offset = d.offsets[row]
	}
	if len(d.segments) > 0 {
		note.Segment = d.segments[row]
	}
	return note
}

// midnight matches what programs without a type for dates put after one.
var midnight = regexp.MustCompile(`[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$`)

func (d *decoded) sinceMidnight(clock []byte) (time.Time, bool) {
	if d.file.Layout.Clock.Format == "" {
		return time.Time{}, false
	}
	return d.file.Layout.Clock.SinceMidnight(clock)
}

// join writes each date and clock as one cell, which is empty if either is missing.
func (d *decoded) join(dates, clocks text.Cells) text.Cells {
	buf, spans := d.joined.Buf[:0], d.joined.Spans[:0]
	for row := range dates.Spans {
		date, clock, lo := bytes.TrimSpace(dates.At(row)), bytes.TrimSpace(clocks.At(row)), len(buf)
		if bytes.IndexByte(date, ':') >= 0 {
			date = midnight.ReplaceAll(date, nil)
		}
		if !parse.IsNull(date) && !parse.IsNull(clock) {
			buf = append(append(buf, date...), ' ')
			if whole := len(clock) - len(bytes.TrimLeft(clock, "0123456789")); d.file.Layout.PadClock && whole < 6 {
				buf = append(buf, "000000"[whole:]...)
			}
			if at, ok := d.sinceMidnight(clock); ok {
				buf = at.AppendFormat(buf, clockLayout)
			} else {
				buf = append(buf, clock...)
			}
		}
		spans = append(spans, text.Span{Lo: uint32(lo), Hi: uint32(len(buf))})
	}
	d.joined = text.Cells{Buf: slices.Grow(buf, text.Padding), Spans: spans}
	return d.joined
}

// takeSides applies a column of hemispheres.
func takeSides(axis parse.Hemispheres, letters text.Cells, degrees []float64) {
	for row := range letters.Spans {
		if letter := bytes.TrimSpace(letters.At(row)); len(letter) > 0 && axis.Side(letter[0]) < 0 && degrees[row] > 0 {
			degrees[row] = -degrees[row]
		}
	}
}

func (d *decoded) degrees(r role) []float64 {
	if r == latRole {
		return d.lats
	}
	return d.lons
}

func (d *decoded) timeText(from origin, row int) string {
	if len(d.timeCells.Spans) > 0 {
		return string(d.timeCells.At(row))
	}
	return from.cell(timeRole, row)
}
