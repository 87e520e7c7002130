package files

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func pointsOf(r io.Reader) (rows []string, err error) {
	var t table
	t.reset(gpxColumns, func(records Records) error {
		for i := range records.Len() {
			line, offset := records.Line(i)
			rows = append(rows, fmt.Sprintf("%d %q %q %q %s", offset, line, records.Column(gpxTrack).At(i), records.Column(gpxHDOP).At(i), records.Column(GPXSegment).At(i)))
		}
		return nil
	})
	err = new(File).scanGPX(r, &t, []int{gpxTime, gpxLat, gpxLon, gpxTrack, gpxHDOP, GPXSegment})
	return rows, err
}

// With one byte at a time nothing is ever buffered, and so the XML decoder reads every point.
func FuzzPlainPointsAreWhatTheDecoderReads(f *testing.F) {
	for _, point := range []string{
		"\r\n <trkpt lon=\"2\" lat=\"-1.5\">\n<ele>3</ele><time>2026-01-01T00:00:01Z</time></trkpt>",
		`<trkpt lat="1" lon="2"><extensions><g:hr>9</g:hr><time>1</time></extensions></trkpt>`,
		`<trkpt lat="1" lon="2"><g:time>1</g:time><time>2</time><time>3<a>4</a>5</time></trkpt>`,
		`<trkpt lat="1" lon="2"><hdop>1.5</hdop></trkpt></trkseg><trkseg><trkpt lat="1" lon="2"><g:hdop>9</g:hdop></trkpt>`,
		`<trkpt lat="1" lat="2"><time>&amp;<!-- --></time></trkpt><trkpt lat="1" lon="2"/>`,
		"\n\n<trkpt lat=\"1\" lon=\"2\"><a></b></trkpt>",
	} {
		f.Add(point)
	}
	f.Fuzz(func(t *testing.T, point string) {
		const usual = "\n<trkpt lat=\"3\" lon=\"4\"><time>5</time></trkpt>"
		text := "<gpx><trk><name>n</name><trkseg>" + usual + usual + point + usual + "</trkseg></trk></gpx>"
		got, want := fmt.Sprint(pointsOf(strings.NewReader(text))), fmt.Sprint(pointsOf(iotest.OneByteReader(strings.NewReader(text))))
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
