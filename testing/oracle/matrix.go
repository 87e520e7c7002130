package oracle

import (
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A Result is what rules 1 to 6 make of some rows. Outside Rejected, cities are spelt as the job shows them.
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
}

// Run applies rules 1 to 6.
func (r Rules) Run(rows []geo.Fix) (result Result) {
	tracks, rejected := Tracks(rows)
	result.Rejected = rejected
	shown := spellings(tracks)
	for id, track := range tracks {
		track, duplicates := DropDuplicates(track)
		track, spikes := r.DropSpikes(track)
		kept, filled, unplaced := r.Fill(track)
		for _, fixes := range [][]geo.Fix{kept, filled} {
			for i := range fixes {
				fixes[i].ID, fixes[i].City = id, shown[fold(fixes[i].City)]
			}
		}
		steps := r.Steps(kept)
		result.Rejected = append(append(append(result.Rejected, duplicates...), spikes...), unplaced...)
		result.Kept, result.Filled, result.Steps = append(result.Kept, kept...), append(result.Filled, filled...), append(result.Steps, steps...)
		seen := map[string]bool{}
		for _, fix := range kept {
			if !seen[fix.City] {
				seen[fix.City], result.Matrix = true, append(result.Matrix, total(fix, kept, steps))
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

// total adds up the fixes of a track that are in the city of first, and the steps that end in them.
func total(first geo.Fix, kept []geo.Fix, steps []Step) Total {
	t, low, high := Total{City: first.City, ID: first.ID}, first, first
	for _, fix := range kept {
		if fix.City == t.City {
			t.Records++
			low.Lat, low.Lon, high.Lat, high.Lon = min(low.Lat, fix.Lat), min(low.Lon, fix.Lon), max(high.Lat, fix.Lat), max(high.Lon, fix.Lon)
		}
	}
	km, took := map[bool]float64{}, map[bool]time.Duration{} // by whether a gap
	for _, step := range steps {
		switch {
		case step.To.City != t.City:
		case step.Teleport:
			t.Teleports++
		default:
			if km[step.Gap], took[step.Gap] = km[step.Gap]+step.Km, took[step.Gap]+step.Duration; step.Stuck {
				t.Stuck++
			}
		}
	}
	for _, gaps := range []bool{true, false} {
		if took[gaps] > 0 {
			t.Speed = new(km[gaps] / took[gaps].Hours())
		}
	}
	t.Km, t.ExtentM = km[false]+km[true], Km(low, high)*1000
	return t
}
