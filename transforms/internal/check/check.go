// Package check refuses a transform that is put together wrongly, when the graph is built.
// Like Beam's own transforms it panics, with a message that says how to mend the call.
package check

import (
	"fmt"
	"reflect"
	"regexp"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"

	"github.com/trackbeam/trackbeam/internal/codec"
	"github.com/trackbeam/trackbeam/internal/wire"
)

// A Transform is the name of the function that the user called, such as "lag.Lead".
type Transform string

// Failf refuses the transform.
func (t Transform) Failf(format string, args ...any) {
	panic(fmt.Errorf("%s: %s", string(t), fmt.Sprintf(format, args...)))
}

// Valid refuses the transform if its parameters gave an error.
func (t Transform) Valid(err error) {
	if err != nil {
		t.Failf("%v", err)
	}
}

// Positive refuses a parameter below 1.
func (t Transform) Positive(name string, n int) {
	if n < 1 {
		t.Failf("%s is %d; it must be at least 1", name, n)
	}
}

// Input refuses a collection that was never made.
func (t Transform) Input(col beam.PCollection) {
	if !col.IsValid() {
		t.Failf("the input is a zero beam.PCollection; pass the result of another transform")
	}
}

// Elements refuses a collection whose elements are not of the wanted type.
func (t Transform) Elements(col beam.PCollection, want reflect.Type) {
	if t.Single(col); col.Type().Type() != want {
		t.Failf("the input holds %v, not %v; convert it with a ParDo first", col.Type(), want)
	}
}

// Single refuses a collection of pairs or groups.
func (t Transform) Single(col beam.PCollection) {
	if t.Input(col); typex.IsKV(col.Type()) || typex.IsCoGBK(col.Type()) {
		t.Failf("the input holds %v, not single values; use beam.DropKey, or a ParDo that puts key and value in a struct", col.Type())
	}
}

// Keyed refuses a collection that is not of key-value pairs.
func (t Transform) Keyed(col beam.PCollection) {
	if t.Input(col); !typex.IsKV(col.Type()) {
		t.Failf("the input holds %v, not key-value pairs; add a key with a ParDo first", col.Type())
	}
}

// NoSessions refuses windows that merge.
func (t Transform) NoSessions(col beam.PCollection) {
	if col.WindowingStrategy().Fn.Kind == window.Sessions {
		t.Failf("session windows merge by key, and this transform groups by keys of its own; use beam.WindowInto to move the input to global, fixed or sliding windows")
	}
}

// Global refuses any window but the global one.
func (t Transform) Global(col beam.PCollection) {
	if fn := col.WindowingStrategy().Fn; fn.Kind != window.GlobalWindows {
		t.Failf("the input is in %v windows; move it with beam.WindowInto(s, window.NewGlobalWindows(), col)", fn)
	}
}

// Registered refuses a generic transform whose DoFn has not been registered by the given function.
func (t Transform) Registered(doFn reflect.Type, register string) {
	key, _ := runtime.TypeKey(doFn)
	if _, ok := runtime.LookupType(key); !ok {
		t.Failf("workers would not know the type; add func init() { %s }", register)
	}
}

// Encodable refuses types that could not travel between workers.
func (t Transform) Encodable(types ...reflect.Type) {
	for _, typ := range types {
		if err := codec.Check(typ); err != nil {
			t.Failf("%v: %v; change or unexport the field, or give the type a coder with beam.RegisterCoder", typ, err)
		}
	}
}

// anonymous matches the names of closures, method values and instances of generic functions.
var anonymous = regexp.MustCompile(`\.func\d+(\.\d+)*$|-fm$|\[\.\.\.\]$`)

// Func returns fn in a form that travels to workers, and refuses one that they could not find by name.
func Func[F any](t Transform, fn F) wire.Func[F] { return wire.Func[F]{Name: t.funcName(fn)} }

// AnyFunc is Func for a function whose type is not known until the program runs.
func (t Transform) AnyFunc(fn any) *beam.EncodedFunc {
	t.funcName(fn)
	return &beam.EncodedFunc{Fn: reflectx.MakeFunc(fn)}
}

func (t Transform) funcName(fn any) string {
	if v := reflect.ValueOf(fn); v.Kind() != reflect.Func || v.IsNil() {
		t.Failf("got %#v where a function is needed", fn)
	}
	name := reflectx.FunctionName(fn)
	if anonymous.MatchString(name) {
		t.Failf("workers find functions by name, and %s is a closure, a method or generic; declare a plain top-level function", name)
	}
	if _, err := runtime.ResolveFunction(name, reflect.TypeOf(fn)); err != nil {
		t.Failf("workers would not find the function; add func init() { beam.RegisterFunction(%s) }", ShortName(fn))
	}
	return name
}

var packagePrefix = regexp.MustCompile(`^.*\.`)

// ShortName returns a function's name as its own package spells it.
func ShortName(fn any) string {
	if v := reflect.ValueOf(fn); v.Kind() != reflect.Func || v.IsNil() {
		return "yourFunction"
	}
	return packagePrefix.ReplaceAllString(reflectx.FunctionName(fn), "")
}
