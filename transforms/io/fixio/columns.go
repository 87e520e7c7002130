package fixio

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// None says not to use an id or a city column, when given as its name.
const None = "none"

// Columns name the columns that a fix is made from.
type Columns struct {
	ID   string `json:"id,omitempty"`
	Time string `json:"time"`
	Lat  string `json:"lat"`
	Lon  string `json:"lon"`
	City string `json:"city,omitempty"`
}

// A role is what a column is used for.
type role int

const (
	idRole role = iota
	timeRole
	latRole
	lonRole
	cityRole
	roles
)

func (c *Columns) of(r role) *string {
	return [roles]*string{&c.ID, &c.Time, &c.Lat, &c.Lon, &c.City}[r]
}

func (r role) String() string {
	return [roles]string{"id", "time", "latitude", "longitude", "city"}[r]
}

func (r role) flag() string {
	return "--" + [roles]string{"id", "time", "lat", "lon", "city"}[r] + "-column"
}

func (r role) optional() bool { return r == idRole || r == cityRole }

// usualNames ranks the names of each role's column, squashed. Two columns of the best rank leave the choice in doubt.
var usualNames = [roles][]string{
	idRole: {
		`vehicleid vehid userid deviceid trackerid assetid unitid driverid taxiid cabid busid truckid carid bikeid vesselid shipid
		 aircraftid animalid personid mmsi icao24 individuallocalidentifier vehicleref`,
		`vehicle user device tracker unit driver taxi bus truck car vessel ship aircraft animal
		 uid imei vin plate licenseplate vehicleno vehiclenumber imo callsign taglocalidentifier`,
		`tripid trackid trajid trajectoryid journeyid tid`,
		`objectid`, // a row number, in exports from a GIS
		`id`,
	},
	timeRole: {
		`timestamp datetime basedatetime timestamputc datetimeutc timeutc utctime gpstime gpstimestamp fixtime eventtime positiontime
		 recordedat recordedattime devicetime timestampms unixtime epoch ts`,
		`time t`,
		`date createdat`,
	},
	latRole:  {`latitude lat locationlat gpslat gpslatitude latdeg latitudedeg decimallatitude positionlat positionlatitude`, `y`},
	lonRole:  {`longitude lon lng long locationlong locationlon gpslon gpslng gpslongitude londeg longitudedeg decimallongitude positionlong positionlongitude`, `x`},
	cityRole: {`city cityname`, `town municipality`},
}

type ranking struct {
	role role
	rank int
}

var rankings = func() map[string]ranking {
	m := map[string]ranking{}
	for r, ranks := range usualNames {
		for rank, names := range ranks {
			for name := range strings.FieldsSeq(names) {
				m[name] = ranking{role(r), rank}
			}
		}
	}
	return m
}()

// squash makes "Vehicle ID", "vehicle_id" and "vehicleId" alike.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// looksLikeID matches names that might be the id without being a usual one.
var looksLikeID = regexp.MustCompile(`(?i:(^|[^a-z])(id|identifier)($|[^a-z])|^name$)|[a-z](Id|ID)$`)

// choose sets the file's columns from its header.
func (f *File) choose(header []string, given Columns) error {
	for i := range header {
		header[i] = strings.TrimSpace(header[i])
	}
	width := len(header)
	all, constants := withPartitions(header, f.Path)
	places := &f.Layout.Places
	*places = [roles]int{-1, -1, -1, -1, -1}
	for r := range roles { // named columns first, so that no other role takes them
		if name := *given.of(r); name != "" {
			if err := f.take(r, r.mayUse(all, width), name); err != nil {
				return err
			}
		}
	}
	for _, r := range []role{latRole, lonRole, timeRole, idRole, cityRole} {
		if *given.of(r) == "" {
			if err := f.recognise(r, r.mayUse(all, width), width); err != nil {
				return err
			}
		}
	}
	for r, place := range places {
		if place >= 0 {
			*f.Columns.of(role(r)) = all[place]
		}
	}
	for r, constant := range map[role]*string{idRole: &f.ID, cityRole: &f.City} {
		if places[r] >= width {
			*constant, places[r] = constants[places[r]-width], -1
		}
	}
	if date := slices.IndexFunc(header, func(h string) bool { return squash(h) == "date" }); date >= 0 && date != places[timeRole] {
		f.Layout.DateColumn = header[date]
	}
	return nil
}

