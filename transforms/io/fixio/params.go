package fixio

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// Params say what to read. Only Inputs is required. docs/input.md has the forms that each field takes.
type Params struct {
	Inputs   []string // files, folders and globs: local, or in a store whose package is imported
	Exclude  string   // an output folder, whose results are passed over if those folders or globs hold them
	Columns  Columns  // any that are not to be recognised by name, each by its name or its number from 1
	Encoding string   // of text files without a byte-order mark; UTF-8 if empty

	TimeFormat string // s, ms, us, ns, serial, or a pattern as for strptime
	DateOrder  string // dmy, mdy or ymd; if empty, the data must settle it
	// Timezone is the zone of times without an offset, UTC if empty. It may be a list of CITY=ZONE with commas between,
	// in which a zone by itself is for all other rows.
	Timezone string

	// A fix whose accuracy in metres or HDOP is above these is rejected. 0 means the default, which is 200 and 20.
	MaxAccuracy, MaxHDOP float64

	Coordinates Coordinates
	CityAliases map[string][]string // the other names of each city

	// MaxBad is the share of a file's rows that may be unreadable or impossible, if they are more than 20; 0.1 if it is 0.
	// More than half never may. A share of 1 turns off this and all other checks for a misread file.
	MaxBad float64
	// SkipBadFiles leaves out a file that cannot be read to its end, and lists it in the census. Each file is then read twice.
	SkipBadFiles bool
	// FirstRows, if it is set, reads only about so many rows from the top of each file.
	FirstRows int64
	// ChunkBytes is how much of a file one core takes at a time. It never changes a result, and 0 chooses it by the
	// size of the input.
	ChunkBytes int64
}

// Validate reports a parameter that makes no sense. It does not look at the files.
func (p Params) Validate() error {
	switch {
	case len(p.Inputs) == 0:
		return fault.ErrNoInput
	case p.ChunkBytes < 0:
		return fmt.Errorf("ChunkBytes is %d; it must not be negative", p.ChunkBytes)
	}
	_, err := p.places()
	_, ofLimits := track.QualityLimitsOf(p.MaxAccuracy, p.MaxHDOP)
	return cmp.Or(files.CheckEncoding(p.Encoding), parse.Style{Format: p.TimeFormat, Order: parse.Order(p.DateOrder)}.Validate(), p.Coordinates.validate(), ofLimits, files.CheckMaxBad(p.MaxBad), err)
}

// places are what the parameters say of cities, by their folded names.
type places struct {
	names     map[string]string
	zones     map[string]*time.Location
	otherZone *time.Location // nil if every local time must be in one of the cities
}

func (p Params) places() (*places, error) {
	known := &places{names: map[string]string{}, zones: map[string]*time.Location{}}
	for _, name := range slices.Sorted(maps.Keys(p.CityAliases)) {
		for _, alias := range append([]string{name}, p.CityAliases[name]...) {
			folded := track.FoldCity(alias)
			if other, taken := known.names[folded]; folded == "" {
				return nil, errors.New("a city's name or alias is empty; write --city-alias NAME=OTHER,OTHER")
			} else if taken && other != strings.TrimSpace(name) {
				return nil, fmt.Errorf("--city-alias makes %q both %q and %q", alias, other, name)
			}
			known.names[folded] = strings.TrimSpace(name)
		}
	}
	return known, known.addZones(p.Timezone)
}

func (p *places) addZones(list string) error {
	var unfinished error
	city := "" // whose name has a comma
	for item := range strings.SplitSeq(list, ",") {
		name, zone, paired := strings.Cut(item, "=")
		if !paired {
			zone = name
		}
		location, err := parse.LoadLocation(strings.TrimSpace(zone))
		if unfinished = cmp.Or(unfinished, err); err != nil && !paired {
			city += item + ","
			continue
		}
		folded := track.FoldCity(p.name(city + name))
		switch {
		case err != nil:
			return err
		case !paired && city != "":
			return unfinished
		case !paired && p.otherZone != nil || paired && (p.zones[folded] != nil || zone == ""):
			return fmt.Errorf("--timezone must give one zone for each city and at most one for the rest, and has %q", item)
		case paired:
			p.zones[folded] = location
		default:
			p.otherZone = location
		}
		city, unfinished = "", nil
	}
	return unfinished
}

// name returns the name that a spelling of a city stands for.
func (p *places) name(spelling string) string {
	if len(p.names) == 0 {
		return spelling
	}
	return cmp.Or(p.names[track.FoldCity(spelling)], spelling)
}
