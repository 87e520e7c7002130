// Package codec encodes Go values for the trip between two processes of one binary.
//
// It does the job of Beam's row coder, and like it leaves out unexported fields. But it is compiled once for each type,
// and copies a slice whose items hold no pointers as memory, unexported fields and all.
package codec

import (
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// A Custom coding replaces the usual one for a type. Its functions take a pointer to a value.
type Custom struct {
	Append func(dst []byte, pointer any) ([]byte, error)
	Decode func(data []byte, pointer any) error
}

// Lookup finds the coding that a user has given a type, or returns nil. Package wire sets it to ask Beam.
var Lookup = func(reflect.Type) *Custom { return nil }

// Append appends the encoding of the value that pointer points to.
func Append(dst []byte, pointer any) ([]byte, error) {
	v := reflect.ValueOf(pointer)
	c, err := codecOf(v.Type().Elem())
	if err != nil {
		return nil, err
	}
	w := &stream{data: dst}
	c.write(w, v.UnsafePointer())
	return w.data, w.err
}

// Decode fills the zero value that pointer points to. It keeps no reference to data.
func Decode(data []byte, pointer any) error {
	v := reflect.ValueOf(pointer)
	c, err := codecOf(v.Type().Elem())
	if err != nil {
		return err
	}
	r := &stream{data: data}
	c.read(r, v.UnsafePointer())
	return r.err
}

// Check reports what keeps a type from being encoded.
func Check(t reflect.Type) error {
	_, err := codecOf(t)
	return err
}

// A stream is the bytes written so far, or those left to read, and the first error.
type stream struct {
	data []byte
	err  error
}

var errShort = errors.New("codec: the data is cut short")

func (s *stream) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stream) putCount(n int) { s.data = binary.AppendUvarint(s.data, uint64(n)) }

func (s *stream) take(n int) (taken []byte) {
	if n > len(s.data) {
		s.fail(errShort)
		n = 0
	}
	taken, s.data = s.data[:n], s.data[n:]
	return taken
}

// count reads a number of items that take at least size bytes each.
func (s *stream) count(size int) int {
	n, width := binary.Uvarint(s.data)
	if width <= 0 || size > 0 && n > uint64((len(s.data)-width)/size) {
		s.fail(errShort)
		return 0
	}
	s.data = s.data[width:]
	return int(n)
}

// A codec works on a pointer to a value of one type.
type codec struct{ write, read func(*stream, unsafe.Pointer) }

var compiled sync.Map // reflect.Type to *codec

func codecOf(t reflect.Type) (*codec, error) {
	if c, ok := compiled.Load(t); ok {
		return c.(*codec), nil
	}
	c, err := compiler{}.compile(t)
	if err == nil {
		compiled.Store(t, c)
	}
	return c, err
}

// A compiler remembers the types that it has begun, since a type may hold itself.
type compiler map[reflect.Type]*codec

func (begun compiler) compile(t reflect.Type) (c *codec, err error) {
	if c, ok := begun[t]; ok {
		return c, nil
	}
	c = new(codec)
	begun[t] = c
	switch custom, kind := customOf(t), t.Kind(); {
	case custom != nil:
		*c = customCodec(t, custom)
	case kind == reflect.Struct:
		*c, err = begun.structCodec(t)
	case kind == reflect.String:
		*c = stringCodec
	case kind == reflect.Slice:
		*c, err = begun.sliceCodec(t)
	case kind == reflect.Pointer:
		*c, err = begun.pointerCodec(t)
	case kind == reflect.Map:
		*c, err = begun.mapCodec(t)
	case flat(t):
		*c = memoryCodec(int(t.Size()))
	case kind == reflect.Array:
		*c, err = begun.arrayCodec(t)
	default:
		err = fmt.Errorf("a %v cannot be sent to another worker", t)
	}
	return c, err
}

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func customOf(t reflect.Type) *Custom {
	if custom := Lookup(t); custom != nil || !reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]()) || promoted(t) {
		return custom
	}
	return &Custom{
		Append: func(dst []byte, pointer any) ([]byte, error) {
			if appender, ok := pointer.(encoding.BinaryAppender); ok {
				return appender.AppendBinary(dst)
			}
			data, err := pointer.(marshaler).MarshalBinary()
			return append(dst, data...), err
		},
		Decode: func(data []byte, pointer any) error { return pointer.(marshaler).UnmarshalBinary(data) },
	}
}

// promoted reports whether a struct may owe its methods to an embedded field, such as a time.Time, that knows nothing
// of the other fields.
func promoted(t reflect.Type) bool {
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if field := t.Field(i); field.Anonymous {
			if m := reflect.TypeFor[marshaler](); field.Type.Implements(m) || reflect.PointerTo(field.Type).Implements(m) {
				return true
			}
		}
	}
	return false
}

// flat reports whether a type holds no pointer of any kind.
func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return flat(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !flat(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}
