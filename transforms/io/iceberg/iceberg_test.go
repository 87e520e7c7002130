package iceberg_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	_ "github.com/apache/iceberg-go/catalog/hadoop"
	"github.com/apache/iceberg-go/table"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/readers"
	"github.com/trackbeam/trackbeam/testing/retrytest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/iceberg"
)

type trip struct {
	City  *string
	N     int64
	Km    float64
	Start time.Time
	Late  bool
}

func trips(from, to int) (all []trip) {
	for i := from; i < to; i++ {
		all = append(all, trip{[]*string{nil, new("São Paulo"), new("a/b=c")}[i%3], int64(i), float64(i) / 4, time.UnixMicro(1767225600e6 + int64(i)).UTC(), i%2 == 0})
	}
	return all
}

// A shaky catalog dies before or after a commit, or loses the answer to its first.
type shaky struct {
	catalog.Catalog
	fault string
}

var commits atomic.Int64

func (c shaky) LoadTable(ctx context.Context, name table.Identifier) (*table.Table, error) {
	t, err := c.Catalog.LoadTable(ctx, name)
	if err != nil {
		return nil, err
	}
	return table.New(name, t.Metadata(), t.MetadataLocation(), t.FS, c), nil
}

func (c shaky) CommitTable(ctx context.Context, name table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	if c.fault == "dies before" {
		os.Exit(9)
	}
	metadata, location, err := c.Catalog.CommitTable(ctx, name, requirements, updates)
	if c.fault == "dies after" {
		os.Exit(9)
	} else if c.fault == "loses the answer" && commits.Add(1) == 1 {
		return nil, "", errors.New("connection reset")
	}
	return metadata, location, err
}

func plainCatalog(ctx context.Context, warehouse string) (catalog.Catalog, error) {
	return catalog.Load(ctx, "test", ice.Properties{"type": "hadoop", "warehouse": warehouse})
}

func init() {
	beam.RegisterType(reflect.TypeFor[trip]())
	catalog.Register("shaky", catalog.RegistrarFunc(func(ctx context.Context, _ string, p ice.Properties) (catalog.Catalog, error) {
		plain, err := plainCatalog(ctx, p["warehouse"])
		return shaky{plain, p["fault"]}, err
	}))
}

var name = []string{"fleet", "trips"}

func appendTo(s beam.Scope, warehouse, id, fault string, rows []trip) beam.PCollection {
	return iceberg.Append(s, columnar.FromRows(s, beam.CreateList(s, rows), columnar.Limits{MaxRows: 40}), iceberg.Params{
		Catalog: "test", Properties: map[string]string{"type": "shaky", "warehouse": warehouse, "fault": fault},
		Table: name, Schema: columnar.SchemaOf[trip](), PartitionBy: []string{"City"}, ID: id,
	})
}

func run(t *testing.T, runner, warehouse, id, fault string, rows []trip) {
	t.Helper()
	err := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) {
		beamtest.Check(p, appendTo(p.Scope, warehouse, id, fault, rows), func(got []*iceberg.Snapshot) {
			if len(got) != 1 || got[0].Rows != int64(len(rows)) {
				t.Errorf("got %+v", got)
			}
		})
	})
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, warehouse string, snapshots int, want []trip) {
	t.Helper()
	tables, _ := plainCatalog(t.Context(), warehouse)
	loaded, err := tables.LoadTable(t.Context(), name)
	if err != nil || len(loaded.Metadata().Snapshots()) != snapshots {
		t.Fatalf("want %d snapshots (%v)", snapshots, err)
	}
	t.Run("pyiceberg", func(t *testing.T) {
		if diff := beamtest.Diff(readers.Read[trip](t, "pyiceberg", loaded.MetadataLocation()), want, 0); diff != "" {
			t.Error(diff)
		}
	})
}

func TestEachAppendIsOneSnapshot(t *testing.T) {
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		warehouse := t.TempDir()
		commits.Store(0)
		run(t, runner, warehouse, "", "", []trip{})
		run(t, runner, warehouse, "monday", "", trips(0, 100))
		run(t, runner, warehouse, "monday", "", trips(0, 100))
		run(t, runner, warehouse, "", "loses the answer", trips(100, 150))
		holds(t, warehouse, 2, trips(0, 150))
	})
}

func TestReplayedBundlesAndCommit(t *testing.T) {
	beamtest.Init()
	p, s := beam.NewPipelineWithRoot()
	warehouse := t.TempDir()
	appendTo(s, warehouse, "", "", trips(0, 200))
	if _, err := retrytest.Run(t.Context(), p, retrytest.Options{}); err != nil {
		t.Fatal(err)
	}
	holds(t, warehouse, 1, trips(0, 200))
}

func TestProcessThatDiesInTheCommit(t *testing.T) {
	const variable = "TRACKBEAM_TEST_DIES"
	if fault, warehouse, ok := strings.Cut(os.Getenv(variable), ":"); ok {
		run(t, "direct", warehouse, "tuesday", fault, trips(10, 60))
		return
	}
	for i, fault := range []string{"dies before", "dies after"} {
		warehouse := t.TempDir()
		run(t, "direct", warehouse, "", "", trips(0, 10))
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
		child.Env = append(os.Environ(), variable+"="+fault+":"+warehouse)
		if err := child.Run(); child.ProcessState.ExitCode() != 9 {
			t.Fatal(err)
		}
		holds(t, warehouse, 1+i, trips(0, 10+50*i))
		run(t, "direct", warehouse, "tuesday", "", trips(10, 60))
		holds(t, warehouse, 2, trips(0, 60))
	}
}
