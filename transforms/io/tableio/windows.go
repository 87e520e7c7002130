package tableio

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

func init() { beam.RegisterDoFn(&windowFn{}) }

const windowPrefix = "window_start="

// WriteWindows writes each fixed window of a PCollection<*columnar.Batch> as a table of one part, which appears whole, in
// a folder such as Dir/window_start=20260102T150400Z. One worker holds a window's rows, and a window with none has no
// table. It returns a PCollection<*Table> in the same windows.
func WriteWindows(s beam.Scope, batches beam.PCollection, p Params) beam.PCollection {
	const t = check.Transform("tableio.WriteWindows")
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	p.Format = cmp.Or(p.Format, Parquet)
	t.Valid(p.validate())
	windows := batches.WindowingStrategy()
	once := windows.Trigger == nil || reflect.Indirect(reflect.ValueOf(windows.Trigger)).Type() == reflect.TypeFor[trigger.DefaultTrigger]()
	if windows.Fn.Kind != window.FixedWindows || !once || windows.AllowedLateness > 0 {
		t.Failf("the windows must be fixed, with the default trigger and no late panes")
	}
	if len(p.PartitionBy) > 0 || p.TargetBytes > 0 {
		t.Failf("a window's table has one part, so PartitionBy and TargetBytes must be unset")
	}
	t.Valid(CheckNoWindows(context.Background(), p.Dir))
	s = s.Scope(string(t))
	return beam.ParDo(s, &windowFn{p}, beam.GroupByKey(s, beam.AddFixedKey(s, batches)))
}

// CheckNoWindows reports a folder that WriteWindows would refuse: a new job may see only part of a window that is there whole.
func CheckNoWindows(ctx context.Context, dir string) error {
	earlier, err := store.Names(ctx, dir, windowPrefix)
	if len(earlier) > 0 {
		return fmt.Errorf("%s already holds windows; remove them or choose another folder", dir)
	}
	return err
}

type windowFn struct{ Params Params }

func (fn *windowFn) ProcessElement(ctx context.Context, w beam.Window, _ int, all func(**columnar.Batch) bool) (_ *Table, err error) {
	p, batches := fn.Params, slices.Collect(wire.Values(all))
	start := w.(window.IntervalWindow).Start.ToTime().UTC().Format("20060102T150405.999Z")
	table := &Table{Dir: store.Join(p.Dir, windowPrefix+start), Parts: []string{"part-00000." + string(p.Format)}}
	for i, b := range batches {
		if batches[i], err = b.Select(p.Schema); err != nil {
			return nil, fault.Mark(err)
		}
		table.Rows += int64(b.Len())
	}
	draft := draftName()
	if err = p.writeDraft(ctx, draft, batches); err == nil {
		err = store.Move(ctx, store.Join(p.Dir, draft), store.Join(table.Dir, table.Parts[0]))
	}
	return table, fault.Report(ctx, err)
}
