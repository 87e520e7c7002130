package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/outdir"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

func init() {
	wire.Register[account]()
	beam.RegisterDoFn(&auditFn{})
}

// An account is where every row went.
type account struct {
	Rows           Rows
	IDs, Teleports int64
	TotalKm        float64
	Coverage       *Coverage
	Timezone       string
	Notes          []string
	Skipped        map[string]string
	Tables         map[string]int64
	Made           time.Time
}

// audit returns the one *account of the run, or fails the pipeline if the input looks misread.
func audit(s beam.Scope, source *fixio.Source, census, tally beam.PCollection, c *Config, timezone string) beam.PCollection {
	fn := &auditFn{MaxBad: c.MaxBad, MaxSpeed: c.Tracks.MaxSpeed, Tables: c.extras(), Timezone: timezone}
	if i := slices.IndexFunc(source.Files, func(f fixio.File) bool { return f.Format != fixio.Empty }); i >= 0 {
		fn.Columns = source.Files[i].Columns
	}
	// With the census as its main input, Prism would fuse the audit with the census and then wait for it in a circle.
	s = s.Scope("Audit")
	return beam.ParDo(s, fn, beam.Impulse(s), beam.SideInput{Input: census}, beam.SideInput{Input: tally})
}

type auditFn struct {
	MaxBad, MaxSpeed float64
	Columns          fixio.Columns // of the first file
	Tables           []string
	Timezone         string // empty if the input decides
}

func (fn *auditFn) ProcessElement(ctx context.Context, _ []byte, census *fixio.Census, tallies func(**geo.Tally) bool) (*account, error) {
	t := new(geo.Tally)
	tallies(&t) // there is none if no row got that far
	rows := Rows{Kept: t.Kept, Filled: t.Filled, Rejected: map[string]int64{
		track.DuplicateTime.String(): t.Duplicates, track.Spike.String(): t.Spikes, track.Frozen.String(): t.Frozen, track.NoPosition.String(): t.NoPosition,
	}}
	for _, file := range census.Files {
		rows.Read += file.Rows
		for reason := track.Unreadable; reason <= track.LastOfRow; reason++ {
			rows.Rejected[reason.String()] += file.Rejected[reason.String()].Rows
		}
	}
	if err := cmp.Or(result.Whole("chunks left unread", census.Unread, 0), result.Whole("rows accounted for", rows.Kept+rows.Filled+rows.TotalRejected(), rows.Read)); err != nil {
		return nil, err
	}
	tables := map[string]int64{outdir.Stops: t.Stops, outdir.Trips: t.Trips, outdir.HotSpots: t.HotSpots}
	maps.DeleteFunc(tables, func(name string, _ int64) bool { return !slices.Contains(fn.Tables, name) })
	timezone := cmp.Or(fn.Timezone, "UTC")
	if fn.Timezone == "" && census.Offsets {
		timezone = "the input's own offsets"
	}
	return &account{rows, t.IDs, t.Teleports, t.Km(), coverageOf(t), timezone, doubts(census), census.Skipped, tables, time.Now()}, fault.Report(ctx, cmp.Or(fn.checkFiles(census), fn.checkTracks(rows, t)))
}

// doubts describes what was read as the CSV standard says, but may not be what the file's writer meant.
func doubts(census *fixio.Census) (notes []string) {
	const most = 5
	for _, path := range slices.Sorted(maps.Keys(census.Files)) {
		if s := census.Files[path].Suspect; s.Rows > 0 && len(notes) < most {
			notes = append(notes, fmt.Sprintf("%s has quoted cells that span lines which look like rows (%d of them, from byte %d). If those quotes are strays, remove them: each pair hides the rows between.", path, s.Rows, s.Position))
		}
	}
	return notes
}

func (fn *auditFn) tooMany(bad, rows int64) bool { return fixio.TooMany(bad, rows, fn.MaxBad) }

const override = "; --max-bad 1 accepts the data as it is"

func (fn *auditFn) checkFiles(census *fixio.Census) error {
	if err := census.Check(fn.MaxBad); err != nil {
		return fmt.Errorf("%w%s", err, override)
	}
	if paths := slices.Sorted(maps.Keys(census.Skipped)); len(paths) > 0 && len(census.Files) == 0 {
		return fmt.Errorf("%s: %s; and no other file has rows", paths[0], census.Skipped[paths[0]])
	}
	return nil
}

func (fn *auditFn) checkTracks(rows Rows, t *geo.Tally) error {
	id := fmt.Sprintf("%q (--id-column)", fn.Columns.ID)
	if fn.Columns.ID == "" {
		id = "the file's name (--id-column)"
	}
	when := func(e geo.Example) string { return time.UnixMicro(e.Micros).UTC().Format(time.RFC3339Nano) }
	switch fast := t.Spikes + t.Teleports; {
	case fn.tooMany(t.FarDuplicates, rows.Read):
		e := t.FarDuplicate
		return fmt.Errorf("%d of %d rows put an id in two places at one time, such as %q at %s, %.1f km apart: the times in %q (--time-column) are too coarse, or %s does not tell vehicles apart%s",
			t.FarDuplicates, rows.Read, e.ID, when(e), e.Km, fn.Columns.Time, id, override)
	case fn.tooMany(fast, rows.Read):
		e := t.TooFast
		return fmt.Errorf("%d of %d rows jump, or move faster than %v km/h, such as %q at %s, at %.0f km/h: raise --max-speed if that is real, or check that %s tells vehicles apart and that %q (--time-column) is in the right unit (--time-format)%s",
			fast, rows.Read, fn.MaxSpeed, e.ID, when(e), e.Km*3600/e.Seconds, id, fn.Columns.Time, override)
	case rows.Read == 0:
		return fault.ErrNoRows
	case t.Kept == 0:
		return fmt.Errorf("none of the %d rows was kept (%s): check that the positions are in %q (--lat-column) and %q (--lon-column)",
			rows.Read, rows.rejections(), fn.Columns.Lat, fn.Columns.Lon)
	case t.Kept > 20 && t.Steps == 0:
		return fmt.Errorf("each of the %d fixes kept has an id of its own, such as %q, so there is no step to measure: %s may be a row number; name the column that identifies a vehicle",
			t.Kept, t.FirstID, id)
	}
	return nil
}

func (r Rows) rejections() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(r.Rejected)) {
		if r.Rejected[reason] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", r.Rejected[reason], reason))
		}
	}
	return strings.Join(parts, ", ")
}
