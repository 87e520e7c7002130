package beamtest

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
)

// Both runners run DoFns in the test's own process, so these can hand elements over in memory.
var (
	sinks    sync.Map
	lastSink atomic.Int64
)

type sink struct {
	mu       sync.Mutex
	elements []Element[KV[any, any]]
}

func init() {
	beam.RegisterDoFn(&collectFn{})
	beam.RegisterDoFn(&collectPairFn{})
}

type collectFn struct{ Sink int64 }

func (fn *collectFn) ProcessElement(w beam.Window, at beam.EventTime, value beam.Y) {
	(*collectPairFn)(fn).ProcessElement(w, at, nil, value)
}

type collectPairFn collectFn

func (fn *collectPairFn) ProcessElement(w beam.Window, at beam.EventTime, key beam.X, value beam.Y) {
	if found, ok := sinks.Load(fn.Sink); ok {
		s := found.(*sink)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.elements = append(s.elements, Element[KV[any, any]]{KV[any, any]{key, value}, at, w})
	}
}

// attach collects the elements of col. Once the pipeline has run, drain returns them and forgets them.
func attach[T any](s beam.Scope, col beam.PCollection) (drain func() []Element[T], err error) {
	want, pairs := reflect.TypeFor[T](), typex.IsKV(col.Type())
	if pairs && (want.Kind() != reflect.Struct || want.NumField() != 2) || !pairs && !col.Type().Type().AssignableTo(want) {
		return nil, fmt.Errorf("beamtest: the collection holds %v, which is not %v; for pairs, use beamtest.KV", col.Type(), want)
	}
	id, into := lastSink.Add(1), new(sink)
	sinks.Store(id, into)
	if s = s.Scope("beamtest.Check"); pairs {
		beam.ParDo0(s, &collectPairFn{id}, col)
	} else {
		beam.ParDo0(s, &collectFn{id}, col)
	}
	return func() []Element[T] {
		sinks.Delete(id)
		got := make([]Element[T], len(into.elements))
		for i, e := range into.elements {
			got[i].Timestamp, got[i].Window = e.Timestamp, e.Window
			if value := reflect.ValueOf(&got[i].Value).Elem(); pairs {
				value.Field(0).Set(reflect.ValueOf(e.Value.Key))
				value.Field(1).Set(reflect.ValueOf(e.Value.Value))
			} else {
				value.Set(reflect.ValueOf(e.Value.Value))
			}
		}
		into.elements = nil
		return got
	}, nil
}
