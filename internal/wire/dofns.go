package wire

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"
)

// The functions in this file register a DoFn that runs for each row, so that Beam calls its ProcessElement without
// reflection. They are named, as in Beam's package register, by the numbers of its parameters and results. That package
// also instantiates every form that any other method could have, which adds megabytes to a program for each DoFn.
// These register no schemas. A worker gets that of a user's row type from the register.Emitter call beside them.

// A call runs one instance's ProcessElement. It appends the results to out, whose memory it may keep using.
type call func(in, out []any) []any

// quick is a method that Beam calls through a call.
type quick struct {
	reflectx.Func
	call    call
	results [3]any
}

func (q *quick) Call(in []any) []any { return q.call(in, q.results[:0]) }

// registerQuick takes a function that returns an instance's method, and its call.
func registerQuick(fn any, bind func(instance any) (method any, c call)) {
	beam.RegisterDoFn(fn)
	reflectx.RegisterStructWrapper(reflect.TypeOf(fn).Elem(), func(instance any) map[string]reflectx.Func {
		method, c := bind(instance)
		return map[string]reflectx.Func{"ProcessElement": &quick{Func: reflectx.MakeFunc(method), call: c}}
	})
}

// DoFn2x0 registers a pointer to a struct.
func DoFn2x0[Fn interface{ ProcessElement(A, B) }, A, B any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			process(in[0].(A), in[1].(B))
			return out
		}
	})
}

// DoFn2x1 registers a pointer to a struct.
func DoFn2x1[Fn interface{ ProcessElement(A, B) R }, A, B, R any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			return append(out, process(in[0].(A), in[1].(B)))
		}
	})
}

// DoFn2x2 registers a pointer to a struct.
func DoFn2x2[Fn interface{ ProcessElement(A, B) (R, S) }, A, B, R, S any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			r, s := process(in[0].(A), in[1].(B))
			return append(out, r, s)
		}
	})
}

// DoFn3x2 registers a pointer to a struct.
func DoFn3x2[Fn interface{ ProcessElement(A, B, C) (R, S) }, A, B, C, R, S any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			r, s := process(in[0].(A), in[1].(B), in[2].(C))
			return append(out, r, s)
		}
	})
}

// DoFn3x3 registers a pointer to a struct.
func DoFn3x3[Fn interface{ ProcessElement(A, B, C) (R, S, T) }, A, B, C, R, S, T any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			r, s, t := process(in[0].(A), in[1].(B), in[2].(C))
			return append(out, r, s, t)
		}
	})
}

// DoFn4x0 registers a pointer to a struct.
func DoFn4x0[Fn interface{ ProcessElement(A, B, C, D) }, A, B, C, D any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			process(in[0].(A), in[1].(B), in[2].(C), in[3].(D))
			return out
		}
	})
}

// DoFn4x1 registers a pointer to a struct.
func DoFn4x1[Fn interface{ ProcessElement(A, B, C, D) R }, A, B, C, D, R any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			return append(out, process(in[0].(A), in[1].(B), in[2].(C), in[3].(D)))
		}
	})
}

// DoFn5x0 registers a pointer to a struct.
func DoFn5x0[Fn interface{ ProcessElement(A, B, C, D, E) }, A, B, C, D, E any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			process(in[0].(A), in[1].(B), in[2].(C), in[3].(D), in[4].(E))
			return out
		}
	})
}

// DoFn6x1 registers a pointer to a struct.
func DoFn6x1[Fn interface{ ProcessElement(A, B, C, D, E, F) R }, A, B, C, D, E, F, R any](fn Fn) {
	registerQuick(fn, func(instance any) (any, call) {
		process := instance.(Fn).ProcessElement
		return process, func(in, out []any) []any {
			return append(out, process(in[0].(A), in[1].(B), in[2].(C), in[3].(D), in[4].(E), in[5].(F)))
		}
	})
}
