package parse

import (
	"fmt"
	"math"
	"time"
	_ "time/tzdata" // workers and Windows may have no zone database
)

// A Zone converts the local times of a location. It is not safe for concurrent use.
type Zone struct {
	location *time.Location
	// The offset of the last local time, and the local times that share it.
	from, until, offset int64
}

// NewZone returns a Zone for the location.
func NewZone(location *time.Location) *Zone { return &Zone{location: location} }

// LoadLocation finds an IANA zone, or makes one of an offset such as +08:00 or UTC-5.
func LoadLocation(name string) (*time.Location, error) {
	if east, rest, known := offset([]byte(name)); known && len(rest) == 0 {
		return time.FixedZone(name, east), nil
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // workers have other local zones
		return nil, fmt.Errorf("unknown time zone %q: give --timezone a name such as Europe/Paris", name)
	}
	return location, nil
}

// Instant converts a local time. The offset from before a clock change holds until both clocks have passed it: a
// repeated hour is read as its first occurrence, and a skipped hour as if the clock had not been put forward yet.
func (z *Zone) Instant(local int64) int64 {
	if local < z.from || local >= z.until {
		z.find(local)
	}
	return local - z.offset
}

func (z *Zone) find(local int64) {
	offsetAt := func(t time.Time) int64 {
		_, seconds := t.Zone()
		return int64(seconds) * second
	}
	for at := time.UnixMicro(local).Add(-24 * time.Hour).In(z.location); ; {
		_, end := at.ZoneBounds()
		if z.offset, z.until = offsetAt(at), math.MaxInt64; !end.IsZero() {
			if !end.After(at) { // on the last day of a leap year beyond the zone's table, Go's period ends a day early
				end = at.Add(time.Hour)
			}
			z.until = end.UnixMicro() + max(z.offset, offsetAt(end))
		}
		if local < z.until {
			if start, _ := at.ZoneBounds(); start.IsZero() {
				z.from = math.MinInt64
			} else {
				z.from = min(local, start.UnixMicro()+max(z.offset, offsetAt(start.Add(-time.Second))))
			}
			return
		}
		at = end
	}
}
