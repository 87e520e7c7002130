package retrytest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	osexec "os/exec"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/exec"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	v1pb "github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx/v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"google.golang.org/protobuf/proto"
)

// A bundle is all that a worker is told.
type bundle struct {
	DoFn    []byte
	Coders  [][]*graphx.CoderRef // by input and then output, and part
	Grouped bool
	Inputs  [][]element // the main one first
	Seed    uint64
	Abandon bool
}

type outcome struct {
	Outputs [][]element
	Splits  int
}

const asWorker = "TRACKBEAM_TEST_AS_WORKER"

// Serve processes one bundle and exits, if the test binary was started for that.
func Serve() {
	if os.Getenv(asWorker) == "" {
		return
	}
	beam.Init()
	var b bundle
	var w worker
	must(0, gob.NewDecoder(os.Stdin).Decode(&b))
	done := must(w.process(context.Background(), b))
	w.stop(context.Background())
	must(0, gob.NewEncoder(os.Stdout).Encode(done))
	os.Exit(0)
}

func inFreshProcess(ctx context.Context, b bundle) (done outcome, err error) {
	var in, log bytes.Buffer
	must(0, gob.NewEncoder(&in).Encode(b))
	child := osexec.CommandContext(ctx, os.Args[0])
	child.Env, child.Stdin, child.Stderr = append(os.Environ(), asWorker+"=1"), &in, &log
	out, err := child.Output()
	if err != nil {
		return done, fmt.Errorf("%w: %s", err, &log)
	}
	err = gob.NewDecoder(bytes.NewReader(out)).Decode(&done)
	return done, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A worker holds one instance of a DoFn.
type worker struct {
	parDo  *exec.ParDo
	coders [][]*coder.Coder
	split  *exec.ProcessSizedElementsAndRestrictions // if the DoFn is splittable

	rng     *rand.Rand
	pending []*exec.FullValue // restrictions
	done    outcome
}

func (w *worker) start(ctx context.Context, b bundle) error {
	var encoded v1pb.MultiEdge
	must(0, proto.Unmarshal(b.DoFn, &encoded))
	_, fn, _, inbound, outbound, err := graphx.DecodeMultiEdge(&encoded)
	if err != nil {
		return err
	}
	*w = worker{parDo: &exec.ParDo{Fn: must(graph.AsDoFn(fn, graph.MainUnknown)), Inbound: inbound, PID: "retrytest"}}
	for _, parts := range b.Coders {
		w.coders = append(w.coders, must(graphx.DecodeCoderRefs(parts)))
	}
	for i, elements := range b.Inputs[1:] {
		w.parDo.Side = append(w.parDo.Side, sideInput{w.values(w.coders[1+i][0], elements, 0)})
	}
	for i := range outbound {
		w.parDo.Out = append(w.parDo.Out, sink(func(ctx context.Context, v *exec.FullValue) error { return w.emit(ctx, i, w.coders[len(inbound)+i], v) }))
	}
	if w.parDo.Fn.IsSplittable() {
		w.split = &exec.ProcessSizedElementsAndRestrictions{PDo: w.parDo}
		return w.split.Up(ctx)
	}
	return w.parDo.Up(ctx)
}

func (w *worker) stop(ctx context.Context) {
	if w.parDo != nil {
		must(0, w.parDo.Down(ctx))
	}
	w.parDo = nil
}

func (w *worker) values(c *coder.Coder, elements []element, part int) *exec.FixedReStream {
	decoder, stream := exec.MakeElementDecoder(c), new(exec.FixedReStream)
	for _, e := range elements {
		for _, data := range e[part] {
			stream.Buf = append(stream.Buf, *must(decoder.Decode(bytes.NewReader(data))))
		}
	}
	return stream
}

func (w *worker) process(ctx context.Context, b bundle) (outcome, error) {
	if w.parDo == nil {
		if err := w.start(ctx, b); err != nil {
			return outcome{}, err
		}
	}
	w.rng, w.done = rand.New(rand.NewPCG(b.Seed, 0)), outcome{Outputs: make([][]element, len(w.parDo.Out))}
	err := w.parDo.StartBundle(ctx, "bundle", exec.DataContext{})
	for i := 0; i < len(b.Inputs[0]) && err == nil; i++ {
		err = w.processElement(ctx, b.Inputs[0][i:i+1], b.Grouped)
	}
	if err == nil && !b.Abandon {
		err = w.parDo.FinishBundle(ctx)
	}
	return w.done, err
}

func (w *worker) processElement(ctx context.Context, one []element, grouped bool) error {
	coders := w.coders[0]
	v := &exec.FullValue{Elm: w.values(coders[0], one, 0).Buf[0].Elm, Windows: window.SingleGlobalWindow, Pane: typex.NoFiringPane()}
	var groups []exec.ReStream
	for part := 1; part < len(coders); part++ {
		if values := w.values(coders[part], one, part); grouped {
			groups = append(groups, values)
		} else {
			v.Elm2 = values.Buf[0].Elm
		}
	}
	if w.split == nil {
		return w.parDo.ProcessElement(ctx, v, groups...)
	}
	sizer := &exec.SplitAndSizeRestrictions{Fn: w.parDo.Fn, Out: sink(func(_ context.Context, sized *exec.FullValue) error {
		w.pending = append(w.pending, new(*sized))
		return nil
	})}
	pairer := &exec.PairWithRestriction{Fn: w.parDo.Fn, Out: sizer}
	err := cmp.Or(sizer.Up(ctx), pairer.Up(ctx), pairer.ProcessElement(ctx, v))
	for ; len(w.pending) > 0 && err == nil; w.pending = w.pending[1:] {
		err = w.split.ProcessElement(ctx, w.pending[0])
	}
	return err
}

// emit records an output, and now and then splits off some of the work that remains.
func (w *worker) emit(ctx context.Context, output int, coders []*coder.Coder, v *exec.FullValue) error {
	var e element
	for part, c := range coders {
		var data bytes.Buffer
		if err := exec.MakeElementEncoder(c).Encode(&exec.FullValue{Elm: []any{v.Elm, v.Elm2}[part]}, &data); err != nil {
			return err
		}
		e = append(e, [][]byte{data.Bytes()})
	}
	if w.done.Outputs[output] = append(w.done.Outputs[output], e); w.split == nil || w.rng.IntN(3) > 0 {
		return nil
	}
	unit := <-w.split.SU
	defer func() { w.split.SU <- unit }()
	_, residuals, err := unit.Split(ctx, w.rng.Float64())
	w.pending, w.done.Splits = append(w.pending, residuals...), w.done.Splits+len(residuals)
	return err
}

type sideInput struct{ values exec.ReStream }

func (s sideInput) NewIterable(context.Context, exec.StateReader, typex.Window) (exec.ReStream, error) {
	return s.values, nil
}

func (sideInput) NewKeyedIterable(context.Context, exec.StateReader, typex.Window, any) (exec.ReStream, error) {
	return nil, errors.ErrUnsupported
}

// A sink is the end of a plan.
type sink func(context.Context, *exec.FullValue) error

func (sink) ID() exec.UnitID                                             { return 0 }
func (sink) Up(context.Context) error                                    { return nil }
func (sink) StartBundle(context.Context, string, exec.DataContext) error { return nil }
func (sink) FinishBundle(context.Context) error                          { return nil }
func (sink) Down(context.Context) error                                  { return nil }

func (s sink) ProcessElement(ctx context.Context, v *exec.FullValue, _ ...exec.ReStream) error {
	return s(ctx, v)
}
