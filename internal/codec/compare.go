package codec

import (
	"bytes"
	"cmp"
	"reflect"
	"time"
)

// Compare orders two values by their exported fields in order of declaration, with nil, false and NaN first.
// Where that tells nothing, as with maps, their encodings decide.
func Compare[T any](a, b T) int {
	if order := compare(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem()); order != 0 {
		return order
	}
	x, _ := Append(nil, &a) // a value that cannot be encoded fails when it is sent
	y, _ := Append(nil, &b)
	return bytes.Compare(x, y)
}

func compare(a, b reflect.Value) (order int) {
	switch kind := a.Kind(); {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case kind == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case kind == reflect.Bool:
		return compareBools(a.Bool(), b.Bool())
	case kind == reflect.Pointer && (a.IsNil() || b.IsNil()):
		return compareBools(!a.IsNil(), !b.IsNil())
	case kind == reflect.Pointer:
		return compare(a.Elem(), b.Elem())
	case a.Type() == reflect.TypeFor[time.Time]():
		return a.Addr().Interface().(*time.Time).Compare(*b.Addr().Interface().(*time.Time))
	case kind == reflect.Struct:
		for i := 0; i < a.NumField() && order == 0; i++ {
			if field := a.Field(i); field.CanInterface() {
				order = compare(field, b.Field(i))
			}
		}
	case kind == reflect.Slice || kind == reflect.Array:
		for i := 0; i < min(a.Len(), b.Len()) && order == 0; i++ {
			order = compare(a.Index(i), b.Index(i))
		}
		return cmp.Or(order, a.Len()-b.Len())
	}
	return order
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
