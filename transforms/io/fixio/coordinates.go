package fixio

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/text"
)

// Coordinates are a way to write positions as numbers.
type Coordinates string

// The ways.
const (
	Degrees     Coordinates = "degrees" // the default
	E7          Coordinates = "e7"      // degrees times 1e7
	E6          Coordinates = "e6"
	Semicircles Coordinates = "semicircles"  // 2^31 to 180 degrees, as in Garmin's FIT files
	East360     Coordinates = "0-360"        // degrees, with longitudes that run east all the way round
	NMEA        Coordinates = "ddmm"         // degrees times 100, plus minutes
	WebMercator Coordinates = "web-mercator" // metres in EPSG:3857
)

func (c Coordinates) validate() error {
	switch c {
	case "", Degrees, E7, E6, Semicircles, East360, NMEA, WebMercator:
		return nil
	}
	return fmt.Errorf("unknown coordinates %q: use degrees, e7, e6, semicircles, 0-360, ddmm or web-mercator", string(c))
}

// toDegrees converts in place.
func (c Coordinates) toDegrees(lats, lons []float64) {
	const radius = 6378137
	// Rounding gives the bits that the same position has in decimal degrees.
	round := func(x float64) float64 { return math.Round(x*1e10) / 1e10 }
	minutes := func(x float64) float64 {
		if whole := math.Trunc(x / 100); math.Abs(x-100*whole) < 60 {
			return round(whole + (x-100*whole)/60)
		}
		return x * math.Inf(1)
	}
	for i := 0; i < len(lats) && c != "" && c != Degrees; i++ {
		switch lat, lon := lats[i], lons[i]; {
		case c == E7:
			lats[i], lons[i] = lat/1e7, lon/1e7
		case c == E6:
			lats[i], lons[i] = lat/1e6, lon/1e6
		case c == Semicircles:
			lats[i], lons[i] = lat*180/(1<<31), lon*180/(1<<31)
		case c == NMEA:
			lats[i], lons[i] = minutes(lat), minutes(lon)
		case c == WebMercator:
			lats[i], lons[i] = round(math.Atan(math.Sinh(lat/radius))*180/math.Pi), round(lon/radius*180/math.Pi)
		case lon > 180 && lon <= 360:
			lons[i] = round(lon - 360)
		}
	}
}

// explainRange names the likely cause of a position that is out of range.
func explainRange(lat, lon float64, columns Columns) string {
	y, x := math.Abs(lat), math.Abs(lon)
	whole := y == math.Trunc(y) && x == math.Trunc(x)
	const projected = "projected metres: give --coordinates web-mercator if they are EPSG:3857, and otherwise convert them to WGS 84"
	switch {
	case lat == 91 && lon == 181:
		return "that is how AIS writes a position that is not known; raise --max-bad to leave such rows out"
	case whole && x > 360 && squash(columns.Lat) == "positionlat":
		return "these look like Garmin's semicircles; give --coordinates semicircles"
	case y <= 180 && x <= 90:
		return fmt.Sprintf("latitude and longitude look swapped; try --lat-column %q --lon-column %q", columns.Lon, columns.Lat)
	case y <= 90 && lon <= 360 && lon > 0:
		return "the longitudes seem to run from 0 to 360; give --coordinates 0-360"
	case y <= 180 && x <= 180 || math.IsNaN(x+y):
	case y <= 9000 && x <= 18000 && math.Mod(y, 100) < 60 && math.Mod(x, 100) < 60:
		return "these look like NMEA's degrees and minutes; give --coordinates ddmm"
	case whole && y <= 90e7 && x <= 180e7 && (y > 90e6 || x > 180e6):
		return "these look like E7 integers; give --coordinates e7, or semicircles if they are from a FIT file"
	case whole && y <= 90e6 && x <= 180e6 && max(x, y) > 2.1e7:
		return "these look like E6 or E7 integers; give --coordinates e6 or e7"
	case whole && max(x, y) <= 2.1e7:
		return "these look like E6 or E7 integers (--coordinates e6 or e7), or " + projected
	case max(x, y) <= 5e7:
		return "these look like " + projected
	}
	return ""
}

// pointOf reads a point in well-known binary, with any further dimensions or SRID. No bytes are a blank.
func pointOf(wkb []byte) (lat, lon float64, ok bool) {
	const hasSRID, point = 1 << 29, 1
	if len(wkb) < 21 || wkb[0] > 1 {
		return math.NaN(), math.NaN(), len(wkb) == 0
	}
	order := [...]binary.ByteOrder{binary.BigEndian, binary.LittleEndian}[wkb[0]]
	kind, rest := order.Uint32(wkb[1:]), wkb[5:]
	if kind&hasSRID != 0 {
		rest = rest[4:]
	}
	if kind&0xffff%1000 != point || len(rest) < 16 {
		return math.NaN(), math.NaN(), false
	}
	return math.Float64frombits(order.Uint64(rest[8:])), math.Float64frombits(order.Uint64(rest)), true
}

// geometry returns the name of a Parquet file's column of shapes, if it has one, and its reference system.
func (f *File) geometry() (name, crs string) {
	var geo struct {
		Primary string `json:"primary_column"`
		Columns map[string]struct{ CRS json.RawMessage }
	}
	if json.Unmarshal([]byte(f.Geo()), &geo) == nil {
		return geo.Primary, string(geo.Columns[geo.Primary].CRS)
	}
	for place := 0; f.Format == Parquet && place < len(f.Header()); place++ {
		switch logical := f.Column(place).LogicalType().(type) {
		case schema.GeometryLogicalType:
			return f.Header()[place], logical.Crs
		case schema.GeographyLogicalType:
			return f.Header()[place], logical.Crs
		}
	}
	return "", ""
}

var (
	inDegrees     = regexp.MustCompile(`^(|null)$|^(Geographic|Geodetic)CRS|\b(4326|CRS84)$`)
	inWebMercator = regexp.MustCompile(`\b3857$`)
)

// coordinatesOf takes a reference system in PROJJSON, or by a name such as EPSG:4326.
func coordinatesOf(crs string) (Coordinates, error) {
	var system struct {
		Type, Name string
		ID         struct{ Code any }
	}
	if json.Unmarshal([]byte(crs), &system) == nil && system.Type != "" {
		crs = fmt.Sprint(system.Type, " ", system.Name, " ", cmp.Or(system.ID.Code, ""))
	}
	switch crs = strings.Trim(crs, `" `); {
	case inWebMercator.MatchString(crs):
		return WebMercator, nil
	case inDegrees.MatchString(crs):
		return Degrees, nil
	}
	return "", fmt.Errorf("its points are projected, in %q; convert them to WGS 84", text.Shorten(crs, 80))
}
