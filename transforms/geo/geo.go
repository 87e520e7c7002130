// Package geo cleans GPS fixes and measures the steps between them. docs/rules.md states the rules.
//
// Most transforms take a bounded PCollection of your own row type and a function that makes a Fix of a row:
//
//	func fixOf(p Ping) geo.Fix { return geo.Fix{ID: p.Truck, Time: p.At, Lat: p.Lat, Lon: p.Lon} }
//
//	func init() { geo.Register(fixOf) }
//
//	steps, rejected := geo.CleanSteps(s, pings, fixOf, geo.DefaultParams())
//
// Those that clean return the rows that they turned away as a PCollection<Rejected[T]>, starting with those that Validate
// would. Those that need order take one shuffle, and treat Beam windows and large ids as package lag does. Follow is for a
// stream.
package geo

import (
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
	"github.com/trackbeam/trackbeam/transforms/internal/pack"
	"github.com/trackbeam/trackbeam/transforms/lag"
)

// A Fix is where something was at some time.
type Fix struct {
	ID       string
	Time     time.Time // to the microsecond; the zero time is a missing one
	Lat, Lon float64   // degrees; NaN if missing
	City     string    // optional
}

// A FixOf makes a Fix of a row. It must be a top-level function.
type FixOf[T any] = func(T) Fix

// Itself is the FixOf for a PCollection<Fix>. It needs no registering.
func Itself(f Fix) Fix { return f }

func init() { Register(Itself) }

// Register makes a FixOf and its row type known to workers. Call it from an init function.
func Register[T any](fixOf FixOf[T]) {
	beam.RegisterFunction(fixOf)
	if !wire.Register[Step[T]]() { // another FixOf has the same row type
		return
	}
	wire.Register[Rejected[T]]()
	lag.RegisterKernel(rowKernel[T]{})
	registerFollow[T]()
	pack.Register(rowPacker[T]{})
	pack.Register(pointPacker[T]{})
	wire.DoFn4x0(&validateFn[T]{})
	wire.DoFn5x0(&routeFn[T]{})
	register.Emitter1[T]()
	register.Emitter1[Step[T]]()
	register.Emitter1[Rejected[T]]()
}

// Rejected is a row that a rule turned away.
type Rejected[T any] struct {
	Row    T
	Reason string // unreadable, missing_id, missing_time, out_of_range, null_island, marked_invalid, duplicate_time, spike, frozen or no_position
}

// A Step is the way to a row's fix from the one before it.
type Step[T any] struct {
	Row      T
	From     Point
	Km       float64
	Duration time.Duration
	Speed    float64 // km/h
	Bearing  float64 // at From, in degrees clockwise from north; 0 if the step has no length
	// A teleport is faster than MaxSpeed, and is neither stuck nor a gap.
	Stuck, Gap, Teleport bool
}

// Validate rejects the rows that have no id or time, are out of range or lie at exactly 0, 0. It needs no shuffle, and
// takes any windows and unbounded input.
func Validate[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T]) (valid, rejected beam.PCollection) {
	const t = check.Transform("geo.Validate")
	return beam.ParDo2(s.Scope(string(t)), &validateFn[T]{FixOf: checked(t, rows, fixOf)}, rows)
}

func checked[T any](t check.Transform, rows beam.PCollection, fixOf FixOf[T]) wire.Func[FixOf[T]] {
	t.Elements(rows, reflect.TypeFor[T]())
	t.Registered(reflect.TypeFor[validateFn[T]](), "geo.Register("+check.ShortName(fixOf)+")")
	t.Encodable(reflect.TypeFor[T]())
	return check.Func(t, fixOf)
}

// withReasons labels the rows that a packer refused. Valid rows thus spare themselves a DoFn, which costs more than packing.
func withReasons[T any](s beam.Scope, refused beam.PCollection, fixOf wire.Func[FixOf[T]]) beam.PCollection {
	_, rejected := beam.ParDo2(s.Scope("NameFaults"), &validateFn[T]{FixOf: fixOf}, refused)
	return rejected
}

