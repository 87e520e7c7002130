// Package oracle is the rules of docs/rules.md in plain, slow Go, to test against.
// It shares no code with the transforms.
package oracle

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// Rules are the thresholds.
type Rules geo.Params

// A Step is the way between two kept fixes.
type Step struct {
	From, To             geo.Fix
	Km                   float64
	Duration             time.Duration
	Stuck, Gap, Teleport bool
}

// A Rejected is a row and the reason why it was turned away.
type Rejected = geo.Rejected[geo.Fix]

// Km returns the Haversine distance between two fixes.
func Km(a, b geo.Fix) float64 {
	const radian = math.Pi / 180
	h := math.Pow(math.Sin((b.Lat-a.Lat)*radian/2), 2) + math.Cos(a.Lat*radian)*math.Cos(b.Lat*radian)*math.Pow(math.Sin((b.Lon-a.Lon)*radian/2), 2)
	return math.Round(2*6371*math.Asin(math.Sqrt(min(h, 1)))*1e9) / 1e9
}

// Blank reports whether a fix lacks a coordinate.
func Blank(f geo.Fix) bool { return math.IsNaN(f.Lat) || math.IsNaN(f.Lon) }

func fold(city string) string {
	return norm.NFC.String(cases.Fold().String(strings.Join(strings.Fields(city), " ")))
}

// Tracks applies rule 1, and returns the other rows by id, in the order of rule 2.
func Tracks(rows []geo.Fix) (tracks map[string][]geo.Fix, rejected []Rejected) {
	tracks = map[string][]geo.Fix{}
	for _, row := range rows {
		switch id := strings.TrimSpace(row.ID); {
		case id == "":
			rejected = append(rejected, Rejected{Row: row, Reason: "missing_id"})
		case row.Time.IsZero():
			rejected = append(rejected, Rejected{Row: row, Reason: "missing_time"})
		case row.Lat == 91 && row.Lon == 181:
			rejected = append(rejected, Rejected{Row: row, Reason: "marked_invalid"})
		case math.Abs(row.Lat) > 90 || math.Abs(row.Lon) > 180:
			rejected = append(rejected, Rejected{Row: row, Reason: "out_of_range"})
		case row.Lat == 0 && row.Lon == 0:
			rejected = append(rejected, Rejected{Row: row, Reason: "null_island"})
		default:
			tracks[id] = append(tracks[id], row)
		}
	}
	last := map[bool]int{true: 1}
	for _, track := range tracks {
		slices.SortFunc(track, func(a, b geo.Fix) int {
			return cmp.Or(a.Time.Compare(b.Time), last[Blank(a)]-last[Blank(b)], cmp.Compare(a.Lat, b.Lat), cmp.Compare(a.Lon, b.Lon),
				last[fold(a.City) == ""]-last[fold(b.City) == ""], cmp.Compare(fold(a.City), fold(b.City)), cmp.Compare(a.City, b.City))
		})
	}
	return tracks, rejected
}

// DropDuplicates applies rule 2 to a track.
func DropDuplicates(track []geo.Fix) (kept []geo.Fix, rejected []Rejected) {
	for i, fix := range track {
		if i > 0 && fix.Time.Equal(track[i-1].Time) {
			rejected = append(rejected, Rejected{Row: fix, Reason: "duplicate_time"})
		} else {
			kept = append(kept, fix)
		}
	}
	return kept, rejected
}

func (r Rules) step(a, b geo.Fix) Step {
	s := Step{From: a, To: b, Km: Km(a, b), Duration: b.Time.Sub(a.Time)}
	if s.Teleport = s.Km > max(r.MaxSpeed*s.Duration.Hours(), 0.01); !s.Teleport {
		s.Stuck, s.Gap = s.Km*1000 <= r.StuckWithin, s.Duration > r.MaxGap
	}
	return s
}

// speed returns km/h, or 0 for the zero Step.
func (s Step) speed() float64 { return s.Km / max(s.Duration, time.Microsecond).Hours() }

// Steps judges each step of a track by itself alone, as geo.Steps does. It passes over blank fixes.
func (r Rules) Steps(track []geo.Fix) (steps []Step) {
	placed := slices.DeleteFunc(slices.Clone(track), Blank)
	for i := 1; i < len(placed); i++ {
		steps = append(steps, r.step(placed[i-1], placed[i]))
	}
	return steps
}

// Fill applies rule 5 to a track. It returns the fixes that had a position, and those that were given one.
func (r Rules) Fill(track []geo.Fix) (placed, filled []geo.Fix, rejected []Rejected) {
	return fill(track, r.Steps(track))
}

func fill(track []geo.Fix, steps []Step) (placed, filled []geo.Fix, rejected []Rejected) {
	city := ""
	for _, fix := range slices.Backward(track) {
		if !Blank(fix) {
			city = cmp.Or(strings.TrimSpace(fix.City), city)
		}
	}
	for _, fix := range track {
		own, row := strings.TrimSpace(fix.City), fix
		if own == "" && city != "" {
			fix.City = city
		}
		switch i := len(placed) - 1; {
		case !Blank(fix):
			placed, city = append(placed, fix), cmp.Or(own, city)
		case i < 0 || i >= len(steps) || steps[i].Teleport || steps[i].Gap:
			rejected = append(rejected, Rejected{Row: row, Reason: "no_position"})
		default:
			fix.Lat, fix.Lon = steps[i].at(fix.Time)
			filled = append(filled, fix)
		}
	}
	return placed, filled, rejected
}

// at interpolates between the ends of the step as unit vectors.
func (s Step) at(when time.Time) (lat, lon float64) {
	if s.Km == 0 {
		return s.From.Lat, s.From.Lon
	}
	const radian = math.Pi / 180
	angle, share := s.Km/6371, float64(when.Sub(s.From.Time))/float64(s.Duration)
	var x, y, z float64
	for i, end := range []geo.Fix{s.From, s.To} {
		weight := math.Sin([]float64{1 - share, share}[i] * angle)
		x += weight * math.Cos(end.Lat*radian) * math.Cos(end.Lon*radian)
		y += weight * math.Cos(end.Lat*radian) * math.Sin(end.Lon*radian)
		z += weight * math.Sin(end.Lat*radian)
	}
	return math.Atan2(z, math.Hypot(x, y)) / radian, math.Atan2(y, x) / radian
}
