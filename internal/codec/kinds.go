package codec

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

func memory(p unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(p), size) }

func memoryCodec(size int) codec {
	return codec{
		func(w *stream, p unsafe.Pointer) { w.data = append(w.data, memory(p, size)...) },
		func(r *stream, p unsafe.Pointer) { copy(memory(p, size), r.take(size)) },
	}
}

var stringCodec = codec{
	func(w *stream, p unsafe.Pointer) {
		w.putCount(len(*(*string)(p)))
		w.data = append(w.data, *(*string)(p)...)
	},
	func(r *stream, p unsafe.Pointer) { *(*string)(p) = string(r.take(r.count(1))) },
}

func customCodec(t reflect.Type, custom *Custom) codec {
	const header = 4 // the length, filled in afterwards
	return codec{
		func(w *stream, p unsafe.Pointer) {
			start := len(w.data) + header
			data, err := custom.Append(append(w.data, make([]byte, header)...), reflect.NewAt(t, p).Interface())
			if w.fail(err); err == nil {
				binary.LittleEndian.PutUint32(data[start-header:], uint32(len(data)-start))
				w.data = data
			}
		},
		func(r *stream, p unsafe.Pointer) {
			if length := r.take(header); r.err == nil {
				if data := r.take(int(binary.LittleEndian.Uint32(length))); r.err == nil {
					r.fail(custom.Decode(data, reflect.NewAt(t, p).Interface()))
				}
			}
		},
	}
}

func (begun compiler) structCodec(t reflect.Type) (codec, error) {
	type part struct {
		*codec
		offset uintptr
	}
	var parts []part
	for field := range t.Fields() {
		if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
			continue
		}
		c, err := begun.compile(field.Type)
		if err != nil {
			return codec{}, fmt.Errorf("field %s: %w", field.Name, err)
		}
		parts = append(parts, part{c, field.Offset})
	}
	if len(parts) == 0 {
		return opaqueCodec(t)
	}
	return codec{
		func(w *stream, p unsafe.Pointer) {
			for _, part := range parts {
				part.write(w, unsafe.Add(p, part.offset))
			}
		},
		func(r *stream, p unsafe.Pointer) {
			for _, part := range parts {
				part.read(r, unsafe.Add(p, part.offset))
			}
		},
	}, nil
}

// opaqueCodec is for a struct with no exported field, such as a big.Int, which must not travel as nothing.
func opaqueCodec(t reflect.Type) (codec, error) {
	type textual interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	switch timeType := reflect.TypeFor[time.Time](); {
	case flat(t):
		return memoryCodec(int(t.Size())), nil
	case t.ConvertibleTo(timeType):
		return customCodec(timeType, customOf(timeType)), nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()):
		return customCodec(t, &Custom{
			Append: func(dst []byte, pointer any) ([]byte, error) {
				text, err := pointer.(textual).MarshalText()
				return append(dst, text...), err
			},
			Decode: func(data []byte, pointer any) error { return pointer.(textual).UnmarshalText(data) },
		}), nil
	}
	return codec{}, fmt.Errorf("a %v has no exported field, so nothing of it would reach another worker", t)
}

// items works on n values that lie one after another.
type items struct {
	*codec
	size int
	flat bool
}

func (begun compiler) itemsOf(t reflect.Type) (items, error) {
	c, err := begun.compile(t)
	return items{c, int(t.Size()), flat(t)}, err
}

func (it items) writeAll(w *stream, first unsafe.Pointer, n int) {
	if it.flat {
		w.data = append(w.data, memory(first, n*it.size)...)
		return
	}
	for i := range n {
		if before := len(w.data); i == 1 { // make room for the rest, judging by the first
			it.write(w, unsafe.Add(first, it.size))
			w.data = slices.Grow(w.data, (n-2)*min(len(w.data)-before, 4*it.size))
		} else {
			it.write(w, unsafe.Add(first, i*it.size))
		}
	}
}

func (it items) readAll(r *stream, first unsafe.Pointer, n int) {
	if it.flat {
		copy(memory(first, n*it.size), r.take(n*it.size))
		return
	}
	for i := 0; i < n && r.err == nil; i++ {
		it.read(r, unsafe.Add(first, i*it.size))
	}
}

func (begun compiler) arrayCodec(t reflect.Type) (codec, error) {
	it, err := begun.itemsOf(t.Elem())
	return codec{
		func(w *stream, p unsafe.Pointer) { it.writeAll(w, p, t.Len()) },
		func(r *stream, p unsafe.Pointer) { it.readAll(r, p, t.Len()) },
	}, err
}

// sliceCodec, like mapCodec, gives nil for an empty one.
func (begun compiler) sliceCodec(t reflect.Type) (codec, error) {
	it, err := begun.itemsOf(t.Elem())
	least := 0
	if it.flat {
		least = it.size
	}
	return codec{
		func(w *stream, p unsafe.Pointer) {
			slice := reflect.NewAt(t, p).Elem()
			w.putCount(slice.Len())
			it.writeAll(w, slice.UnsafePointer(), slice.Len())
		},
		func(r *stream, p unsafe.Pointer) {
			slice, n := reflect.NewAt(t, p).Elem(), r.count(least)
			slice.Grow(n)
			slice.SetLen(n)
			it.readAll(r, slice.UnsafePointer(), n)
		},
	}, err
}

func (begun compiler) pointerCodec(t reflect.Type) (codec, error) {
	target, err := begun.compile(t.Elem())
	return codec{
		func(w *stream, p unsafe.Pointer) {
			if to := *(*unsafe.Pointer)(p); to == nil {
				w.putCount(0)
			} else {
				w.putCount(1)
				target.write(w, to)
			}
		},
		func(r *stream, p unsafe.Pointer) {
			if r.count(0) == 1 {
				*(*unsafe.Pointer)(p) = reflect.New(t.Elem()).UnsafePointer()
				target.read(r, *(*unsafe.Pointer)(p))
			}
		},
	}, err
}

// mapCodec sorts the entries, so that equal maps encode alike.
func (begun compiler) mapCodec(t reflect.Type) (codec, error) {
	entry := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	c, err := begun.compile(entry)
	return codec{
		func(w *stream, p unsafe.Pointer) {
			var entries [][]byte
			e := reflect.New(entry)
			for key, value := range reflect.NewAt(t, p).Elem().Seq2() {
				e.Elem().Field(0).Set(key)
				e.Elem().Field(1).Set(value)
				var one stream
				c.write(&one, e.UnsafePointer())
				entries = append(entries, one.data)
				w.fail(one.err)
			}
			slices.SortFunc(entries, bytes.Compare)
			w.putCount(len(entries))
			w.data = append(w.data, slices.Concat(entries...)...)
		},
		func(r *stream, p unsafe.Pointer) {
			m := reflect.NewAt(t, p).Elem()
			for n := r.count(0); n > 0 && r.err == nil; n-- {
				if m.IsNil() {
					m.Set(reflect.MakeMap(t))
				}
				e := reflect.New(entry)
				c.read(r, e.UnsafePointer())
				m.SetMapIndex(e.Elem().Field(0), e.Elem().Field(1))
			}
		},
	}, err
}
