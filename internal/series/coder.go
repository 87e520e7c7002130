package series

import (
	"encoding"
	"encoding/binary"
	"errors"
	"reflect"
	"unsafe"
)

// These encodings only ever pass between processes of one binary, so they can be copies of memory.

var errTruncated = errors.New("series: encoded block is cut short")

// MarshalBinary encodes the block.
func (b *Block[V]) MarshalBinary() ([]byte, error) { return View[V]{b, 0, b.Len()}.append(nil) }

// UnmarshalBinary decodes what MarshalBinary wrote.
func (b *Block[V]) UnmarshalBinary(data []byte) error { return b.read(&reader{data: data}) }

// MarshalBinary encodes the piece with only its own rows, keys and tags.
func (p *Piece[V]) MarshalBinary() ([]byte, error) {
	data := appendSlice(binary.LittleEndian.AppendUint64(nil, uint64(p.start)), p.parts)
	return View[V]{p.block, p.start, p.parts[len(p.parts)-1].end}.append(data)
}

// UnmarshalBinary decodes what MarshalBinary wrote.
func (p *Piece[V]) UnmarshalBinary(data []byte) error {
	r := &reader{data: data}
	start := int(r.word())
	*p = Piece[V]{block: new(Block[V]), parts: readSlice[part](r)}
	for i := range p.parts {
		p.parts[i].end -= start
	}
	return p.block.read(r)
}

func (v View[V]) append(data []byte) ([]byte, error) {
	var runs []run
	var keys []byte
	end := 0
	for i, rows := range v.runs {
		keys, end = append(keys, v.Block.key(i)...), end+len(rows)
		runs = append(runs, run{v.Block.runs[i].hash, uint32(len(keys)), uint32(end)})
	}
	rows, tags := make([]Row[V], v.Hi-v.Lo), newTagger()
	copyRows(rows, v.Block.rows[v.Lo:v.Hi], v.Block.tags, make([]uint32, len(v.Block.tags)), &tags)

	for _, word := range []uint64{v.Block.serial + uint64(v.Lo), uint64(v.Block.around), uint64(len(tags.tags))} {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	for _, tag := range tags.tags {
		data = appendSlice(data, []byte(tag))
	}
	return appendRows(appendSlice(appendSlice(data, runs), keys), rows)
}

func (b *Block[V]) read(r *reader) error {
	*b = Block[V]{serial: r.word(), around: int64(r.word())}
	for n := r.word(); n > 0 && r.err == nil; n-- {
		b.tags = append(b.tags, string(r.take(r.word())))
	}
	b.runs, b.keys, b.rows = readSlice[run](r), readSlice[byte](r), readRows[V](r)
	return r.err
}

// Encodable reports whether blocks of V can be encoded.
func Encodable[V any]() bool {
	_, appends := any((*V)(nil)).(encoding.BinaryAppender)
	_, unmarshals := any((*V)(nil)).(encoding.BinaryUnmarshaler)
	return appends == unmarshals && (appends || Flat(reflect.TypeFor[V]()))
}

// Flat reports whether a type holds no pointer of any kind.
func Flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return Flat(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !Flat(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}

func appendRows[V any](data []byte, rows []Row[V]) ([]byte, error) {
	if _, ok := any((*V)(nil)).(encoding.BinaryAppender); !ok {
		return appendSlice(data, rows), nil
	}
	data = binary.LittleEndian.AppendUint64(data, uint64(len(rows)))
	for i := range rows {
		data = binary.LittleEndian.AppendUint64(data, uint64(rows[i].Time))
		data = binary.LittleEndian.AppendUint64(data, uint64(rows[i].Tag)) // the upper half takes the value's size
		start := len(data)
		var err error
		if data, err = any(&rows[i].Value).(encoding.BinaryAppender).AppendBinary(data); err != nil {
			return nil, err
		}
		binary.LittleEndian.PutUint32(data[start-4:], uint32(len(data)-start))
	}
	return data, nil
}

func readRows[V any](r *reader) []Row[V] {
	if _, ok := any((*V)(nil)).(encoding.BinaryAppender); !ok {
		return readSlice[Row[V]](r)
	}
	n := r.word()
	rows := make([]Row[V], 0, min(n, uint64(len(r.data))))
	for ; n > 0 && r.err == nil; n-- {
		time, word := r.word(), r.word()
		rows = append(rows, Row[V]{Time: int64(time), Tag: uint32(word)})
		if value := r.take(word >> 32); r.err == nil {
			r.err = any(&rows[len(rows)-1].Value).(encoding.BinaryUnmarshaler).UnmarshalBinary(value)
		}
	}
	return rows
}

// memory returns the bytes of s, whose items must hold no pointers.
func memory[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0]))
}

func appendSlice[T any](data []byte, s []T) []byte {
	return append(binary.LittleEndian.AppendUint64(data, uint64(len(memory(s)))), memory(s)...)
}

func readSlice[T any](r *reader) []T {
	var item T
	data := r.take(r.word())
	s := make([]T, uintptr(len(data))/unsafe.Sizeof(item))
	copy(memory(s), data)
	return s
}

type reader struct {
	data []byte
	err  error
}

func (r *reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.data)) {
		r.data, r.err = nil, errTruncated
		return nil
	}
	taken, r.data = r.data[:n], r.data[n:]
	return taken
}

func (r *reader) word() uint64 {
	var word [8]byte
	copy(word[:], r.take(8))
	return binary.LittleEndian.Uint64(word[:])
}
