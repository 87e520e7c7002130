package columnar

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

func init() { beam.RegisterDoFn(&rebatchFn{}) }

var (
	batchRows  = beam.NewDistribution("trackbeam.columnar", "batch_rows")
	batchBytes = beam.NewDistribution("trackbeam.columnar", "batch_bytes")
)

// Limits bound a batch. A single row that is larger than MaxBytes gets a batch of its own.
type Limits struct {
	MaxRows  int // 65,536 if 0
	MaxBytes int // 8 MiB if 0; at most 1 GiB
}

func (l Limits) orDefaults(t check.Transform) Limits {
	l = Limits{cmp.Or(l.MaxRows, 1<<16), cmp.Or(l.MaxBytes, 8<<20)}
	t.Positive("MaxRows", l.MaxRows)
	t.Positive("MaxBytes", l.MaxBytes)
	if l.MaxBytes > 1<<30 {
		t.Failf("MaxBytes is %d; it must be at most 1 GiB", l.MaxBytes)
	}
	return l
}

// Rebatch joins and cuts a PCollection<*Batch> of one schema into batches that are as large as the limits allow.
// It does not shuffle: rows stay in their bundle and window, and take the timestamp of the window's end.
func Rebatch(s beam.Scope, batches beam.PCollection, limits Limits) beam.PCollection {
	const t = check.Transform("columnar.Rebatch")
	t.Elements(batches, reflect.TypeFor[*Batch]())
	t.NoSessions(batches)
	s = s.Scope(string(t))
	batches, detached, restore := windowing.Detach(s, batches)
	return restore(beam.ParDo(s, &rebatchFn{Limits: limits.orDefaults(t), Detached: detached}, batches))
}

type rebatchFn struct {
	Limits   Limits
	Detached windowing.Detached

	pending map[beam.EventTime]*pending
}

// pending is the makings of one window's next batch.
type pending struct {
	stretches   []stretch
	rows, bytes int
}

func (fn *rebatchFn) StartBundle(func(beam.EventTime, *Batch)) {
	fn.pending = map[beam.EventTime]*pending{}
}

func (fn *rebatchFn) ProcessElement(ctx context.Context, timestamp beam.EventTime, b *Batch, emit func(beam.EventTime, *Batch)) error {
	end := fn.Detached.End(timestamp)
	p := fn.pending[end]
	if p == nil {
		p = &pending{}
		fn.pending[end] = p
	}
	if len(p.stretches) > 0 && !slices.Equal(b.Schema(), p.stretches[0].Schema()) {
		return fmt.Errorf("columnar.Rebatch: batches have different columns: %v and %v", b.Schema(), p.stretches[0].Schema())
	}
	for lo := 0; lo < b.Len(); {
		hi, bytes := b.fit(lo, min(b.Len(), lo+fn.Limits.MaxRows-p.rows), fn.Limits.MaxBytes-p.bytes)
		if hi == lo && p.rows == 0 {
			hi++
		}
		if hi > lo {
			p.stretches, p.rows, p.bytes = append(p.stretches, stretch{b, lo, hi}), p.rows+hi-lo, p.bytes+bytes
		}
		if full := hi < b.Len() || bytes == 0; full {
			if err := p.flush(ctx, end, emit); err != nil {
				return err
			}
		}
		lo = hi
	}
	return nil
}

func (fn *rebatchFn) FinishBundle(ctx context.Context, emit func(beam.EventTime, *Batch)) error {
	for end, p := range fn.pending {
		if err := p.flush(ctx, end, emit); err != nil {
			return err
		}
	}
	return nil
}

func (p *pending) flush(ctx context.Context, end beam.EventTime, emit func(beam.EventTime, *Batch)) error {
	if p.rows == 0 {
		return nil
	}
	b, err := concat(p.stretches)
	if err != nil {
		return err
	}
	*p = pending{}
	emitBatch(ctx, end, b, emit)
	return nil
}

func emitBatch(ctx context.Context, end beam.EventTime, b *Batch, emit func(beam.EventTime, *Batch)) {
	batchRows.Update(ctx, int64(b.Len()))
	batchBytes.Update(ctx, int64(b.Size()))
	emit(end, b)
}

// fit returns the end of the rows from lo, up to hi, that take at most room bytes, and the bytes that they take.
// A row is charged for its whole string even if a dictionary shares it.
func (b *Batch) fit(lo, hi, room int) (end, bytes int) {
	var fixed int
	var texts []*Column
	for i := range b.Columns {
		c := &b.Columns[i]
		if fixed += c.width(); c.Kind == String {
			texts = append(texts, c)
		}
	}
	bytes = fixed * (hi - lo)
	for _, c := range texts {
		bytes += c.textBytes(lo, hi)
	}
	if bytes <= room {
		return hi, bytes
	}
	for end, bytes = lo, 0; end < hi; end++ {
		size := fixed
		for _, c := range texts {
			size += len(c.bytesOrNil(end))
		}
		if bytes+size > room {
			break
		}
		bytes += size
	}
	return end, bytes
}

// textBytes returns at least the bytes of the strings of some rows.
func (c *Column) textBytes(lo, hi int) (bytes int) {
	if offsets := c.Text.Offsets; !c.Dictionary && lo < hi {
		return int(offsets[hi] - offsets[lo])
	}
	for row := lo; row < hi; row++ {
		bytes += len(c.bytesOrNil(row))
	}
	return bytes
}

// width returns the most bytes that a row takes apart from its string.
func (c *Column) width() int {
	width := 8
	switch {
	case c.Dictionary:
		width = 12 // its code, an offset, and the offset of the dictionary's empty string
	case c.Kind == String:
		width = 4
	case c.Kind == Bool:
		width = 1
	}
	if c.Nullable {
		width++
	}
	return width
}
