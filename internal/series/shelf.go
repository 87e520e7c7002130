package series

import (
	"cmp"

	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/sphere"
	"github.com/trackbeam/trackbeam/internal/spill"
)

// A shelf holds rows: packed if all of them can be without loss, and otherwise plain.
type shelf[V Value[V]] struct {
	Plain  []Row[V]
	Packed []packed
	Epoch  int64
}

// A packed is a simd.Packed in the shape of a Row, so that one sorter serves both. Only points are packed.
type packed = Row[uint32]

func fixesOf[V any](rows []Row[V]) []simd.Fix { return scratch.As[simd.Fix](rows) }

func (s *shelf[V]) packed() []simd.Packed { return scratch.As[simd.Packed](s.Packed) }

func (s *shelf[V]) len() int { return len(s.Plain) + len(s.Packed) }

func (s *shelf[V]) size() int { return spill.Size(s.Plain) + spill.Size(s.Packed) }

func (s *shelf[V]) reset() { s.Plain, s.Packed = s.Plain[:0], s.Packed[:0] }

// add appends rows. If it needs more memory, it takes enough for so many in all.
func (s *shelf[V]) add(rows []Row[V], expected int) {
	old, room := s.len(), max(len(rows), expected-s.len())
	if _, ofPoints := any((*V)(nil)).(*sphere.Point); ofPoints && len(s.Plain) == 0 && len(rows) > 0 {
		if old == 0 {
			s.Epoch = rows[0].Time
		}
		if s.Packed = scratch.Grow(s.Packed, room)[:old+len(rows)]; simd.Pack(s.packed()[old:], fixesOf(rows), s.Epoch) {
			return
		}
		s.Plain = scratch.Grow(s.Plain, old+room)
		for i := range old {
			s.Plain = append(s.Plain, s.at(i))
		}
		s.Packed = s.Packed[:0]
	}
	s.Plain = append(scratch.Grow(s.Plain, room), rows...)
}

func (s *shelf[V]) at(i int) Row[V] {
	if len(s.Packed) == 0 {
		return s.Plain[i]
	}
	return s.unpack(s.Packed[i])
}

func (s *shelf[V]) unpack(p packed) Row[V] {
	return scratch.As[Row[V]]([]simd.Fix{scratch.As[simd.Packed]([]packed{p})[0].Unpack(s.Epoch)})[0]
}

func (s *shelf[V]) tag(i int) uint32 {
	if len(s.Packed) == 0 {
		return s.Plain[i].Tag
	}
	return s.packed()[i].Tag()
}

// move copies the rows from lo on into dst, and replaces each tag with its entry in tags.
func (s *shelf[V]) move(dst []Row[V], lo int, moves []simd.Move, tags []uint32) {
	if len(s.Packed) > 0 {
		simd.Unpack(fixesOf(dst), s.packed()[lo:], moves, s.Epoch, tags)
		return
	}
	rows := s.Plain[lo:]
	for _, move := range moves {
		to := dst[move.To:][:move.N]
		for i := range to {
			to[i] = rows[i]
			to[i].Tag = tags[rows[i].Tag]
		}
		rows = rows[move.N:]
	}
}

// group makes s the rows of another shelf, each at the next place of its owner.
func (s *shelf[V]) group(from *shelf[V], owners, next []uint32) {
	s.Plain = scratch.Grow(s.Plain[:0], len(from.Plain))[:len(from.Plain)]
	s.Packed = scratch.Grow(s.Packed[:0], len(from.Packed))[:len(from.Packed)]
	s.Epoch = from.Epoch
	done := simd.Scatter(s.packed(), from.packed(), owners, next)
	scatter(s.Packed, from.Packed[done:], owners[done:], next)
	scatter(s.Plain, from.Plain, owners, next)
}

func scatter[T any](dst, rows []T, owners, next []uint32) {
	for i, key := range owners[:len(rows)] {
		dst[next[key]] = rows[i]
		next[key]++
	}
}

func (s *shelf[V]) spill(area *spill.Area) error {
	return cmp.Or(spill.Move(area, &s.Plain), spill.Move(area, &s.Packed))
}

// load makes s a copy of the rows from lo to hi of a shelf on disk.
func (s *shelf[V]) load(area *spill.Area, from *shelf[V], lo, hi int) error {
	if s.reset(); len(from.Packed) == 0 {
		s.Plain = scratch.Resize(s.Plain, hi-lo)
		return spill.Read(area, s.Plain, from.Plain[lo:])
	}
	s.Packed, s.Epoch = scratch.Resize(s.Packed, hi-lo), from.Epoch
	return spill.Read(area, s.Packed, from.Packed[lo:])
}
