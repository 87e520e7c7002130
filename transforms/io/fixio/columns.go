package fixio

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// None says not to use a column that a fix can do without, when given as its name.
const None = "none"

// Columns name the columns that a fix is made from.
type Columns struct {
	ID   string `json:"id,omitempty"`
	Date string `json:"date,omitempty"` // where the time is only a clock
	Time string `json:"time"`
	Lat  string `json:"lat"`
	Lon  string `json:"lon"`
	City string `json:"city,omitempty"`

	// These say how good a fix is. Each may be None. Inspect joins the names with commas where it finds several of a kind.
	Accuracy string `json:"accuracy,omitempty"` // metres
	HDOP     string `json:"hdop,omitempty"`
	Valid    string `json:"valid,omitempty"`   // false marks a bad fix
	Outlier  string `json:"outlier,omitempty"` // true marks one
}

// A role is what a column is used for.
type role int

const (
	idRole role = iota
	dateRole
	timeRole
	latRole
	lonRole
	northRole // the hemisphere of the latitude
	eastRole
	cityRole
	segmentRole // of a GPX track
	roles       // their number; from here on, each stands for a kind of quality column
)

func (c *Columns) of(r role) *string {
	return [roles]*string{&c.ID, &c.Date, &c.Time, &c.Lat, &c.Lon, new(string), new(string), &c.City, new(string)}[r]
}

func (r role) String() string {
	return [roles]string{"id", "date", "time", "latitude", "longitude", "hemisphere", "hemisphere", "city"}[r]
}

func (r role) flag() string {
	return "--" + [roles]string{"id", "date", "time", "lat", "lon", "lat", "lon", "city"}[r] + "-column"
}

func (r role) optional() bool { return r == idRole || r == cityRole }

// usualNames ranks the names of each role's column, squashed. Two columns of the best rank leave the choice in doubt.
var usualNames = [roles][]string{
	idRole: {
		`vehicleid vehid userid deviceid trackerid assetid unitid driverid taxiid cabid busid truckid carid bikeid vesselid shipid
		 aircraftid animalid personid mmsi icao24 individuallocalidentifier vehicleref`,
		`vehicle user device tracker driver taxi bus truck car vessel ship aircraft animal
		 uid imei vin plate licenseplate vehicleno vehiclenumber imo callsign taglocalidentifier`,
		`tripid trackid trajid trajectoryid journeyid tid`,
		`objectid`, // a row number, in exports from a GIS
		`id unit`,  // a row number, or km/h
	},
	timeRole: {
		`timestamp datetime basedatetime timestamputc datetimeutc timeutc utctime gpstime gpstimestamp fixtime eventtime positiontime
		 recordedat recordedattime timestampms unixtime epoch ts`,
		`devicetime`, // of the report, which may be later than its fix
		`time t zeit heure hora 時間 时间`,
		`date createdat`,
	},
	latRole: {`latitude lat locationlat gpslat gpslatitude latdeg latitudedeg decimallatitude positionlat positionlatitude
 latitudee7 late7 geometrycoordinates1 緯度 纬度`, `y`},
	lonRole: {`longitude lon lng long locationlong locationlon gpslon gpslng gpslongitude londeg longitudedeg decimallongitude positionlong positionlongitude
 longitudee7 lone7 lnge7 geometrycoordinates0 經度 经度`, `x`},
	cityRole: {`city cityname`, `town municipality`},
}

// The columns that complete another have one rank.
var companions = [roles]*regexp.Regexp{
	dateRole:  regexp.MustCompile(`^((gps|utc|local|fix|event)?date(utc|local)?|day|datum|fecha|日期)$`),
	northRole: regexp.MustCompile(`^(ns(indicator)?|northsouth|(gps)?lat(itude)?(dir|direction|hem|hemisphere|ref|ns))$`),
	eastRole:  regexp.MustCompile(`^(ew(indicator)?|eastwest|(gps)?(lon|lng|long|longitude)(dir|direction|hem|hemisphere|ref|ew))$`),
}

type ranking struct {
	role role
	rank int
}

