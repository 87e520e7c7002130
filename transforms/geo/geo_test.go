package geo_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/oracle"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/internal/check/checktest"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

func replace(_, filled geo.Fix) geo.Fix { return filled }

type total struct {
	City    *string  `columnar:"city"`
	ID      string   `columnar:"id"`
	Km      float64  `columnar:"total_km"`
	Records int64    `columnar:"total_records"`
	Stuck   int64    `columnar:"stuck_count"`
	Jumps   int64    `columnar:"teleport_count"`
	Speed   *float64 `columnar:"average_speed"`
	Extent  float64  `columnar:"extent_m"`
}

func init() {
	beam.RegisterFunction(replace)
	beam.RegisterType(reflect.TypeFor[total]())
}

// same compares rows that may be blank, which beamtest rightly never finds equal.
func same[T any](p *beamtest.Pipeline, col beam.PCollection, want []T, fixOf func(*T) *geo.Fix) {
	p.Helper()
	withoutNaN := func(rows []T) []T {
		rows = slices.Clone(rows)
		for i := range rows {
			for _, x := range []*float64{&fixOf(&rows[i]).Lat, &fixOf(&rows[i]).Lon} {
				if math.IsNaN(*x) {
					*x = -999
				}
			}
		}
		return rows
	}
	beamtest.Check(p, col, func(got []T) {
		if diff := beamtest.Diff(withoutNaN(got), withoutNaN(want), 1e-9); diff != "" {
			p.Error(diff)
		}
	})
}

func sameOutputs(p *beamtest.Pipeline, want []geo.Fix, wantRejected []oracle.Rejected) func(kept, rejected beam.PCollection) {
	return func(kept, rejected beam.PCollection) {
		same(p, kept, want, func(f *geo.Fix) *geo.Fix { return f })
		same(p, rejected, wantRejected, func(r *oracle.Rejected) *geo.Fix { return &r.Row })
	}
}

func sameSteps(p *beamtest.Pipeline, steps beam.PCollection, from []oracle.Step) {
	var want []geo.Step[geo.Fix]
	for _, s := range from {
		want = append(want, geo.Step[geo.Fix]{
			Row: s.To, From: geo.Point{Lat: s.From.Lat, Lon: s.From.Lon}, Km: s.Km, Duration: s.Duration, Speed: s.Km / s.Duration.Hours(),
			Stuck: s.Stuck, Gap: s.Gap, Teleport: s.Teleport,
		})
	}
	beamtest.Check(p, steps, func(got []geo.Step[geo.Fix]) {
		for i := range got {
			got[i].Bearing = 0 // TestBearing has it
		}
		if diff := beamtest.Diff(got, want, 1e-6); diff != "" {
			p.Error(diff)
		}
	})
}

// forTinySlices runs a test on very dirty data, cut so finely that every kind of dirt falls on the edge of a slice.
func forTinySlices(t *testing.T, test func(p *beamtest.Pipeline, rows []geo.Fix, col beam.PCollection, tiny lag.Option)) {
	t.Helper()
	for seed, maxGroupRows := range []int{3, 130, 200, 400, 800, lag.DefaultMaxGroupRows} { // slices of 1, 2, 3, 6 and 12 rows, and none
		rows := tracktest.Fleet{IDs: 6, Fixes: 700, HotShare: 0.5, Dirt: 0.5, Seed: uint64(seed)}.Generate()
		t.Run(fmt.Sprint("groups of ", maxGroupRows), func(t *testing.T) {
			beamtest.Run(t, func(p *beamtest.Pipeline) {
				test(p, rows, beam.CreateList(p.Scope, rows), lag.MaxGroupRows(maxGroupRows))
			})
		})
	}
}

var params = geo.Params{MaxSpeed: 400, MaxGap: 20 * time.Minute, StuckWithin: 15}

// each applies one of the oracle's rules to every track.
func each(rows []geo.Fix, rule func([]geo.Fix) ([]geo.Fix, []oracle.Rejected)) ([]geo.Fix, []oracle.Rejected) {
	var all []geo.Fix
	tracks, allRejected := oracle.Tracks(rows)
	for _, track := range tracks {
		kept, rejected := rule(track)
		all, allRejected = append(all, kept...), append(allRejected, rejected...)
	}
	return all, allRejected
}

func TestEachRuleAlone(t *testing.T) {
	rules := oracle.Rules(params)
	forTinySlices(t, func(p *beamtest.Pipeline, rows []geo.Fix, col beam.PCollection, tiny lag.Option) {
		check := func(rule func([]geo.Fix) ([]geo.Fix, []oracle.Rejected)) func(_, _ beam.PCollection) {
			kept, rejected := each(rows, rule)
			return sameOutputs(p, kept, rejected)
		}
		check(func(track []geo.Fix) ([]geo.Fix, []oracle.Rejected) { return track, nil })(geo.Validate(p.Scope, col, geo.Itself))
		check(oracle.DropDuplicates)(geo.DropDuplicates(p.Scope, col, geo.Itself, tiny))
		check(rules.DropSpikes)(geo.DropSpikes(p.Scope, col, geo.Itself, params, tiny))
		check(func(track []geo.Fix) ([]geo.Fix, []oracle.Rejected) {
			placed, filled, rejected := rules.Fill(track)
			return append(placed, filled...), rejected
		})(geo.Fill(p.Scope, col, geo.Itself, replace, params, tiny))
	})
}

