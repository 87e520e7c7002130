package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A cell is the text of a JSON string or number, and is empty for null.
type cell string

func (c *cell) UnmarshalJSON(value []byte) error {
	if value[0] == '-' || '0' <= value[0] && value[0] <= '9' {
		*c = cell(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(c))
}

func (c cell) trimmed() []byte { return bytes.TrimSpace([]byte(c)) }

// Decode reads a JSON object with the keys id, time, lat, lon and perhaps city. Numbers may be strings. The time is an
// epoch or any form that files may have and that needs no other row to settle it; without an offset it is UTC.
func Decode(message []byte) (geo.Fix, error) {
	fix, _, err := decode(message)
	return fix, err
}

// qualityKeys are the optional ones that say how good a fix is.
type qualityKeys struct{ Accuracy, HDOP, Valid, Outlier json.RawMessage }

func (k qualityKeys) doubt(limits track.QualityLimits) track.Reason {
	judge := func(kind track.Quality, value []byte) track.Reason { return limits.Judge(kind, bytes.Trim(value, `"`)) }
	return cmp.Or(judge(track.Valid, k.Valid), judge(track.Outlier, k.Outlier), judge(track.Accuracy, k.Accuracy), judge(track.HDOP, k.HDOP))
}

func decode(message []byte) (geo.Fix, qualityKeys, error) {
	var m struct {
		ID, Time, Lat, Lon, City cell
		qualityKeys
	}
	if err := json.Unmarshal(message, &m); err != nil {
		return geo.Fix{}, qualityKeys{}, err
	}
	if !utf8.Valid(message) || max(len(m.ID), len(m.City)) > track.MostNameBytes {
		return geo.Fix{}, qualityKeys{}, errors.New("the text is not UTF-8, or the id or city is too long")
	}
	at, timeOK := parse.Style{}.Time(m.Time.trimmed())
	lat, latOK := parse.NorthSouth.Angle(m.Lat.trimmed())
	lon, lonOK := parse.EastWest.Angle(m.Lon.trimmed())
	if !timeOK || !latOK || !lonOK {
		return geo.Fix{}, qualityKeys{}, fmt.Errorf("cannot read the time %.40q or the position %.40q, %.40q", m.Time, m.Lat, m.Lon)
	}
	fix := geo.Fix{ID: string(m.ID), Lat: lat, Lon: lon, City: string(m.City)}
	if at.Micros != parse.NoTime {
		fix.Time = time.UnixMicro(at.Micros).UTC()
	}
	return fix, m.qualityKeys, nil
}
