package geo

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Point is a position in degrees. A missing coordinate is NaN, and makes the point blank.
type Point = track.Point

// A Block is a batch of fixes, keyed by id and tagged with their folded city. A PCollection holds *Block. After the city, a
// tag may have the byte 0xff and a note from the source: the offset of the time, and the GPX segment.
type Block = lag.Block[Point]

// Params are the thresholds by which fixes and steps are judged. Start from DefaultParams.
type Params struct {
	MaxSpeed    float64       // km/h; a faster step is always a jump
	MaxGap      time.Duration // a longer step is a gap
	StuckWithin float64       // metres; a step of at most this length is stuck

	// A vehicle has stopped if it stays within StopRadius metres for StopDuration. For these and the next, 0 is the default.
	StopRadius   float64
	StopDuration time.Duration
	// GeohashLength sets the cells of hot spots: from 1 to 9, where 6 is about 1.2 by 0.6 km and 7 about 150 m.
	GeohashLength int
	// Timezone gives the hour of the day: an IANA zone or an offset. If it is empty, fixes that fixio read have the offset in
	// which their times were written, and others UTC.
	Timezone string
}

// DefaultParams suit road vehicles and ships.
func DefaultParams() Params { return Params{MaxSpeed: 500, MaxGap: 30 * time.Minute}.completed() }

func (p Params) completed() Params {
	p.StopRadius, p.StopDuration, p.GeohashLength = cmp.Or(p.StopRadius, 100), cmp.Or(p.StopDuration, 5*time.Minute), cmp.Or(p.GeohashLength, 6)
	return p
}

// Validate reports a threshold that makes no sense.
func (p Params) Validate() error {
	switch {
	case !(p.MaxSpeed > 0) || math.IsInf(p.MaxSpeed, 0):
		return fmt.Errorf("MaxSpeed is %v; it must be a finite number of km/h above 0", p.MaxSpeed)
	case p.MaxGap <= 0:
		return fmt.Errorf("MaxGap is %v; it must be above 0", p.MaxGap)
	case !(p.StuckWithin >= 0) || math.IsInf(p.StuckWithin, 0):
		return fmt.Errorf("StuckWithin is %v; it must be a finite number of metres, 0 or more", p.StuckWithin)
	case !(p.StopRadius >= 0 && p.StopRadius <= 1e6):
		return fmt.Errorf("StopRadius is %v; it must be a number of metres, up to a million", p.StopRadius)
	case p.StopDuration != 0 && p.StopDuration < time.Millisecond:
		return fmt.Errorf("StopDuration is %v; it must be 1ms or more", p.StopDuration)
	case p.GeohashLength < 0 || p.GeohashLength > 9:
		return fmt.Errorf("GeohashLength is %d; it must be from 1 to 9", p.GeohashLength)
	}
	_, err := parse.LoadLocation(p.Timezone)
	return err
}

func (p Params) rules() track.Rules {
	const aroundTheWorld = 4.1e7 // metres
	p = p.completed()
	return track.Rules{
		MaxSpeed:     p.MaxSpeed,
		MaxGap:       p.MaxGap.Microseconds(),
		StuckWithin:  int64(math.Round(min(p.StuckWithin, aroundTheWorld) * 1e6)),
		StopRadius:   int64(math.Round(p.StopRadius * 1e6)),
		StopDuration: p.StopDuration.Microseconds(),
	}
}