func TestComposedRulesGiveTheStepsOfOneShuffle(t *testing.T) {
	rules := oracle.Rules(params)
	forTinySlices(t, func(p *beamtest.Pipeline, rows []geo.Fix, col beam.PCollection, tiny lag.Option) {
		var want, plain []oracle.Step
		_, wantRejected := each(rows, func(track []geo.Fix) ([]geo.Fix, []oracle.Rejected) {
			track, duplicates := oracle.DropDuplicates(track)
			track, rejected := rules.DropSpikes(track)
			want, plain = append(want, rules.JobSteps(track)...), append(plain, rules.Steps(track)...)
			for _, fix := range track {
				if oracle.Blank(fix) {
					rejected = append(rejected, oracle.Rejected{Row: fix, Reason: "no_position"})
				}
			}
			return nil, append(rejected, duplicates...)
		})
		s, rowOf := p.Scope, func(r *oracle.Rejected) *geo.Fix { return &r.Row }
		steps, rejected := geo.CleanSteps(s, col, geo.Itself, params, tiny)
		sameSteps(p, steps, want)
		same(p, rejected, wantRejected, rowOf)

		once, duplicates := geo.DropDuplicates(s, col, geo.Itself, tiny)
		smooth, spikes := geo.DropSpikes(s, once, geo.Itself, params, tiny)
		steps, blanks := geo.Steps(s, smooth, geo.Itself, params, tiny)
		sameSteps(p, steps, plain)
		same(p, beam.Flatten(s, duplicates, spikes, blanks), wantRejected, rowOf)
	})
}

func TestAnalyzePackedRows(t *testing.T) {
	forTinySlices(t, func(p *beamtest.Pipeline, rows []geo.Fix, col beam.PCollection, tiny lag.Option) {
		result := oracle.Rules(params).Run(rows)
		var want []total
		for _, t := range result.Matrix {
			want = append(want, total{new(strings.ToLower(strings.Join(strings.Fields(t.City), " "))), t.ID, t.Km, t.Records, t.Stuck, t.Teleports, t.Speed, t.ExtentM})
		}
		blocks, _ := geo.Pack(p.Scope, col, geo.Itself)
		beamtest.Near(p, columnar.ToRows[total](p.Scope, geo.Analyze(p.Scope, blocks, params, geo.Tables{}, tiny).Totals), 1e-6, want...)
		beamtest.CheckMetrics(p, func(m beamtest.Metrics) {
			want := map[string]int64{}
			for _, r := range result.Rejected {
				want[r.Reason]++
			}
			for reason, rows := range want {
				if got := m.Counter("trackbeam.rejected", reason); got != rows {
					p.Errorf("the metric for %s is %d, want %d", reason, got, rows)
				}
			}
		})
	})
}

func TestBearing(t *testing.T) {
	fixes := tracktest.Start("a", 60, 179.999).Drive(1, 36, 90).Drive(1, 72, 225).Park(1).Fixes()
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		steps, _ := geo.Steps(p.Scope, beam.CreateList(p.Scope, fixes), geo.Itself, geo.DefaultParams())
		from := func(i int) geo.Point { return geo.Point{Lat: fixes[i].Lat, Lon: fixes[i].Lon} }
		beamtest.Near(p, steps, 1e-6,
			geo.Step[geo.Fix]{Row: fixes[1], From: from(0), Km: 0.1, Duration: 10 * time.Second, Speed: 36, Bearing: 90},
			geo.Step[geo.Fix]{Row: fixes[2], From: from(1), Km: 0.2, Duration: 10 * time.Second, Speed: 72, Bearing: 225},
			geo.Step[geo.Fix]{Row: fixes[3], From: from(2), Duration: 10 * time.Second, Stuck: true})
	})
}

func fixOfText(string) geo.Fix { return geo.Fix{} }

func TestMistakesFailWhenTheGraphIsBuilt(t *testing.T) {
	one := func(s beam.Scope) beam.PCollection { return beam.Create(s, geo.Fix{}) }
	checktest.Refused(t, map[string]func(beam.Scope){
		"add func init() { geo.Register(fixOfText) }": func(s beam.Scope) { geo.Validate(s, beam.Create(s, "x"), fixOfText) },
		"geo.Steps: MaxSpeed is 0":                    func(s beam.Scope) { geo.Steps(s, one(s), geo.Itself, geo.Params{}) },
		"where a function is needed":                  func(s beam.Scope) { geo.Fill(s, one(s), geo.Itself, nil, params) },
		"geo.Analyze: the input holds geo.Fix":        func(s beam.Scope) { geo.Analyze(s, one(s), params, geo.Tables{}) },
	})
}
