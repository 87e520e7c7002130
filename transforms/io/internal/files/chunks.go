package files

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// A Span is a byte range of a text file, or a range of the row groups of a Parquet file.
type Span struct {
	File   int
	Lo, Hi int64
	Bytes  int64
}

// A Chunk is one core's work at a time: a span of a large file, or several small files.
type Chunk []Span

// An Assignment is the element that a reading DoFn splits. F is the caller's description of a file.
type Assignment[F any] struct {
	Files  []F
	Chunks []Chunk
}

const (
	minChunkBytes       = 512 << 10
	usualChunkBytes     = 16 << 20
	chunksPerAssignment = 256
	// openingCost is what a file costs apart from its contents, in bytes.
	openingCost = 8 << 10
)

// ChunkBytes returns a size of chunk that gives each core several, but keeps their list small enough for a job's graph.
func ChunkBytes(total int64) int64 {
	const mostChunks = 1 << 16
	usual := min(max(total/64, usualChunkBytes), 4*usualChunkBytes) // a large input has more ids, and gains from larger blocks
	return max(min(total/int64(4*cores.Count()), usual), minChunkBytes, total/mostChunks)
}

// Assign gathers the files' spans into chunks of about size bytes.
func Assign[F any](files []F, size int64, spans func(*F) []Span) []*Assignment[F] {
	all := []*Assignment[F]{{}}
	filled := size // of the last chunk
	for i := range files {
		var holder *Assignment[F] // the last to have this file
		for _, sp := range spans(&files[i]) {
			a := all[len(all)-1]
			if filled+sp.Bytes > size {
				if len(a.Chunks) == chunksPerAssignment {
					a = new(Assignment[F])
					all = append(all, a)
				}
				a.Chunks, filled = append(a.Chunks, nil), 0
			}
			if holder != a {
				holder, a.Files = a, append(a.Files, files[i])
			}
			sp.File, filled = len(a.Files)-1, filled+sp.Bytes+openingCost
			a.Chunks[len(a.Chunks)-1] = append(a.Chunks[len(a.Chunks)-1], sp)
		}
	}
	return all
}

// Spans cuts a file into pieces of about size bytes, where its format allows.
func (f *File) Spans(size int64) (spans []Span) {
	switch {
	case f.Format == Parquet:
		for i, bytes := range f.rowGroups {
			if last := len(spans) - 1; last >= 0 && spans[last].Bytes+bytes <= size {
				spans[last].Hi, spans[last].Bytes = int64(i+1), spans[last].Bytes+bytes
			} else {
				spans = append(spans, Span{Lo: int64(i), Hi: int64(i + 1), Bytes: max(bytes, 1)})
			}
		}
	case f.Format == Empty:
	case f.IsStream():
		spans = []Span{{Hi: f.Size, Bytes: f.Size}}
	default:
		for lo := int64(0); lo < f.Size; lo += size {
			hi := min(lo+size, f.Size)
			spans = append(spans, Span{Lo: lo, Hi: hi, Bytes: hi - lo})
		}
	}
	return spans
}

// Top returns a span for a look at the top of the file.
func (f *File) Top() Span {
	if f.Format == Parquet {
		return Span{Hi: int64(min(len(f.rowGroups), 4))}
	}
	return Span{Hi: f.Size}
}

// A Splitter makes the DoFn that embeds it splittable over the chunks of an assignment.
type Splitter[F any] struct{}

// CreateInitialRestriction covers all chunks.
func (*Splitter[F]) CreateInitialRestriction(a *Assignment[F]) offsetrange.Restriction {
	return offsetrange.Restriction{End: int64(len(a.Chunks))}
}

// SplitRestriction gives each part enough chunks to keep a machine's cores busy. A runner splits further as it goes.
func (*Splitter[F]) SplitRestriction(_ *Assignment[F], r offsetrange.Restriction) []offsetrange.Restriction {
	return r.SizedSplits(int64(max(64, 8*cores.Count())))
}

// RestrictionSize returns the bytes to read.
func (*Splitter[F]) RestrictionSize(a *Assignment[F], r offsetrange.Restriction) (bytes float64) {
	for _, chunk := range a.Chunks[r.Start:r.End] {
		for _, span := range chunk {
			bytes += float64(span.Bytes)
		}
	}
	return bytes
}

// CreateTracker tracks the chunks by their numbers.
func (*Splitter[F]) CreateTracker(r offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(offsetrange.NewTracker(r))
}

// Stream claims a chunk whenever a core is free, reads it there, and emits what it yields.
func Stream[T any](tracker *sdf.LockRTracker, chunks []Chunk, read func(Chunk, func(T)) error, emit func(T)) error {
	next := tracker.GetRestriction().(offsetrange.Restriction).Start
	return cores.Stream(func() cores.Task[T] {
		if !tracker.TryClaim(next) {
			return nil
		}
		chunk := chunks[next]
		next++
		return func(yield func(T)) error { return read(chunk, yield) }
	}, emit)
}
