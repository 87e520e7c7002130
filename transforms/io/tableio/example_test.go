package tableio_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

type Stop struct {
	Name   string `columnar:"name"`
	Riders int    `columnar:"riders"`
}

func init() { beam.RegisterType(reflect.TypeFor[Stop]()) }

func ExampleWrite() {
	dir, _ := os.MkdirTemp("", "stops")
	defer os.RemoveAll(dir)
	table := beamtest.Collect[*tableio.Table](func(s beam.Scope) beam.PCollection {
		batches := columnar.FromRows(s, beam.Create(s, Stop{"Harbour", 12}), columnar.Limits{})
		return tableio.Write(s, batches, tableio.Params{Dir: dir, Format: tableio.CSV, Schema: columnar.SchemaOf[Stop]()})
	})[0]
	contents, _ := os.ReadFile(filepath.Join(dir, table.Parts[0]))
	fmt.Print(string(contents))
	// Output:
	// name,riders
	// Harbour,12
}
