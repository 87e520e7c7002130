package oracle

import (
	"cmp"
	"math"
	"strings"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A Result is what rules 1 to 8 make of some rows. Outside Rejected, cities are spelt as the job shows them.
type Result struct {
	Matrix       []Total
	Kept, Filled []geo.Fix
	Steps        []Step
	Rejected     []Rejected
}

// A Total is a row of the matrix, before scoring and clustering.
type Total struct {
	City, ID                  string
	Km                        float64
	Records, Stuck, Teleports int64
	Speed                     *float64
	ExtentM                   float64

	DriftKm, GapKm, StoppedSeconds float64
	MovingSpeed                    *float64
}

// Run applies rules 1 to 8.
func (r Rules) Run(rows []geo.Fix) (result Result) {
	tracks, rejected := Tracks(rows)
	result.Rejected = rejected
	shown := spellings(tracks)
	for id, track := range tracks {
		track, duplicates := DropDuplicates(track)
		track, spikes := r.DropSpikes(track)
		kept, filled, unplaced := fill(track, r.JobSteps(track))
		for _, fixes := range [][]geo.Fix{kept, filled} {
			for i := range fixes {
				fixes[i].ID, fixes[i].City = id, shown[fold(fixes[i].City)]
			}
		}
		steps := r.JobSteps(kept)
		strides := r.Strides(steps)
		result.Rejected = append(append(append(result.Rejected, duplicates...), spikes...), unplaced...)
		result.Kept, result.Filled, result.Steps = append(result.Kept, kept...), append(result.Filled, filled...), append(result.Steps, steps...)
		seen := map[string]bool{}
		for _, fix := range kept {
			if !seen[fix.City] {
				seen[fix.City], result.Matrix = true, append(result.Matrix, total(fix, kept, steps, strides))
			}
		}
	}
	return result
}

func spellings(tracks map[string][]geo.Fix) map[string]string {
	counts, shown := map[string]int{}, map[string]string{}
	for _, track := range tracks {
		for _, fix := range track {
			counts[strings.TrimSpace(fix.City)]++
		}
	}
	for spelling, count := range counts {
		if best, ok := shown[fold(spelling)]; !ok || count > counts[best] || count == counts[best] && spelling < best {
			shown[fold(spelling)] = spelling
		}
	}
	return shown
}

// total adds up the fixes of a track that are in the city of first, and the strides that end in them.
func total(first geo.Fix, kept []geo.Fix, steps []Step, strides []Stride) Total {
	t := Total{City: first.City, ID: first.ID}
	var own []geo.Fix
	for _, fix := range kept {
		if fix.City == t.City {
			own = append(own, fix)
		}
	}
	t.Records, t.ExtentM = int64(len(own)), extent(own)
	for _, step := range steps {
		if step.To.City == t.City && step.Teleport {
			t.Teleports++
		}
	}
	var moving, observed, gaps Step
	for _, s := range strides {
		if s.To.City != t.City {
			continue
		}
		if s.Gap {
			gaps.add(s)
		} else {
			observed.add(s)
		}
		if s.UnderWay() {
			moving.add(s)
		}
		if s.Stopped {
			t.StoppedSeconds += s.Duration.Seconds()
		}
		if s.StartsHalt {
			t.Stuck++
		}
	}
	t.Km, t.GapKm = observed.Km+gaps.Km, gaps.Km
	t.Speed, t.MovingSpeed = cmp.Or(observed.knownSpeed(), gaps.knownSpeed()), moving.knownSpeed()
	t.DriftKm = stepKm(t.City, steps, strides) - t.Km
	return t
}

func (s *Step) add(o Stride) {
	s.Km += o.Km
	s.Duration += o.Duration
}

func (s Step) knownSpeed() *float64 {
	if s.Duration == 0 {
		return nil
	}
	return new(s.speed())
}

// stepKm returns the length of a city's steps but teleports. One under way goes with the stride that it is part of.
func stepKm(city string, steps []Step, strides []Stride) (km float64) {
	for _, step := range steps {
		charged := step.To.City
		for _, s := range strides {
			if s.UnderWay() && step.To.Time.After(s.From.Time) && !step.To.Time.After(s.To.Time) {
				charged = s.To.City
			}
		}
		if charged == city && !step.Teleport {
			km += step.Km
		}
	}
	return km
}

// extent returns the metres across the box around some fixes, which is drawn across the date line if that is narrower.
func extent(fixes []geo.Fix) float64 {
	least := math.Inf(1)
	var low, high geo.Fix
	for _, cutAt := range []float64{-180, 0} {
		a, b := geo.Fix{Lat: 90, Lon: 720}, geo.Fix{Lat: -90, Lon: -720}
		for _, fix := range fixes {
			if fix.Lon < cutAt {
				fix.Lon += 360
			}
			a.Lat, a.Lon, b.Lat, b.Lon = min(a.Lat, fix.Lat), min(a.Lon, fix.Lon), max(b.Lat, fix.Lat), max(b.Lon, fix.Lon)
		}
		if b.Lon-a.Lon < least {
			least, low, high = b.Lon-a.Lon, a, b
		}
	}
	return Km(low, high) * 1000
}
