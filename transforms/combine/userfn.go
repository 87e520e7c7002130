package combine

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/funcx"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/exec"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"

	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

// A userFn is a CombineFn of any shape that Beam takes, in a form that travels to workers and can be called there.
type userFn struct {
	Func   *beam.EncodedFunc // a function that merges, or else
	Struct *beam.EncodedType // the type of a struct
	Fields []byte            // and its fields, in JSON

	create, add, merge, extract, teardown method
	zero                                  any
	convertInput                          func(any) any
}

// describe checks a CombineFn against its input, and returns it with the types of its accumulator and output.
func describe(t check.Transform, combineFn any, col beam.PCollection) (u userFn, accumulator, output reflect.Type) {
	if combineFn == nil {
		t.Failf("the CombineFn is nil")
	}
	fn, err := graph.NewCombineFn(combineFn)
	t.Valid(err)

	types := col.Type().Components()
	add := cmp.Or(fn.AddInputFn(), fn.MergeAccumulatorsFn())
	if takes := add.Param[len(add.Param)-1].T; !typex.IsStructurallyAssignable(types[1], typex.New(takes)) {
		t.Failf("the CombineFn takes %v, but the values are %v", takes, types[1])
	}

	// The output type may be a variable. Beam works it out, on a pipeline that never runs.
	s := beam.NewPipeline().Root()
	trial, err := beam.TryCombinePerKey(s, combineFn, beam.ParDo(s, noPairs, beam.Impulse(s),
		beam.TypeDefinition{Var: beam.XType, T: types[0].Type()}, beam.TypeDefinition{Var: beam.YType, T: types[1].Type()}))
	t.Valid(err)

	if kind := reflect.TypeOf(combineFn); kind.Kind() == reflect.Func {
		u.Func = t.AnyFunc(combineFn)
	} else {
		kind = reflectx.SkipPtr(kind)
		t.Registered(kind, "beam.RegisterDoFn(&"+kind.Name()+"{})")
		for field, value := range reflect.Indirect(reflect.ValueOf(combineFn)).Fields() {
			if !field.IsExported() && !field.Anonymous && !value.IsZero() {
				t.Failf("the CombineFn's field %s would not reach the workers; export it, or set it in Setup", field.Name)
			}
		}
		u.Struct = &beam.EncodedType{T: kind}
		u.Fields, err = json.Marshal(combineFn)
		t.Valid(err)
	}
	if accumulator = fn.MergeAccumulatorsFn().Ret[0].T; opaque(accumulator) {
		t.Failf("Beam would send nothing of a %v; export its fields, or give it a coder with beam.RegisterCoder", accumulator)
	}
	return u, accumulator, trial.Type().Components()[1].Type()
}

func opaque(t reflect.Type) bool {
	s := reflectx.SkipPtr(t)
	return s.Kind() == reflect.Struct && s.NumField() > 0 && s != reflect.TypeFor[time.Time]() && coder.LookupCustomCoder(t) == nil &&
		!slices.ContainsFunc(reflect.VisibleFields(s), reflect.StructField.IsExported)
}

func noPairs([]byte, func(beam.X, beam.Y)) {}

func (u *userFn) decode() (*graph.CombineFn, error) {
	if u.Func != nil {
		merge, err := funcx.New(u.Func.Fn)
		if err != nil {
			return nil, err
		}
		return graph.AsCombineFn(&graph.Fn{Fn: merge})
	}
	receiver := reflect.New(u.Struct.T).Interface()
	if err := json.Unmarshal(u.Fields, receiver); err != nil {
		return nil, err
	}
	return graph.NewCombineFn(receiver)
}

func (u *userFn) setup(ctx context.Context) error {
	fn, err := u.decode()
	if err != nil {
		return err
	}
	u.create, u.add, u.merge = methodOf(fn.CreateAccumulatorFn()), methodOf(fn.AddInputFn()), methodOf(fn.MergeAccumulatorsFn())
	u.extract, u.teardown = methodOf(fn.ExtractOutputFn()), methodOf(fn.TeardownFn())
	u.zero = reflect.Zero(fn.MergeAccumulatorsFn().Ret[0].T).Interface()
	setup := methodOf(fn.SetupFn())
	_, err = setup.call(ctx, nil)
	return err
}

func (u *userFn) close(ctx context.Context) error {
	_, err := u.teardown.call(ctx, nil)
	return err
}

// start returns an accumulator of one value.
func (u *userFn) start(ctx context.Context, value any) (any, error) {
	if u.add.Fn == nil {
		return value, nil
	}
	accumulator, err := u.create.call(ctx, u.zero)
	if err != nil {
		return nil, err
	}
	return u.addInput(ctx, accumulator, value)
}

func (u *userFn) addInput(ctx context.Context, accumulator, value any) (any, error) {
	if u.add.Fn == nil {
		return u.merge.call(ctx, nil, accumulator, value)
	}
	if u.convertInput == nil {
		u.convertInput = exec.ConvertFn(reflect.TypeOf(value), u.add.Param[len(u.add.Param)-1].T)
	}
	return u.add.call(ctx, nil, accumulator, u.convertInput(value))
}

// mergeAll merges a group, which is never empty.
func (u *userFn) mergeAll(ctx context.Context, accumulators func(*beam.Z) bool) (merged any, err error) {
	var next beam.Z
	accumulators(&next)
	for merged = next; err == nil && accumulators(&next); {
		merged, err = u.merge.call(ctx, nil, merged, next)
	}
	return merged, err
}

// A method is one of a CombineFn's, with or without a context and an error. Fn is nil if the CombineFn lacks it.
type method struct {
	*funcx.Fn
	// The one that fits is set if there is neither a context nor an error, and is called without allocating.
	nullary reflectx.Func0x1
	unary   reflectx.Func1x1
	binary  reflectx.Func2x1
}

func methodOf(fn *funcx.Fn) method {
	m := method{Fn: fn}
	if fn == nil || len(fn.Returns(funcx.RetValue)) != 1 || len(fn.Ret) != 1 || len(fn.Params(funcx.FnValue)) != len(fn.Param) {
		return m
	}
	switch len(fn.Param) {
	case 0:
		m.nullary = reflectx.ToFunc0x1(fn.Fn)
	case 1:
		m.unary = reflectx.ToFunc1x1(fn.Fn)
	case 2:
		m.binary = reflectx.ToFunc2x1(fn.Fn)
	}
	return m
}

// call returns absent if there is no such method.
func (m *method) call(ctx context.Context, absent any, args ...any) (result any, err error) {
	switch {
	case m.binary != nil:
		return m.binary.Call2x1(args[0], args[1]), nil
	case m.unary != nil:
		return m.unary.Call1x1(args[0]), nil
	case m.nullary != nil:
		return m.nullary.Call0x1(), nil
	case m.Fn == nil:
		return absent, nil
	}
	in := make([]any, 0, len(m.Param))
	if _, ok := m.Context(); ok {
		in = append(in, ctx)
	}
	for i, out := range m.Fn.Fn.Call(append(in, args...)) {
		if m.Ret[i].Kind == funcx.RetError {
			err, _ = out.(error)
		} else {
			result = out
		}
	}
	return result, err
}
