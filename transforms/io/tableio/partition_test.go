package tableio_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/readers"
	"github.com/trackbeam/trackbeam/testing/retrytest"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

type visit struct {
	City  *string
	Day   int64
	Noise int64
}

func init() { beam.RegisterType(reflect.TypeFor[visit]()) }

func visits(n int, cities ...*string) (all []visit) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		all = append(all, visit{cities[i%len(cities)], int64(i / len(cities) % 2), rng.Int64N(1 << 50)})
	}
	return all
}

func TestDuckDBReadsEscapedPartitions(t *testing.T) {
	want := visits(200, nil, new("São Paulo"), new("../a/b"), new("x=1%20+"), new("NULL"), new("__HIVE_DEFAULT_PARTITION__"), new("St."), new(`a\b:*`))
	write := func(s beam.Scope, dir string) {
		tableio.WriteRows[visit](s, beam.CreateList(s, want), tableio.Params{Dir: dir, PartitionBy: []string{"City", "Day"}})
	}
	check := func(t *testing.T, dir string) {
		t.Helper()
		parts, _ := filepath.Glob(filepath.Join(dir, "City=*", "Day=?", "part-*.parquet"))
		if hidden, _ := filepath.Glob(filepath.Join(dir, ".*")); len(parts) != 16 || len(hidden) > 0 {
			t.Errorf("wrote %v and %v", parts, hidden)
		}
		if diff := beamtest.Diff(readers.Read[visit](t, "duckdb", dir), want, 0); diff != "" {
			t.Error(diff)
		}
	}
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		dir := t.TempDir()
		if err := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) { write(p.Scope, dir) }); err != nil {
			t.Fatal(err)
		}
		check(t, dir)
	})
	p, s := beam.NewPipelineWithRoot()
	dir := t.TempDir()
	write(s, dir)
	if _, err := retrytest.Run(t.Context(), p, retrytest.Options{}); err != nil {
		t.Fatal(err)
	}
	check(t, dir)
}

func TestFilesAreNearTheirTarget(t *testing.T) {
	const target, rows = 100_000, 100_000
	for _, format := range []tableio.Format{tableio.Parquet, tableio.CSV} {
		dir := t.TempDir()
		err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
			written := tableio.WriteRows[visit](p.Scope, beam.CreateList(p.Scope, visits(rows, new("a"))), tableio.Params{Dir: dir, Format: format, TargetBytes: target})
			beamtest.Check(p, written, func(got []*tableio.Table) {
				odd := 0
				for _, part := range got[0].Parts {
					if info, err := os.Stat(filepath.Join(dir, part)); err != nil || info.Size() < target*0.8 || info.Size() > target*1.2 {
						odd++
					}
				}
				if odd > 1 || len(got[0].Parts) < 5 || got[0].Rows != rows {
					t.Errorf("%s: %d of %d parts, with %d rows, miss the target", format, odd, len(got[0].Parts), got[0].Rows)
				}
			})
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestValueTooLongForAFolder(t *testing.T) {
	err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		tableio.WriteRows[visit](p.Scope, beam.CreateList(p.Scope, visits(1, new(strings.Repeat("é", 50)))), tableio.Params{Dir: t.TempDir(), PartitionBy: []string{"City"}})
	})
	if !strings.Contains(fmt.Sprint(err), `a value of "City" is too long`) {
		t.Errorf("got %v", err)
	}
}
