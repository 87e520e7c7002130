package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
)

// A Range is the bytes from Lo up to Hi.
type Range struct{ Lo, Hi int64 }

// A Reader reads one version of a file. ReadAt may be called concurrently.
type Reader interface {
	io.ReaderAt
	// Expect says which ranges will be read next, each from its start to its end, so that few requests can fetch them.
	Expect(...Range)
}

// Read opens an object for use, and fails if it is not that version throughout.
func Read(ctx context.Context, o Object, use func(Reader) error) error {
	if !IsLocal(o.Path) {
		cloud, key, err := locate(o.Path)
		if err != nil {
			return err
		}
		r := &remoteReader{size: o.Size, fetch: func(into []byte, offset int64) error { return fetch(ctx, cloud, key, o.Version, into, offset) }}
		r.Expect()
		err = use(r)
		return cmp.Or(r.failure, err) // which decoders would take for damage
	}
	f, err := os.Open(o.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	err = use(localReader{f})
	if info, statErr := f.Stat(); statErr == nil && Local(o.Path, info) != o {
		return ErrChanged
	}
	return err
}

type localReader struct{ *os.File }

func (localReader) Expect(...Range) {}

// fetch fills a buffer, and goes on where it was if the connection is cut.
func fetch(ctx context.Context, cloud Cloud, key Key, version string, into []byte, offset int64) error {
	const patience = 5 // cuts in a row that bring nothing
	for fruitless := 0; len(into) > 0; {
		body, err := cloud.Read(ctx, key, version, offset, int64(len(into)))
		if errors.Is(err, fs.ErrNotExist) {
			return ErrChanged
		} else if err != nil {
			return err
		}
		n, err := io.ReadFull(body, into)
		body.Close()
		if into, offset, fruitless = into[n:], offset+int64(n), fruitless+1; n > 0 {
			fruitless = 0
		}
		if fruitless == patience || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

const (
	readerBytes = 64 << 20 // that one reader holds, unless it has hundreds of ranges
	leastFetch  = 128 << 10
	worthAGap   = 1 << 20 // bytes that take about as long as another request
)

type remoteReader struct {
	size    int64
	fetch   func(into []byte, offset int64) error
	windows []*window // the last covers the whole file

	mu      sync.Mutex
	failure error
}

// A window holds a part of a range.
type window struct {
	Range
	step int64

	mu    sync.Mutex
	start int64
	data  []byte
}

func (r *remoteReader) Expect(ranges ...Range) {
	ranges = slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.Lo, b.Lo) })
	var joined []Range
	var total int64
	for _, next := range ranges {
		if last := len(joined) - 1; last >= 0 && next.Lo-joined[last].Hi <= worthAGap {
			total, joined[last].Hi = total+max(next.Hi-joined[last].Hi, 0), max(joined[last].Hi, next.Hi)
		} else {
			total, joined = total+next.Hi-next.Lo, append(joined, next)
		}
	}
	step := max(readerBytes/2/int64(max(len(ranges), 1)), leastFetch)
	if total <= readerBytes {
		ranges, step = joined, readerBytes
	}
	r.windows = nil
	for _, span := range ranges {
		r.windows = append(r.windows, &window{Range: Range{max(span.Lo, 0), min(span.Hi, r.size)}, step: step})
	}
	r.windows = append(r.windows, &window{Range: Range{0, r.size}, step: leastFetch})
}

func (r *remoteReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := offset + int64(n)
		i := slices.IndexFunc(r.windows, func(w *window) bool { return w.Lo <= at && at < w.Hi })
		if i < 0 {
			return n, io.EOF
		}
		var copied int
		copied, err = r.windows[i].read(p[n:], at, r.fetch)
		n += copied
	}
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failure = cmp.Or(r.failure, err)
	}
	return n, err
}

func (w *window) read(p []byte, at int64, fetch func([]byte, int64) error) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at < w.start || at >= w.start+int64(len(w.data)) {
		if w.start = at; w.Hi-w.Lo <= w.step {
			w.start = w.Lo
		}
		size := int(min(max(w.step, int64(len(p))), w.Hi-w.start))
		w.data = slices.Grow(w.data[:0], size)
		if err := fetch(w.data[:size], w.start); err != nil {
			return 0, err
		}
		w.data = w.data[:size]
	}
	return copy(p, w.data[at-w.start:]), nil
}