var rankings = func() map[string]ranking {
	m := map[string]ranking{}
	for r, lists := range usualNames {
		for rank, names := range lists {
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

// decoration matches a unit, as in "Latitude (WGS 84)", and what GeoJSON puts before a name.
var decoration = regexp.MustCompile(`\s*[(\[].*[)\]]\s*$|^properties\.`)

// rankOf puts a decorated name after the plain one, and the last part of a nested name after all others.
func rankOf(name string) (ranking, bool) {
	if got, known := rankings[squash(name)]; known || !strings.ContainsAny(name, "([.") {
		return ranking{got.role, 2 * got.rank}, known
	}
	if got, known := rankings[squash(decoration.ReplaceAllString(name, ""))]; known {
		return ranking{got.role, 2*got.rank + 1}, true
	}
	got, known := rankings[squash(name[strings.LastIndexByte(name, '.')+1:])]
	return ranking{got.role, ranks - 1}, known && !got.role.optional()
}

const ranks = 12

// numberOf returns the number that a column is given by, or 0.
func numberOf(name string) int {
	n, _ := strconv.Atoi(name)
	return max(n, 0)
}

// isHeader reports whether some cells name the latitude and the longitude.
func (c Columns) isHeader(cells []string) bool {
	names := func(r role) bool {
		given := *c.of(r)
		return slices.ContainsFunc(cells, func(cell string) bool {
			got, known := rankOf(cell)
			return known && got.role == r || given != "" && numberOf(given) == 0 && squash(cell) == squash(given)
		})
	}
	return len(cells) > 1 && names(latRole) && names(lonRole) && !c.lacksHeader(cells)
}

// lacksHeader reports whether the line that was taken for a header has a position in the columns given by number.
func (c Columns) lacksHeader(cells []string) bool {
	holds := func(axis parse.Hemispheres, given string) bool {
		n := numberOf(given)
		if n == 0 || n > len(cells) {
			return false
		}
		_, ok := axis.Angle([]byte(cells[n-1]))
		return ok
	}
	dated := false
	if n := numberOf(c.Time); n > 0 && n <= len(cells) {
		m, _ := parse.Style{Order: parse.DayFirst}.Time([]byte(cells[n-1]))
		dated = m.Micros > 1e14
	}
	return (dated || holds(parse.NorthSouth, c.Lat) && holds(parse.EastWest, c.Lon)) && !files.IsNumbered(cells)
}

// looksLikeID matches names that might be the id without being a usual one.
var looksLikeID = regexp.MustCompile(`(?i:(^|[^a-z])(id|identifier)($|[^a-z])|^name$)|[a-z](Id|ID)$`)

// choose sets the file's columns from its header. Whether a column of dates is needed is left to settleTimes.
func (f *File) choose(p *Params) error {
	given := p.Columns
	if f.Format == CSV && given.lacksHeader(f.Header()) {
		if f.UseNoHeader(); given.ID == "" && len(f.Header()) > 3 {
			return fmt.Errorf("has no header; give the number of the id with --id-column, or %s if each file is one track", None)
		}
	}
	header := f.Header()
	for i := range header {
		header[i] = strings.TrimSpace(header[i])
	}
	width := len(header)
	all, constants := withPartitions(header, f.Path)
	places := &f.Layout.Places
	scratch.Fill(places[:], -1)
	for r := range roles { // named columns first, so that no other role takes them
		if name := *given.of(r); name != "" {
			if err := f.take(r, r.mayUse(all, width), width, name); err != nil {
				return err
			}
		}
	}
	geometry, crs := f.geometry()
	for _, r := range []role{latRole, lonRole, timeRole, idRole, cityRole} {
		if *given.of(r) != "" || r == lonRole && f.Layout.Points {
			continue
		}
		err := f.recognise(r, r.mayUse(all, width), width)
		if points := slices.Index(header, geometry); err != nil && r == latRole && geometry != "" && points >= 0 {
			places[r], f.Layout.Points, f.Columns.Lon = points, true, geometry
		} else if err != nil {
			return err
		}
	}
	if given.Date == "" {
		places[dateRole] = f.companion(dateRole, header, header[places[timeRole]])
	}
	places[northRole], places[eastRole] = f.companion(northRole, header, ""), f.companion(eastRole, header, "")
	if first, north, east := f.FirstRow(), places[latRole]+1, places[lonRole]+1; max(north, east) < len(first) && lettersOfSides.MatchString(first[north]+","+first[east]) {
		places[northRole], places[eastRole] = north, east
	}
	f.Layout.UTC = inUTC.MatchString(header[places[timeRole]])
	for r, place := range places {
		if place >= 0 && role(r) != dateRole {
			*f.Columns.of(role(r)) = all[place]
		}
	}
	for r, constant := range map[role]*string{idRole: &f.ID, cityRole: &f.City} {
		if places[r] >= width {
			*constant, places[r] = constants[places[r]-width], -1
		}
	}
	if f.Format == JSONL && given.City == "" && f.Columns.City == "" { // the first lines need not have every key
		places[cityRole] = f.AddKey("city")
	}
	if f.Format == GPX {
		places[segmentRole] = files.GPXSegment
	}
	return cmp.Or(f.chooseQuality(p, header), f.chooseCoordinates(p.Coordinates, geometry, crs))
}

var (
	lettersOfSides = regexp.MustCompile(`^ *[NS] *, *[EW] *$`)
	inUTC          = regexp.MustCompile(`(?i)(^|[^a-z]|time|stamp)(utc|gmt)($|[^a-z+-]|time|date)`)
)

// companion returns the place of the column that completes another, or -1. Of several dates, it takes the one that is
// named like the time.
func (f *File) companion(r role, header []string, time string) int {
	found := matching(header, func(place int, h string) bool {
		otherZone := r == dateRole && inUTC.MatchString(time) && strings.Contains(squash(h), "local")
		return companions[r].MatchString(squash(decoration.ReplaceAllString(h, ""))) && !slices.Contains(f.Layout.Places[:], place) && f.canPlay(r, place) && !otherZone
	})
	for _, name := range []string{strings.Replace(squash(time), "time", "date", 1), "date"} {
		if i := slices.IndexFunc(found, func(place int) bool { return squash(header[place]) == name }); i >= 0 {
			return found[i]
		}
	}
	if len(found) != 1 {
		return -1
	}
	return found[0]
}

func (f *File) chooseCoordinates(given Coordinates, geometry, crs string) (err error) {
	switch lat := f.Columns.Lat; {
	case geometry != "" && (lat == geometry || strings.HasPrefix(lat, geometry+".")) && given == "":
		f.Layout.Coordinates, err = coordinatesOf(crs)
	case strings.HasSuffix(squash(lat), "e7") && given == "":
		f.Layout.Coordinates = E7
	default:
		f.Layout.Coordinates = given
	}
	return err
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
		if value == files.NullFolder {
			value = ""
		}
		header, values = append(header, name), append(values, files.Unescape(value))
	}
	return header, values
}

func (f *File) take(r role, header []string, width int, name string) error {
	found := placesNamed(header, width, name)
	if r.optional() && name == None && !slices.Contains(header, None) {
		return nil
	}
	switch {
	case len(found) == 0:
		return fmt.Errorf("has no column %q (%s); its columns are %s", name, r.flag(), quoted(header, nil))
	case len(found) > 1:
		return fmt.Errorf("has %d columns named %q (%s); rename all but one", len(found), name, r.flag())
	}
	if other := role(slices.Index(f.Layout.Places[:], found[0])); other >= 0 && (other != idRole || r != cityRole) {
		return fmt.Errorf("%s and %s both name the column %q", other.flag(), r.flag(), name)
	}
	f.Layout.Places[r] = found[0]
	return nil
}

// placesNamed returns the columns that have a name exactly, or else loosely, or else as their number up to width.
func placesNamed(header []string, width int, name string) []int {
	found := matching(header, func(_ int, h string) bool { return h == name })
	if len(found) == 0 {
		found = matching(header, func(_ int, h string) bool { return squash(h) != "" && squash(h) == squash(name) })
	}
	if n := numberOf(name); len(found) == 0 && n > 0 && n <= width {
		return []int{n - 1}
	}
	return found
}

func (f *File) recognise(r role, header []string, width int) error {
	free := func(i int) bool { return !slices.Contains(f.Layout.Places[:], i) }
	rankedAs := make([]ranking, len(header))
	for i, name := range header {
		rankedAs[i].role = roles
		if got, known := rankOf(name); known && (got.rank < ranks-1 || i >= width || f.canPlay(r, i)) {
			rankedAs[i] = got
		}
	}
	ranked := func(header []string, from, to int) []int {
		return matching(header, func(i int, _ string) bool {
			got := rankedAs[i]
			return got.role == r && from <= got.rank && got.rank <= to && free(i)
		})
	}
	for rank := range ranks {
		found := ranked(header, rank, rank)
		if len(found) > 0 && found[0] >= width { // a folder never overrules the file unasked
			found = append(found, ranked(header[:width], rank, ranks)...)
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
		if !utf8.ValidString(strings.Join(header, "")) {
			return fmt.Errorf("%w; also, %s", err, wrongEncoding)
		} else if f.Format == CSV && !slices.ContainsFunc(header, func(h string) bool { return rankings[squash(h)].role != idRole }) {
			return fmt.Errorf("%w, or if the file has no header, give each column by its number from 1", err)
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
