package combine

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/windowing"
)

type (
	emitCold = func(beam.EventTime, beam.X, beam.Z)
	emitHot  = func(beam.EventTime, []byte, beam.Z)
)

func init() {
	wire.DoFn6x1(&foldFn{})
	wire.DoFn3x3(&unsaltFn{})
	wire.DoFn3x3(&extractFn{})
	register.Emitter3[beam.EventTime, beam.X, beam.Z]()
	register.Emitter3[beam.EventTime, []byte, beam.Z]()
	register.Iter1[beam.Z]()
}

var (
	valueCount = beam.NewCounter("trackbeam.combine", "values")
	hotCount   = beam.NewCounter("trackbeam.combine", "hot_accumulators")
	coldCount  = beam.NewCounter("trackbeam.combine", "cold_accumulators")
	saltedKeys = beam.NewCounter("trackbeam.combine", "salted_keys")
)

const (
	// A bundle lets its accumulators go when it holds manyKeys. If hardly a key recurred, it goes on with fewKeys, which
	// stay in cache and still catch a hot key, until it tries again after so many flushes.
	manyKeys, fewKeys, retryAfter = 1 << 16, 1 << 9, 1 << 11

	hotShare = 100
	saltSize = 4
)

// foldFn folds a bundle's values into accumulators, and emits those of hot keys with a salt before the encoded key.
type foldFn struct {
	User     userFn
	Key      beam.EncodedType
	Fanout   int // 0 to find hot keys
	PerKey   *beam.EncodedFunc
	Detached windowing.Detached

	encoder beam.ElementEncoder
	byBytes bool // Go's == does not tell keys apart as their encodings do

	held   map[slot]int // indexes into folds
	folds  []fold
	last   int // the fold of the value before
	values int64
	sparse int // how many more flushes hold fewKeys
}

type slot struct {
	identity any // the key, or its encoding
	end      beam.EventTime
}

type fold struct {
	slot
	key, accumulator any
	count            int64
}

func (fn *foldFn) Setup(ctx context.Context) error {
	fn.encoder, fn.byBytes = beam.NewElementEncoder(fn.Key.T), !plain(fn.Key.T)
	fn.held = map[slot]int{}
	return fn.User.setup(ctx)
}

func (fn *foldFn) Teardown(ctx context.Context) error { return fn.User.close(ctx) }

// plain reports whether two values of a type are == exactly when they encode alike.
func plain(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return t.Kind() == reflect.String || t.Kind() <= reflect.Uint64
	}
	for field := range t.Fields() {
		if !field.IsExported() || !plain(field.Type) {
			return false
		}
	}
	return true
}

// StartBundle forgets what a failed bundle may have left.
func (fn *foldFn) StartBundle(emitCold, emitHot) {
	clear(fn.held)
	clear(fn.folds)
	fn.folds, fn.values = fn.folds[:0], 0
}

func (fn *foldFn) ProcessElement(ctx context.Context, at beam.EventTime, key beam.X, value beam.Y, cold emitCold, hot emitHot) (err error) {
	place := slot{key, fn.Detached.End(at)}
	if fn.byBytes {
		encoded, err := fn.encode(nil, key)
		if err != nil {
			return err
		}
		place.identity = string(encoded)
	}
	fn.values++
	known := fn.last < len(fn.folds) && fn.folds[fn.last].slot == place
	if !known {
		fn.last, known = fn.held[place]
	}
	if known {
		f := &fn.folds[fn.last]
		f.count++
		f.accumulator, err = fn.User.addInput(ctx, f.accumulator, value)
		return err
	}
	accumulator, err := fn.User.start(ctx, value)
	if err != nil {
		return err
	}
	fn.held[place], fn.folds = len(fn.folds), append(fn.folds, fold{place, key, accumulator, 1})
	switch keys := len(fn.folds); {
	case fn.sparse > 0 && keys == fewKeys:
		fn.sparse--
	case keys < manyKeys:
		return nil
	case fn.values < manyKeys+manyKeys/4:
		fn.sparse, fn.held = retryAfter, map[slot]int{}
	}
	return fn.FinishBundle(ctx, cold, hot)
}

func (fn *foldFn) FinishBundle(ctx context.Context, cold emitCold, hot emitHot) error {
	defer fn.StartBundle(cold, hot)
	valueCount.Inc(ctx, fn.values)
	var salted int64
	for _, f := range fn.folds {
		fanout := fn.Fanout
		if fn.PerKey != nil {
			fanout = fn.PerKey.Fn.Call([]any{f.key})[0].(int)
		} else if fanout == 0 && f.count > 1 && f.count*hotShare >= fn.values {
			fanout = AutoFanout
		}
		if fanout <= 1 {
			cold(f.end, f.key, f.accumulator)
			continue
		}
		key, err := fn.encode(binary.LittleEndian.AppendUint32(nil, uint32(rand.IntN(fanout))), f.key)
		if err != nil {
			return err
		}
		hot(f.end, key, f.accumulator)
		salted++
	}
	hotCount.Inc(ctx, salted)
	coldCount.Inc(ctx, int64(len(fn.folds))-salted)
	return nil
}

func (fn *foldFn) encode(prefix []byte, key any) ([]byte, error) {
	buf := bytes.NewBuffer(prefix)
	err := fn.encoder.Encode(key, buf)
	return buf.Bytes(), err
}

// unsaltFn merges the accumulators of a salted key, and gives the result its plain key again.
type unsaltFn struct {
	User userFn
	Key  beam.EncodedType

	decoder beam.ElementDecoder
}

func (fn *unsaltFn) Setup(ctx context.Context) error {
	fn.decoder = beam.NewElementDecoder(fn.Key.T)
	return fn.User.setup(ctx)
}

func (fn *unsaltFn) Teardown(ctx context.Context) error { return fn.User.close(ctx) }

func (fn *unsaltFn) ProcessElement(ctx context.Context, salted []byte, accumulators func(*beam.Z) bool) (beam.X, beam.Z, error) {
	saltedKeys.Inc(ctx, 1)
	key, err := fn.decoder.Decode(bytes.NewReader(salted[saltSize:]))
	if err != nil {
		return nil, nil, err
	}
	merged, err := fn.User.mergeAll(ctx, accumulators)
	return key, merged, err
}

type extractFn struct{ User userFn }

func (fn *extractFn) Setup(ctx context.Context) error    { return fn.User.setup(ctx) }
func (fn *extractFn) Teardown(ctx context.Context) error { return fn.User.close(ctx) }

func (fn *extractFn) ProcessElement(ctx context.Context, key beam.X, accumulators func(*beam.Z) bool) (beam.X, beam.W, error) {
	merged, err := fn.User.mergeAll(ctx, accumulators)
	if err != nil {
		return nil, nil, err
	}
	output, err := fn.User.extract.call(ctx, merged, merged)
	return key, output, err
}
