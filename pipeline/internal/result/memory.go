package result

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/spill"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

func init() { beam.RegisterDoFn(&withinFn{}) }

// CheckMemory refuses an allowance that no run could keep to.
func CheckMemory(memory int64) error {
	if memory < 0 {
		return fmt.Errorf("Memory is %d; it must not be negative", memory) //nolint:staticcheck // the name of a field
	}
	return nil
}

// newArea returns nil for runners that encode their elements, and so keep them as they see fit.
func newArea(runner string, memory int64) *spill.Area {
	if runner != "direct" && runner != "DirectRunner" {
		return nil
	}
	folder := os.TempDir()
	if info, err := os.Stat("/var/tmp"); runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" && err == nil && info.Mode()&os.ModeSticky != 0 {
		folder = "/var/tmp" // since /tmp is often held in memory
	}
	return spill.New(cmp.Or(memory, defaultMemory()), folder)
}

// Within puts the named columns of batches, or all if there are none, on disk once the run has no memory left for them.
// It belongs wherever batches are about to wait for a side input, which on the direct runner holds them all.
func Within(s beam.Scope, batches beam.PCollection, columns ...string) beam.PCollection {
	return beam.ParDo(s.Scope("WithinMemory"), &withinFn{columns}, batches)
}

type withinFn struct{ Columns []string }

func (fn *withinFn) ProcessElement(ctx context.Context, b *columnar.Batch) (*columnar.Batch, error) {
	area := spill.From(ctx)
	chosen := &columnar.Batch{Columns: slices.DeleteFunc(slices.Clone(b.Columns), func(c columnar.Column) bool {
		return len(fn.Columns) > 0 && !slices.Contains(fn.Columns, c.Name)
	})}
	if area.Fits(chosen.Size()) {
		return b, nil
	}
	for i := range chosen.Columns {
		c := &chosen.Columns[i]
		err := cmp.Or(spill.Move(area, &c.Ints), spill.Move(area, &c.Floats), spill.Move(area, &c.Bools), spill.Move(area, &c.Nulls),
			spill.Move(area, &c.Codes), spill.Move(area, &c.Text.Data), spill.Move(area, &c.Text.Offsets))
		if err != nil {
			return nil, fault.Report(ctx, err)
		}
	}
	return b.With(chosen.Columns...), nil
}

// defaultMemory returns half of what the machine or container allows, or 0 if that is not known.
func defaultMemory() int64 {
	limit, _ := memlimit.FromSystem() // each is 0 if there is none
	if container, _ := memlimit.FromCgroup(); container > 0 {
		limit = min(limit, container)
	}
	return int64(limit / 2)
}