// mayUse leaves out the columns that folders stand for, which start at width, unless the role is an id or a city.
func (r role) mayUse(header []string, width int) []string {
	if r.optional() {
		return header
	}
	return header[:width]
}

// withPartitions adds the columns that Hive-style folders such as city=Paris stand for, and returns their values.
func withPartitions(header []string, path string) (all, values []string) {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		name, value, ok := strings.Cut(folder, "=")
		if !ok || slices.ContainsFunc(header, func(h string) bool { return squash(h) == squash(name) }) {
			continue
		}
		if plain, err := url.PathUnescape(value); value == "__HIVE_DEFAULT_PARTITION__" {
			value = ""
		} else if err == nil {
			value = plain
		}
		header, values = append(header, name), append(values, value)
	}
	return header, values
}

func (f *File) take(r role, header []string, name string) error {
	found := matching(header, func(_ int, h string) bool { return h == name })
	if len(found) == 0 && (!r.optional() || name != None) {
		found = matching(header, func(_ int, h string) bool { return squash(h) != "" && squash(h) == squash(name) })
		if len(found) == 0 {
			return fmt.Errorf("has no column %q (%s); its columns are %s", name, r.flag(), quoted(header, nil))
		}
	}
	switch {
	case len(found) > 1:
		return fmt.Errorf("has %d columns named %q (%s); rename all but one", len(found), name, r.flag())
	case len(found) == 1:
		if other := role(slices.Index(f.Layout.Places[:], found[0])); other >= 0 && (other != idRole || r != cityRole) {
			return fmt.Errorf("%s and %s both name the column %q", other.flag(), r.flag(), name)
		}
		f.Layout.Places[r] = found[0]
	}
	return nil
}

func (f *File) recognise(r role, header []string, width int) error {
	free := func(i int) bool { return !slices.Contains(f.Layout.Places[:], i) }
	ranked := func(header []string, from, to int) []int {
		return matching(header, func(i int, h string) bool {
			got, known := rankings[squash(h)]
			return known && got.role == r && from <= got.rank && got.rank <= to && free(i)
		})
	}
	for rank := range usualNames[r] {
		found := ranked(header, rank, rank)
		if len(found) > 0 && found[0] >= width { // a folder never overrules the file unasked
			found = append(found, ranked(header[:width], rank, len(usualNames[r]))...)
		}
		if len(found) > 1 {
			return fmt.Errorf("the %v could be any of %s; choose one with %s", r, quoted(header, found), r.flag())
		}
		if len(found) == 1 {
			f.Layout.Places[r] = found[0]
			return nil
		}
	}
	if !r.optional() {
		err := fmt.Errorf("found no %v column among %s; name it with %s", r, quoted(header, nil), r.flag())
		if f.Format == CSV && !slices.ContainsFunc(header, func(h string) bool { return rankings[squash(h)].role != idRole }) {
			return fmt.Errorf("%w, or if that line is not the header, make the header the first line", err)
		}
		return err
	}
	if found := matching(header[:width], func(i int, h string) bool { return looksLikeID.MatchString(h) && free(i) }); r == idRole && len(found) > 0 {
		return fmt.Errorf("the id could be %s; name it with --id-column, or pass --id-column %s if each file is one track", quoted(header, found), None)
	}
	return nil
}

func matching(header []string, match func(int, string) bool) (places []int) {
	for i, name := range header {
		if match(i, name) {
			places = append(places, i)
		}
	}
	return places
}

// quoted lists the columns at the given places, or all of them, in a length that fits a message.
func quoted(header []string, places []int) string {
	var names []string
	for i, name := range header {
		if places == nil || slices.Contains(places, i) {
			names = append(names, name)
		}
	}
	return files.Quoted(names)
}
