package calls

import "sync"

// Shared holds one value for each name while any DoFn of the process uses it. The zero value is ready to use.
type Shared[T any] struct {
	mu      sync.Mutex
	entries map[string]*entry[T]
}

type entry[T any] struct {
	get   func() (T, error)
	users int
}

// Acquire returns the name's value, which the first user opens. Call Release after it, even if it fails.
func (s *Shared[T]) Acquire(name string, open func() (T, error)) (T, error) {
	s.mu.Lock()
	if s.entries == nil {
		s.entries = map[string]*entry[T]{}
	}
	if s.entries[name] == nil {
		s.entries[name] = &entry[T]{get: sync.OnceValues(open)}
	}
	e := s.entries[name]
	e.users++
	s.mu.Unlock()
	return e.get()
}

// Release reports whether the caller was the last user.
func (s *Shared[T]) Release(name string) (last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[name]
	if e.users--; e.users == 0 {
		delete(s.entries, name)
	}
	return e.users == 0
}