// DropDuplicates keeps one row for each id and time: the first by position, with blank ones last, and then by city.
func DropDuplicates[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], options ...lag.Option) (kept, rejected beam.PCollection) {
	kept, _, rejected = apply("geo.DropDuplicates", s, rows, fixOf, DefaultParams(), rowKernel[T]{Drop: duplicates}, options)
	return kept, rejected
}

// DropSpikes rejects the short runs of fixes that jump away from their track, and the repeats of a position that froze
// while the vehicle went on. Blank fixes pass.
func DropSpikes[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, options ...lag.Option) (kept, rejected beam.PCollection) {
	kept, _, rejected = apply("geo.DropSpikes", s, rows, fixOf, p, rowKernel[T]{Drop: spikes}, options)
	return kept, rejected
}

// Fill places each blank fix on the step that it falls in, and rejects it if there is none or that is a gap or a teleport.
// A fix without a city takes that of the one before it, or else after it.
//
// For each row that changes, update returns the row with the position and city of the given Fix. It must be a top-level
// function, registered with beam.RegisterFunction.
func Fill[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], update func(T, Fix) T, p Params, options ...lag.Option) (filled, rejected beam.PCollection) {
	const t = check.Transform("geo.Fill")
	filled, _, rejected = apply(t, s, rows, fixOf, p, rowKernel[T]{Drop: unplaced, Update: check.Func(t, update)}, options)
	return filled, rejected
}

// Steps returns a PCollection<Step[T]> with a step for each fix of an id but the first. It rejects duplicates and blank
// fixes, which can have no step, and takes the others as they are. Only a step that is longer than MaxGap is a gap.
func Steps[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, options ...lag.Option) (steps, rejected beam.PCollection) {
	_, steps, rejected = apply("geo.Steps", s, rows, fixOf, p, rowKernel[T]{Drop: duplicates | unplaced, Steps: true}, options)
	return steps, rejected
}

// CleanSteps is DropDuplicates, DropSpikes and Steps in one shuffle. Its steps and gaps are those of the main job. Their
// lengths still have a receiver's drift in them; Analyze and Trips give the distance without it.
func CleanSteps[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, options ...lag.Option) (steps, rejected beam.PCollection) {
	_, steps, rejected = apply("geo.CleanSteps", s, rows, fixOf, p, rowKernel[T]{Drop: duplicates | spikes | unplaced, Steps: true}, options)
	return steps, rejected
}

// Pack turns rows into the PCollection<*Block> that Analyze takes.
func Pack[T any](s beam.Scope, rows beam.PCollection, fixOf FixOf[T]) (blocks, rejected beam.PCollection) {
	const t = check.Transform("geo.Pack")
	s = s.Scope(string(t))
	packer := pointPacker[T]{checked(t, rows, fixOf)}
	t.NoSessions(rows)
	blocks, refused := pack.Blocks(s, rows, packer)
	return blocks, withReasons(s, refused, packer.FixOf)
}

func apply[T any](t check.Transform, s beam.Scope, rows beam.PCollection, fixOf FixOf[T], p Params, kernel rowKernel[T], options []lag.Option) (kept, steps, rejected beam.PCollection) {
	s = s.Scope(string(t))
	kernel.FixOf = checked(t, rows, fixOf)
	t.NoSessions(rows)
	t.Valid(p.Validate())
	kernel.Rules = p.rules()
	kernel.Rules.KeepDuplicates, kernel.Rules.StepByStep = kernel.Drop&duplicates == 0, kernel.Drop&spikes == 0
	blocks, refused := pack.Blocks(s, rows, rowPacker[T]{kernel.FixOf})
	outcomes := lag.Windows(s, blocks, kernel, options...)
	kept, steps, rejected = beam.ParDo3(s.Scope("UnpackRows"), &routeFn[T]{}, outcomes)
	return kept, steps, beam.Flatten(s, withReasons(s, refused, kernel.FixOf), rejected)
}
