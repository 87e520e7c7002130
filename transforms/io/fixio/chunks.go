package fixio

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

type assignment = files.Assignment[File]

func (s *Source) chunkBytes() int64 { return cmp.Or(s.params.ChunkBytes, files.ChunkBytes(s.Size())) }

func (s *Source) assignments() []*assignment {
	size := s.chunkBytes()
	return files.Assign(s.Files, size, func(f *File) []files.Span { return f.Spans(size) })
}

// A reader is the memory that one core reuses from chunk to chunk.
type reader struct {
	collector
	text textReader
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func readChunk(ctx context.Context, a *assignment, chunk files.Chunk, location *time.Location, yield func(harvest)) error {
	r := readers.Get().(*reader)
	r.start(ctx, location, yield)
	for _, sp := range chunk {
		r.file = &a.Files[sp.File]
		err := r.file.Read(ctx, func(f store.Reader) error {
			_, places := r.file.Layout.used()
			if r.file.Format == Parquet {
				return r.file.EachRowGroup(ctx, f, sp, places, r.readRowGroup)
			}
			return r.readText(f, sp)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", r.file.Path, err)
		}
	}
	r.census.Unread--
	if err := r.flush(); err != nil {
		return err
	}
	readers.Put(r) // not after an error, which leaves rows behind
	return nil
}
