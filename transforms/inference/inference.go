// Package inference runs a model on the elements of a collection, in batches.
//
// Every input comes out once: as a Result, or as a Failure with its cause. A batch that fails is halved until the input at
// fault is alone. If the model itself stays down, the pipeline fails instead.
//
//	func init() { inference.Register(&kserve.Handler{}) }
//
//	results, failures := inference.Run(s, examples, &kserve.Handler{Address: "models:443", Model: "eta"}, inference.Params{})
package inference

import (
	"cmp"
	"context"
	"crypto/rand"
	"reflect"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"

	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/calls"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

// A Handler is a model, or the way to one. It is a pointer to a struct whose exported fields travel to the workers as JSON.
// Each worker process loads one, which all of its bundles share.
//
// If it also has the method Ready(context.Context) error, that must succeed before the first batch, and before any input
// is blamed for a failure.
type Handler[In, Out any] interface {
	Load(ctx context.Context) error
	// Predict sets outputs[i] for inputs[i]. It is called concurrently, must keep neither slice, and must return when the
	// context ends.
	Predict(ctx context.Context, inputs []In, outputs []Out) error
	Close() error
}

// BadInput marks an error from Predict as certainly an input's fault, which spares retries.
func BadInput(err error) error { return calls.Verdict{BadInput: true}.On(err) }

// Unavailable marks an error from Predict as no input's fault. Failures to connect, and gRPC's UNAVAILABLE, need no mark.
func Unavailable(err error) error { return calls.Verdict{}.On(err) }

type (
	// Batching bounds a batch by count, bytes and wait. A batch never outlasts its bundle.
	Batching = calls.Batching
	// Retries give each call a deadline, and say how long to keep trying.
	Retries = calls.Retries
)

// Params tune Run. The zero value has the defaults.
type Params struct {
	Batching
	Retries
	InFlight int // batches at once in each worker process; 4 if 0
}

// A Result is an input and the model's output for it.
type Result[In, Out any] struct {
	Input  In
	Output Out
}

// A Failure is an input on which the model fails.
type Failure[In any] struct {
	Input In
	Cause string
}

// Register makes a handler's type known to workers. Call it from an init function.
func Register[In, Out any, H Handler[In, Out]](H) {
	wire.Register[timed[In]]()
	wire.Register[outcome[In, Out]]()
	wire.Register[Result[In, Out]]()
	wire.Register[Failure[In]]()
	for _, fn := range []any{&stampFn[In]{}, &predictFn[In, Out, H]{}, &routeFn[In, Out]{}} {
		beam.RegisterDoFn(fn)
	}
}

// Run takes a PCollection<In> and returns one of Result[In, Out] and one of Failure[In]. If the inputs are the values of
// pairs, the outputs have the same keys. Timestamps and windows stay as they are; session windows are refused.
func Run[In, Out any, H Handler[In, Out]](s beam.Scope, inputs beam.PCollection, handler H, p Params) (results, failures beam.PCollection) {
	const t = check.Transform("inference.Run")
	t.Input(inputs)
	t.NoSessions(inputs)
	t.Registered(reflect.TypeFor[predictFn[In, Out, H]](), "inference.Register("+strings.Replace(reflect.TypeFor[H]().String(), "*", "&", 1)+"{})")
	t.Encodable(reflect.TypeFor[In](), reflect.TypeFor[Out]())
	t.Valid(cmp.Or(p.Batching.Validate(), p.Retries.Validate()))
	p.InFlight = cmp.Or(p.InFlight, 4)
	t.Positive("InFlight", p.InFlight)
	s = s.Scope(string(t))
	keyed := typex.IsKV(inputs.Type())
	if !keyed {
		t.Elements(inputs, reflect.TypeFor[In]())
		inputs = beam.AddFixedKey(s, inputs)
	} else if values := inputs.Type().Components()[1].Type(); values != reflect.TypeFor[In]() {
		t.Failf("the values are %v, and the handler takes %v", values, reflect.TypeFor[In]())
	}

	held, detached, restore := windowing.Detach(s, beam.ParDo(s, &stampFn[In]{}, inputs))
	outcomes := beam.ParDo(s, &predictFn[In, Out, H]{Name: rand.Text(), Handler: handler, Params: p, Detached: detached}, held)
	if results, failures = beam.ParDo2(s, &routeFn[In, Out]{}, restore(outcomes)); !keyed {
		return beam.DropKey(s, results), beam.DropKey(s, failures)
	}
	return results, failures
}
