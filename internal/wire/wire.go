// Package wire is the glue between Beam and the library's types and functions. It is the one internal package that
// imports Beam.
package wire

import (
	"bytes"
	"iter"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"

	"github.com/trackbeam/trackbeam/internal/codec"
)

// ours is the types that Register has given a coder. It changes only during initialisation.
var ours = map[reflect.Type]bool{}

// Register makes T and *T element types that travel by package codec.
//
// All types share one pair of coder functions. Beam finds functions by name, and every instance of a generic function
// has the same one.
func Register[T any]() (isNew bool) {
	if ours[reflect.TypeFor[T]()] {
		return false
	}
	runtime.RegisterType(reflect.TypeFor[T]()) // not beam.RegisterType, which also wants a schema
	for _, t := range []reflect.Type{reflect.TypeFor[T](), reflect.TypeFor[*T]()} {
		ours[t] = true
		beam.RegisterCoder(t, encode, decode)
	}
	return true
}

func init() {
	beam.RegisterFunction(encode)
	beam.RegisterFunction(decode)
	codec.Lookup = usersCoder
}

func encode(element beam.T) ([]byte, error) {
	v := reflect.ValueOf(element)
	if v.Kind() != reflect.Pointer {
		v = reflect.New(v.Type())
		v.Elem().Set(reflect.ValueOf(element))
	}
	return codec.Append(make([]byte, 0, 128), v.Interface())
}

func decode(t reflect.Type, data []byte) (beam.T, error) {
	if t.Kind() == reflect.Pointer {
		element := reflect.New(t.Elem()).Interface()
		return element, codec.Decode(data, element)
	}
	v := reflect.New(t)
	err := codec.Decode(data, v.Interface())
	return v.Elem().Interface(), err
}

// usersCoder honours a coder that a user has registered with Beam, or Beam's own for protocol buffers.
func usersCoder(t reflect.Type) *codec.Custom {
	if ours[t] || coder.LookupCustomCoder(t) == nil {
		return nil
	}
	encoder, decoder := beam.NewElementEncoder(t), beam.NewElementDecoder(t)
	return &codec.Custom{
		Append: func(dst []byte, pointer any) ([]byte, error) {
			v := reflect.ValueOf(pointer).Elem()
			if (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
				return dst, nil
			}
			buf := bytes.NewBuffer(dst)
			err := encoder.Encode(v.Interface(), buf)
			return buf.Bytes(), err
		},
		Decode: func(data []byte, pointer any) error {
			if len(data) == 0 {
				return nil
			}
			v, err := decoder.Decode(bytes.NewReader(data))
			if err == nil {
				reflect.ValueOf(pointer).Elem().Set(reflect.ValueOf(v))
			}
			return err
		},
	}
}

// A Func is the name of a function of type F. Unlike beam.EncodedFunc, it is called without reflection.
type Func[F any] struct{ Name string }

// Get returns the function. It panics if the name was not checked when the graph was built.
func (f Func[F]) Get() F {
	fn, err := runtime.ResolveFunction(f.Name, reflect.TypeFor[F]())
	if err != nil {
		panic(err)
	}
	return reflect.ValueOf(fn).Convert(reflect.TypeFor[F]()).Interface().(F)
}

// Values adapts the iterator that Beam passes for a group or a side input.
func Values[T any](next func(*T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for value := new(T); next(value); {
			if !yield(*value) {
				return
			}
		}
	}
}
