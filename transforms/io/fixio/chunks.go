package fixio

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/trackbeam/trackbeam/internal/cores"
)

// A span is a byte range of a text file, or a range of the row groups of a Parquet file.
type span struct {
	File   int
	Lo, Hi int64
	Bytes  int64
}

// A chunk is one core's work at a time: a span of a large file, or several small files.
type chunk []span

// An assignment is the element that readFn splits.
type assignment struct {
	Files  []File
	Chunks []chunk
}

const (
	minChunkBytes       = 512 << 10
	maxChunkBytes       = 16 << 20
	chunksPerAssignment = 256
	// openingCost is what a file costs apart from its contents, in bytes.
	openingCost = 8 << 10
)

func (s *Source) assignments() []*assignment {
	size := s.params.ChunkBytes
	if size == 0 {
		size = min(max(s.Size()/int64(4*cores.Count()), minChunkBytes), maxChunkBytes)
	}
	all := []*assignment{{}}
	filled := size // of the last chunk
	for _, file := range s.Files {
		for _, sp := range file.spans(size) {
			a := all[len(all)-1]
			if filled+sp.Bytes > size {
				if len(a.Chunks) == chunksPerAssignment {
					a = &assignment{}
					all = append(all, a)
				}
				a.Chunks, filled = append(a.Chunks, nil), 0
			}
			if len(a.Files) == 0 || a.Files[len(a.Files)-1].Path != file.Path {
				a.Files = append(a.Files, file)
			}
			sp.File, filled = len(a.Files)-1, filled+sp.Bytes+openingCost
			a.Chunks[len(a.Chunks)-1] = append(a.Chunks[len(a.Chunks)-1], sp)
		}
	}
	return all
}

// spans cuts a file into pieces of about size bytes, where its format allows.
func (f *File) spans(size int64) (spans []span) {
	switch {
	case f.Format == Parquet:
		for i, bytes := range f.rowGroups {
			if last := len(spans) - 1; last >= 0 && spans[last].Bytes+bytes <= size {
				spans[last].Hi, spans[last].Bytes = int64(i+1), spans[last].Bytes+bytes
			} else {
				spans = append(spans, span{Lo: int64(i), Hi: int64(i + 1), Bytes: max(bytes, 1)})
			}
		}
	case f.Format == Empty:
	case f.Compression != "":
		spans = []span{{Hi: f.Size, Bytes: f.Size}}
	default:
		for lo := int64(0); lo < f.Size; lo += size {
			hi := min(lo+size, f.Size)
			spans = append(spans, span{Lo: lo, Hi: hi, Bytes: hi - lo})
		}
	}
	return spans
}

// A reader is the memory that one core reuses from chunk to chunk.
type reader struct {
	collector
	text textReader
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func readChunk(ctx context.Context, files []File, spans chunk, location *time.Location, yield func(harvest)) error {
	r := readers.Get().(*reader)
	r.start(ctx, location, yield)
	for _, sp := range spans {
		if err := r.readSpan(&files[sp.File], sp); err != nil {
			return fmt.Errorf("%s: %w", files[sp.File].Path, err)
		}
	}
	r.census.Unread--
	r.flush()
	readers.Put(r) // not after an error, which leaves rows behind
	return nil
}

func (r *reader) readSpan(file *File, sp span) error {
	f, err := os.Open(file.Path)
	if err != nil {
		return withoutPath(err)
	}
	defer f.Close()
	if r.file = file; file.Format == Parquet {
		err = r.readParquet(f, sp)
	} else {
		err = r.readText(f, sp)
	}
	if info, statErr := f.Stat(); statErr == nil && (info.Size() != file.Size || info.ModTime().UnixNano() != file.Modified) {
		return errChanged
	}
	return err
}
