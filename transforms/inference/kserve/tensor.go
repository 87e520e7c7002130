package kserve

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/trackbeam/trackbeam/internal/oip"
)

// A Tensor is values in the protocol's raw form: row-major and little-endian, with a length before each of type BYTES.
type Tensor struct {
	Name  string
	Type  string // FP32, INT64, BYTES and so on
	Shape []int64
	Data  []byte
}

// A Number is a type of value that has a fixed size.
type Number interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func typeOf[T Number]() string {
	return strings.ToUpper(strings.Replace(reflect.TypeFor[T]().Name(), "float", "fp", 1))
}

// Numbers returns a tensor of the given shape, or of one dimension if there is none.
func Numbers[T Number](name string, values []T, shape ...int64) Tensor {
	if shape == nil {
		shape = []int64{int64(len(values))}
	}
	return Tensor{name, typeOf[T](), shape, appendRaw(nil, values)}
}

// Bytes returns a tensor of one string of bytes, such as a file.
func Bytes(name string, value []byte) Tensor {
	return Tensor{name, "BYTES", []int64{1}, appendString(nil, value)}
}

func appendRaw[T Number](dst []byte, values []T) []byte {
	dst, _ = binary.Append(dst, binary.LittleEndian, values) // fails only on a type of no fixed size
	return dst
}

func appendString(dst, s []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(s))), s...)
}

func (e Example) tensor(name, kind string) (Tensor, error) {
	if i := slices.IndexFunc(e.Tensors, func(t Tensor) bool { return t.Name == name && t.Type == kind }); i >= 0 {
		return e.Tensors[i], nil
	}
	return Tensor{}, fmt.Errorf("there is no tensor %q of type %s", name, kind)
}

// NumbersOf returns the values of one of an example's tensors.
func NumbersOf[T Number](e Example, name string) ([]T, error) {
	t, err := e.tensor(name, typeOf[T]())
	if err != nil {
		return nil, err
	}
	values := make([]T, len(t.Data)/sizes[t.Type])
	_, err = binary.Decode(t.Data, binary.LittleEndian, values)
	return values, err
}

// BytesOf returns the strings of one of an example's tensors.
func BytesOf(e Example, name string) (values [][]byte, err error) {
	t, err := e.tensor(name, "BYTES")
	for rest := t.Data; len(rest) > 0 && err == nil; {
		var one []byte
		if one, rest, err = (Tensor{Type: t.Type}).cut(rest); err == nil {
			values = append(values, one[4:])
		}
	}
	return values, err
}

var sizes = map[string]int{
	"BOOL": 1, "INT8": 1, "UINT8": 1, "INT16": 2, "UINT16": 2, "FP16": 2, "BF16": 2, "INT32": 4, "UINT32": 4, "FP32": 4, "INT64": 8, "UINT64": 8, "FP64": 8,
}

var errShort = errors.New("there are fewer values than its shape has")

// cut takes the bytes of a tensor of t's type and shape from the start of data.
func (t Tensor) cut(data []byte) (own, rest []byte, err error) {
	count := int64(1)
	for _, n := range t.Shape {
		if n < 0 || n > 0 && count > int64(len(data))/n {
			return nil, nil, errShort
		}
		count *= n
	}
	end := int(count) * sizes[t.Type]
	if t.Type != "BYTES" && sizes[t.Type] == 0 {
		return nil, nil, fmt.Errorf("unknown type %q", t.Type)
	}
	for ; t.Type == "BYTES" && count > 0; count-- {
		if end+4 > len(data) {
			return nil, nil, errShort
		}
		end += 4 + int(binary.LittleEndian.Uint32(data[end:]))
	}
	if end > len(data) {
		return nil, nil, errShort
	}
	return data[:end:end], data[end:], nil
}

// rawOf converts the values that a server has sent as lists.
func rawOf(t *oip.Tensor) (data []byte) {
	v, size := t.GetValues(), sizes[t.GetType()]
	narrow := func(x uint32) { data = binary.LittleEndian.AppendUint32(data, x)[:len(data)+min(size, 4)] }
	for _, x := range v.GetInts() {
		narrow(uint32(x))
	}
	for _, x := range v.GetUints() {
		narrow(x)
	}
	for _, s := range v.GetStrings() {
		data = appendString(data, s)
	}
	return appendRaw(appendRaw(appendRaw(appendRaw(appendRaw(data, v.GetBools()), v.GetInt64S()), v.GetUint64S()), v.GetFloat32S()), v.GetFloat64S())
}
