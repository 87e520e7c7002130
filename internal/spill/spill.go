// Package spill keeps a run on one machine within its memory, by moving the contents of elements to disk.
//
// A slice that has been moved is a read-only mapping of a file. Those who read it, coders among them, need not know.
// The files have no names, so they go with the process however it ends.
package spill

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

// An Area is a run's allowance of memory, and its files. A nil one has room for everything.
type Area struct {
	folder   string
	memory   int64
	resident int64 // bytes of the files that may stay mapped in
	room     atomic.Int64

	mu       sync.Mutex
	segments []*segment
	mapped   atomic.Pointer[[]*segment] // the same, for readers
	idle     []*segment                 // with room left, and no writer
	stop     chan struct{}
	closed   bool
}

// A segment is one file. Each has one writer at a time, since file systems make writers of one file wait for each other.
type segment struct {
	file    *os.File
	mapping []byte
	used    int
}

const segmentBytes = 256 << 20

// New returns an area for a run that is to stay within so many bytes. Elements get two fifths of them. The rest is for
// the work in hand, the mapped pages and the garbage.
func New(memory int64, folder string) *Area {
	if memory <= 0 || !supported {
		return nil
	}
	a := &Area{folder: folder, memory: memory, resident: max(memory/8, 32<<20), stop: make(chan struct{})}
	a.room.Store(memory / 5 * 2)
	return a
}

type key struct{}

// With returns a context that carries an area. Only the direct runner hands it on to DoFns with their elements intact.
func With(ctx context.Context, a *Area) context.Context { return context.WithValue(ctx, key{}, a) }

// From returns the context's area, or nil.
func From(ctx context.Context) *Area {
	a, _ := ctx.Value(key{}).(*Area)
	return a
}

// Fits reports whether so many more bytes may stay in memory, and counts them.
func (a *Area) Fits(size int) bool { return a == nil || a.room.Add(-int64(size)) >= 0 }

// Workspace returns the bytes that each of so many workers may use for the work in hand.
func (a *Area) Workspace(workers int) int64 {
	if a == nil {
		return math.MaxInt64
	}
	return a.memory / 3 / int64(workers)
}

// Size returns the bytes of a slice's items.
func Size[T any](s []T) int { return len(s) * int(unsafe.Sizeof(s[0])) }

// Move replaces a slice, whose items must hold no pointers, with a copy on disk.
func Move[T any](a *Area, s *[]T) error {
	if len(*s) == 0 {
		return nil
	}
	stored, err := a.put(scratch.As[byte](*s))
	if err != nil {
		return fmt.Errorf("keeping rows on disk: %w; free some space, set TMPDIR to another folder, or raise --memory", err)
	}
	*s = unsafe.Slice((*T)(unsafe.Pointer(&stored[0])), len(*s))
	return nil
}

// Read fills dst with the start of a slice that has been moved, or of a part of one. For a little of each of many slices
// it is much cheaper than copy, since touching a mapping maps up to a megabyte around the place.
func Read[T any](a *Area, dst, moved []T) error {
	if len(dst) == 0 {
		return nil
	}
	for _, s := range slices.Backward(*a.mapped.Load()) {
		if offset := uintptr(unsafe.Pointer(&moved[0])) - uintptr(unsafe.Pointer(&s.mapping[0])); offset < uintptr(len(s.mapping)) {
			_, err := s.file.ReadAt(scratch.As[byte](dst), int64(offset))
			return err
		}
	}
	return errors.New("reading a slice that is not on disk")
}

// Release unmaps the pages of a slice that has been moved. They come back when they are touched.
func Release[T any](moved []T) { dropPages(scratch.As[byte](moved)) }

func (a *Area) put(data []byte) ([]byte, error) {
	s, err := a.take(len(data))
	if err != nil {
		return nil, err
	}
	stored := s.mapping[s.used:][:len(data)]
	const piece, alignment = 1 << 20, 64 // larger writes make huge pages, of which one touch maps the whole
	for done := 0; done < len(data) && err == nil; done += piece {
		_, err = s.file.WriteAt(data[done:min(done+piece, len(data))], int64(s.used+done))
	}
	s.used += (len(data) + alignment - 1) &^ (alignment - 1)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idle = append(a.idle, s)
	return stored, err
}

func (a *Area) take(size int) (*segment, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, os.ErrClosed
	}
	for len(a.idle) > 0 {
		s := a.idle[len(a.idle)-1]
		if a.idle = a.idle[:len(a.idle)-1]; s.used+size <= len(s.mapping) {
			return s, nil
		}
	}
	file, err := os.CreateTemp(a.folder, "trackbeam-")
	if err != nil {
		return nil, err
	}
	s := &segment{file: file}
	if err = os.Remove(file.Name()); err == nil {
		s.mapping, err = mapFile(file, max(size, segmentBytes))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	a.segments = append(a.segments, s)
	if a.mapped.Store(new(a.segments)); len(a.segments) == 1 {
		go a.trim()
	}
	return s, nil
}

// trim unmaps the pages that have been read, whenever they add up. They come back when they are touched.
func (a *Area) trim() {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for floor := mappedBytes(); ; {
		select {
		case <-a.stop:
			return
		case <-ticker.C:
		}
		if mappedBytes() > floor+a.resident {
			a.mu.Lock()
			for _, s := range a.segments {
				dropPages(s.mapping)
			}
			a.mu.Unlock()
		}
	}
}

// Close frees the files. If readers may still be at work, as after a failure, the slices stay readable, as zeros.
func (a *Area) Close(readersDone bool) {
	if a == nil {
		return
	}
	close(a.stop)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range slices.Backward(a.segments) {
		s.file.Close()
		unmap(s.mapping, !readersDone)
	}
	a.segments, a.closed = nil, true
}
