package tableio_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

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

type Ride struct {
	RideID int64     // matches ride_id, Ride ID and so on
	At     time.Time `columnar:"started"`
	Fare   *float64  // may be missing
	City   string    // a column, or a folder such as city=Paris
}

func init() { beam.RegisterType(reflect.TypeFor[Ride]()) }

func ExampleReadRows() {
	ctx, folder := context.Background(), "testdata/rides"
	read := func(s beam.Scope) (beam.PCollection, beam.PCollection) {
		rides, rejected, err := tableio.ReadRows[Ride](ctx, s, tableio.SourceParams{Inputs: []string{folder}})
		if err != nil {
			panic(err)
		}
		return rides, rejected
	}
	for _, ride := range beamtest.Collect[Ride](func(s beam.Scope) beam.PCollection {
		rides, _ := read(s)
		return rides
	}) {
		fmt.Println(ride.RideID, ride.At, *ride.Fare, ride.City)
	}
	for _, bad := range beamtest.Collect[tableio.BadRow](func(s beam.Scope) beam.PCollection {
		_, rejected := read(s)
		return rejected
	}) {
		fmt.Println(bad.Column, bad.Text, bad.Cause)
	}
	// Output:
	// 1234567890123456789 2026-03-13 08:15:00 +0000 UTC 12.5 Paris
	// started soon is not a time; give TimeFormat if it is in an unusual form
}
