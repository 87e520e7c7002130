package files

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/trackbeam/trackbeam/internal/csvscan"
)

// The columns of a GPX file.
const (
	gpxTime = iota
	gpxLat
	gpxLon
	gpxTrack
	gpxHDOP
	GPXSegment // counts the file's segments that have points, from 0
	gpxColumns
)

// gpxTexts has the element whose text each column is, if there is one.
var gpxTexts = [gpxColumns][]string{
	gpxTrack: {"trk", "name"},
	gpxTime:  {"trk", "trkseg", "trkpt", "time"},
	gpxHDOP:  {"trk", "trkseg", "trkpt", "hdop"},
}

func (f *File) inspectGPX(head []byte) error {
	if !bytes.Contains(head, []byte("<gpx")) && !bytes.Contains(head, []byte(":gpx")) {
		return errors.New("is XML or HTML, but not GPX")
	}
	f.Format, f.header = GPX, []string{gpxTime: "time", gpxLat: "lat", gpxLon: "lon", gpxTrack: "track", gpxHDOP: "hdop", GPXSegment: "segment"}
	_, points, _ := bytes.Cut(head, []byte("<trkpt"))
	if _, time, found := bytes.Cut(points, []byte("<time>")); found { // which may spare a closer look at the times
		time, _, _ = bytes.Cut(time, []byte("<"))
		f.firstRow = []string{gpxTime: string(time)}
	}
	return nil
}

// scanGPX reads the points of tracks. Waypoints and routes are plans and marks, not fixes.
func (f *File) scanGPX(r io.Reader, t *table, places []int) error {
	const deepest = 100
	token := &io.LimitedReader{R: r} // which bounds what the decoder holds
	in := bufio.NewReaderSize(token, 32<<10)
	decoder, plain := xml.NewDecoder(in), plainPoints{in: in}
	decoder.CharsetReader = func(name string, r io.Reader) (io.Reader, error) {
		plain.in = nil // the decoder gets a buffer of its own
		encoding, err := htmlindex.Get(name)
		if err != nil || f.Encoding != "" {
			return r, err
		}
		return encoding.NewDecoder().Reader(r), nil
	}
	var cells [gpxColumns][]byte
	var open []string
	var offset int64
	var line []byte
	segments, newSegment := int64(0), true
	add := func() error {
		if newSegment {
			cells[GPXSegment] = strconv.AppendInt(cells[GPXSegment][:0], segments, 10)
			segments, newSegment = segments+1, false
		}
		for i, place := range places {
			t.addCell(i, cells[place])
		}
		line = append(append(append(append(append(line[:0], cells[gpxTime]...), ','), cells[gpxLat]...), ','), cells[gpxLon]...)
		return t.endRow(line, offset, true)
	}
	within := func(names ...string) bool { return len(open) == 1+len(names) && slices.Equal(open[1:], names) }
	for ended, afterPoint := false, false; ; {
		token.N = csvscan.MaxLine
		before := decoder.InputOffset() + plain.bytes
		if afterPoint && plain.next() {
			cells[gpxTime], cells[gpxLat], cells[gpxLon], offset = append(cells[gpxTime][:0], plain.time...), plain.lat, plain.lon, before+int64(plain.start)
			cells[gpxHDOP] = append(cells[gpxHDOP][:0], plain.hdop...)
			if err := add(); err != nil {
				return err
			}
			continue
		}
		next, err := decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			syntax.Line += plain.lines
		}
		afterPoint = false
		switch {
		case token.N == 0 || len(open) > deepest:
			return errors.New("has an XML element of more than 4 MiB, or more than 100 within each other")
		case errors.Is(err, io.EOF) && ended:
			return t.flush()
		case err != nil:
			return fmt.Errorf("the GPX file is cut short or damaged: %w", err)
		}
		switch next := next.(type) {
		case xml.StartElement:
			if open = append(open, next.Name.Local); within("trk") {
				cells[gpxTrack] = nil
			} else if within("trk", "trkseg") {
				newSegment = true
			} else if within("trk", "trkseg", "trkpt") {
				cells[gpxTime], cells[gpxLat], cells[gpxLon], offset = cells[gpxTime][:0], attribute(next, "lat"), attribute(next, "lon"), before
				cells[gpxHDOP] = cells[gpxHDOP][:0]
			}
		case xml.CharData:
			for column, path := range gpxTexts {
				if path != nil && within(path...) && len(cells[column]) < csvscan.MaxLine {
					cells[column] = append(cells[column], next...)
				}
			}
		case xml.EndElement:
			if afterPoint = within("trk", "trkseg", "trkpt"); afterPoint {
				if err := add(); err != nil {
					return err
				}
			}
			open = open[:len(open)-1]
			ended = len(open) == 0
		}
	}
}

func attribute(element xml.StartElement, name string) []byte {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return []byte(a.Value)
		}
	}
	return nil
}
