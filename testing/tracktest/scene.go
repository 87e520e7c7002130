package tracktest

import (
	"cmp"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// A Scene is a fleet whose true movement is known, seen through receivers with the usual faults. Each vehicle drives and
// parks in turn. The zero value of a fault leaves it out, and that of another field is its default.
type Scene struct {
	Vehicles int           // 30
	Duration time.Duration // that a vehicle is watched, more or less; 4 hours
	Interval time.Duration // between fixes, in whole seconds; 10 s
	Speed    float64       // km/h on a free road; 47
	JamShare float64       // of the vehicles, which crawl and halt often

	Wander float64 // metres of an error that changes within about a minute, and is twice as large while parked
	Noise  float64 // metres of an error that is new at each fix
	// These are chances at each fix.
	Echoes  float64 // while parked, up to three fixes land 120 to 400 m away
	Bursts  float64 // two to eight fixes land at one spot, 2 to 6 km away
	Freezes float64 // under way, a position is repeated for 40 to 200 s

	// Sleep, if set, makes a tracker fall silent when it has been parked so long. It wakes 20 s after the vehicle has left.
	Sleep time.Duration

	Seed uint64
}

// Truth is what a vehicle of a Scene really did.
type Truth struct {
	Km         float64 // through its true positions at the times of its fixes, which is all that fixes can show
	OdometerKm float64 // along the roads
	Stops      []Period
	Jammed     bool
}

// A Period is a stretch of time.
type Period struct{ Start, End time.Time }

// A moment is a vehicle's true state in one second. A place is metres east and north, as a complex number.
type moment struct {
	place  complex128
	parked int // for how many seconds, with this one
}

// Simulate returns the same fixes for the same Scene, in order of time, and the truth by id.
func (s Scene) Simulate() ([]geo.Fix, map[string]Truth) {
	s.Vehicles, s.Duration = cmp.Or(s.Vehicles, 30), cmp.Or(s.Duration, 4*time.Hour)
	s.Interval, s.Speed = max(cmp.Or(s.Interval, 10*time.Second), time.Second), cmp.Or(s.Speed, 47)
	var fixes []geo.Fix
	truths := map[string]Truth{}
	for vehicle := range s.Vehicles {
		id := fmt.Sprintf("van-%03d", vehicle)
		truth := Truth{Jammed: float64(vehicle) < s.JamShare*float64(s.Vehicles)}
		// The journey has a source of chance to itself, so that scenes which differ only in their receivers share it.
		journey := s.drive(rand.New(rand.NewPCG(s.Seed, uint64(2*vehicle))), &truth)
		fixes = append(fixes, s.watch(rand.New(rand.NewPCG(s.Seed, uint64(2*vehicle+1))), id, journey, &truth)...)
		truths[id] = truth
	}
	slices.SortStableFunc(fixes, func(a, b geo.Fix) int { return a.Time.Compare(b.Time) })
	return fixes, truths
}

func between(rng *rand.Rand, least, most float64) float64 { return least + (most-least)*rng.Float64() }

func atSecond(second int) time.Time { return Epoch.Add(time.Duration(second) * time.Second) }

// drive returns a moment for each second.
func (s Scene) drive(rng *rand.Rand, truth *Truth) (journey []moment) {
	const metresBetweenCorners, cornerRadius = 700, 25
	place := complex(between(rng, -5e3, 5e3), between(rng, -5e3, 5e3))
	heading, toTurn := between(rng, 0, 2*math.Pi), 0.0
	rests := []float64{300, 900, 4500}[rng.IntN(3)] // How long a vehicle parks says nothing about its traffic.
	for seconds := s.Duration.Seconds() * between(rng, 0.5, 1.2); float64(len(journey)) < seconds; {
		for _, metres := range s.tripSpeeds(rng, truth.Jammed) {
			if rng.Float64() < metres/metresBetweenCorners {
				toTurn += math.Pi / 2 * float64(1-2*rng.IntN(2))
			}
			turn := max(min(toTurn, metres/cornerRadius), -metres/cornerRadius)
			toTurn -= turn
			heading += turn + 0.015*math.Sqrt(metres)*rng.NormFloat64()
			place += cmplx.Rect(metres, heading)
			truth.OdometerKm += metres / 1000
			journey = append(journey, moment{place: place})
		}
		start := len(journey)
		for parked := range 420 + int(rests*rng.ExpFloat64()) {
			journey = append(journey, moment{place, parked + 1})
		}
		truth.Stops = append(truth.Stops, Period{atSecond(start), atSecond(len(journey))})
	}
	return journey
}

// tripSpeeds returns the metres of each second of a trip, which is runs with halts between them.
func (s Scene) tripSpeeds(rng *rand.Rand, jammed bool) (speeds []float64) {
	const acceleration = 1.5
	for seconds := between(rng, 600, 1800); ; {
		run, halt, share := between(rng, 40, 240), between(rng, 0, 40), between(rng, 0.75, 1.25)
		if jammed {
			run, halt, share = between(rng, 15, 60), between(rng, 5, 50), between(rng, 0.2, 0.5)
		}
		for at := 1.0; at < run; at++ {
			speeds = append(speeds, min(share*s.Speed/3.6, acceleration*at, acceleration*(run-at)))
		}
		if float64(len(speeds)) >= seconds {
			return speeds
		}
		speeds = append(speeds, make([]float64, int(halt))...)
	}
}

// watch returns what a receiver reports of a journey.
func (s Scene) watch(rng *rand.Rand, id string, journey []moment, truth *Truth) (fixes []geo.Fix) {
	const wakingSeconds = 20
	normal := func() complex128 { return complex(rng.NormFloat64(), rng.NormFloat64()) }
	away := func(least, most float64) complex128 {
		return cmplx.Rect(between(rng, least, most), between(rng, 0, 2*math.Pi))
	}
	step, lasting := int(s.Interval.Seconds()), math.Exp(-s.Interval.Minutes())
	wander, last := normal(), journey[0].place
	var echo, held complex128
	var echoesLeft, heldLeft int
	for second := 0; second < len(journey); second += step {
		now := journey[second]
		if s.Sleep > 0 && float64(max(now.parked, journey[max(second-wakingSeconds, 0)].parked)) > s.Sleep.Seconds() {
			continue
		}
		truth.Km += cmplx.Abs(now.place-last) / 1000
		last = now.place
		wander = complex(lasting, 0)*wander + complex(math.Sqrt(1-lasting*lasting), 0)*normal()
		seen := now.place + complex(s.Wander*float64(1+min(now.parked, 1)), 0)*wander + complex(s.Noise, 0)*normal()
		switch chance := rng.Float64(); {
		case heldLeft > 0 || echoesLeft > 0:
		case chance < s.Bursts:
			held, heldLeft = now.place+away(2e3, 6e3), 2+rng.IntN(7)
		case chance < s.Bursts+s.Echoes && now.parked > 0:
			echo, echoesLeft = away(120, 400), 1+rng.IntN(3)
		case chance < s.Bursts+s.Freezes && now.parked == 0:
			held, heldLeft = seen, 1+int(between(rng, 40, 200))/step
		}
		if heldLeft > 0 {
			seen = held
			heldLeft--
		} else if echoesLeft > 0 {
			seen += echo
			echoesLeft--
		}
		fixes = append(fixes, fixAt(id, second, seen))
	}
	return fixes
}

// fixAt lays the flat map on the equator, where it is true, and rounds to seven decimals as a receiver does.
func fixAt(id string, second int, place complex128) geo.Fix {
	const metresPerDegree = 6371e3 * math.Pi / 180
	degrees := func(origin, metres float64) float64 { return math.Round((origin+metres/metresPerDegree)*1e7) / 1e7 }
	return geo.Fix{ID: id, Time: atSecond(second), Lat: degrees(0.35, imag(place)), Lon: degrees(32.58, real(place))}
}
