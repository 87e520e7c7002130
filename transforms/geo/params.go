package geo

import (
	"fmt"
	"math"
	"time"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Point is a position in degrees. A missing coordinate is NaN, and makes the point blank.
type Point = track.Point

// A Block is a batch of fixes, keyed by id and tagged with their folded city. A PCollection holds *Block.
type Block = lag.Block[Point]

// Params are the thresholds by which fixes and steps are judged. Start from DefaultParams.
type Params struct {
	MaxSpeed    float64       // km/h; a faster step makes a spike or a teleport
	MaxGap      time.Duration // a longer step is a gap
	StuckWithin float64       // metres; a step of at most this length is stuck
}

// DefaultParams suit road vehicles and ships.
func DefaultParams() Params { return Params{MaxSpeed: 500, MaxGap: 30 * time.Minute} }

// Validate reports a threshold that makes no sense.
func (p Params) Validate() error {
	switch {
	case !(p.MaxSpeed > 0) || math.IsInf(p.MaxSpeed, 0):
		return fmt.Errorf("MaxSpeed is %v; it must be a finite number of km/h above 0", p.MaxSpeed)
	case p.MaxGap <= 0:
		return fmt.Errorf("MaxGap is %v; it must be above 0", p.MaxGap)
	case !(p.StuckWithin >= 0) || math.IsInf(p.StuckWithin, 0):
		return fmt.Errorf("StuckWithin is %v; it must be a finite number of metres, 0 or more", p.StuckWithin)
	}
	return nil
}

func (p Params) rules() track.Rules {
	const aroundTheWorld = 4.1e7 // metres
	return track.Rules{MaxSpeed: p.MaxSpeed, MaxGap: p.MaxGap.Microseconds(), StuckWithin: int64(math.Round(min(p.StuckWithin, aroundTheWorld) * 1e6))}
}
