package fixio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

type assignment = files.Assignment[File]

func (s *Source) chunkBytes() int64 { return cmp.Or(s.params.ChunkBytes, files.ChunkBytes(s.Size())) }

func (s *Source) assignments() []*assignment {
	size := s.chunkBytes()
	return files.Assign(s.Files, size, func(f *File) []files.Span {
		if s.params.FirstRows > 0 && f.Format != Empty {
			top := f.Top()
			top.Bytes = min(f.Size, size)
			return []files.Span{top}
		}
		return f.Spans(size)
	})
}

// A reader is the memory that one core reuses from chunk to chunk.
type reader struct {
	collector
	scanner files.Scanner
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// errEnough ends the reading of a span early.
var errEnough = errors.New("enough")

// read decodes a span, and calls take on each batch.
func (r *reader) read(f *File, in store.Reader, sp files.Span, take func(origin) error) (err error) {
	if r.file = f; f.Format == Parquet {
		_, places := f.Layout.used()
		err = f.EachRowGroup(r.ctx, in, sp, places, func(group *file.RowGroupReader, first int64) error { return r.readRowGroup(group, first, take) })
	} else {
		err = r.readText(in, sp, take)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// readChunk passes over the files that are to be skipped. On trial, it counts a fault in a file's contents instead of failing.
func (fn *readFn) readChunk(ctx context.Context, a *assignment, chunk files.Chunk, skipped map[string]string, yield func(harvest)) error {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.start(ctx, fn.places, yield)
	for _, sp := range chunk {
		f, rows := &a.Files[sp.File], int64(0)
		if skipped[f.Path] != "" {
			continue
		}
		fault, err := f.Try(ctx, func(in store.Reader) error {
			return r.read(f, in, sp, func(from origin) error {
				rows += int64(len(r.ids))
				if err := r.collect(from); err != nil || fn.Params.FirstRows <= 0 || rows < fn.Params.FirstRows {
					return err
				}
				return errEnough
			})
		})
		if fn.Trial && err == nil && fault != nil {
			r.census.skip(f.Path, fault.Error())
		} else if err = cmp.Or(err, fault); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	r.census.Unread--
	return r.flush()
}
