// Package wire gives the library's element types their Beam coder.
package wire

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"iter"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
)

// Register makes *T an element type that travels by its MarshalBinary method, or else as a gob.
//
// All types share one pair of coder functions. Beam finds functions by name, and every instance of a generic function
// has the same one.
func Register[T any]() {
	runtime.RegisterType(reflect.TypeFor[T]()) // not beam.RegisterType, which also wants a schema
	beam.RegisterCoder(reflect.TypeFor[*T](), encode, decode)
}

func init() {
	beam.RegisterFunction(encode)
	beam.RegisterFunction(decode)
}

func encode(element beam.T) ([]byte, error) {
	if m, ok := element.(encoding.BinaryMarshaler); ok {
		return m.MarshalBinary()
	}
	var buf bytes.Buffer
	err := gob.NewEncoder(&buf).Encode(element)
	return buf.Bytes(), err
}

func decode(t reflect.Type, data []byte) (beam.T, error) {
	element := reflect.New(t.Elem()).Interface()
	if u, ok := element.(encoding.BinaryUnmarshaler); ok {
		return element, u.UnmarshalBinary(data)
	}
	return element, gob.NewDecoder(bytes.NewReader(data)).Decode(element)
}

// Values adapts the iterator that Beam passes for a group or a side input.
func Values[T any](next func(*T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		var value T
		for next(&value) && yield(value) {
			continue
		}
	}
}
