package fixio

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// peek decodes a span on the caller's machine, and shows each batch to more for as long as that returns true.
func peek(ctx context.Context, f *File, in store.Reader, sp files.Span, more func(*collector, origin) bool) error {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.start(ctx, nil, nil)
	return r.read(f, in, sp, func(from origin) error {
		if !more(&r.collector, from) {
			return errEnough
		}
		r.reset()
		return nil
	})
}

// A Preview is a row as it is read, before any rule. Its Fix has a zero Time if that is missing or unreadable.
type Preview struct {
	geo.Fix
	TimeText string
	Local    bool // the time has no offset
}

// Preview returns up to n rows from the top of one of the Files.
func (s *Source) Preview(ctx context.Context, f *File, n int) (rows []Preview, err error) {
	places, _ := s.params.places() // Inspect has checked them
	for _, sp := range f.Spans(f.Size + 1) {
		var failure error
		err = f.Read(ctx, func(in store.Reader) error {
			return peek(ctx, f, in, files.Span{Lo: sp.Lo, Hi: sp.Hi}, func(c *collector, from origin) bool {
				c.places = places
				failure = c.settle(from)
				for i := 0; i < len(c.times) && len(rows) < n; i++ {
					fix := geo.Fix{ID: c.id(i), Lat: c.lats[i], Lon: c.lons[i], City: places.name(c.city(i))}
					if c.times[i] != parse.NoTime {
						fix.Time = time.UnixMicro(c.times[i]).UTC()
					}
					rows = append(rows, Preview{fix, c.timeText(from, i), c.local[i]})
				}
				return len(rows) < n && failure == nil
			})
		})
		if err = cmp.Or(err, failure); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
		if len(rows) == n {
			break
		}
	}
	return rows, nil
}

// Times describes how the file's times are read, where their text does not say.
func (f *File) Times() (format, dateOrder string) {
	return f.Layout.Time.Format, string(f.Layout.Time.Order)
}

// Coordinates returns how the file's positions are read.
func (f *File) Coordinates() Coordinates { return cmp.Or(f.Layout.Coordinates, Degrees) }
