// Command kernel runs a CUDA kernel of its own in a DoFn: it gives each fix its distance from the nearest depot.
// Where there is no GPU, or it fails, the same DoFn uses the CPU.
//
//	gpu/cuda/toolkit go run -tags cuda ./examples/kernel --runner direct --input examples/fixes.csv --output out
package main

import (
	"context"
	_ "embed"
	"flag"
	"math"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/trackbeam/trackbeam/gpu"
	_ "github.com/trackbeam/trackbeam/gpu/cuda"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/failure"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

//go:generate sh ../../gpu/cuda/ptx depots.cu
//go:embed depots.ptx
var ptx string

var distanceToDepot = gpu.NewModule(ptx).Kernel("distanceToDepot")

func init() { beam.RegisterDoFn(&distanceFn{}) }

// Places are columns of degrees.
type Places struct{ Lat, Lon []float64 }

var (
	position = columnar.Schema{
		{Name: "latitude", Kind: columnar.Float64, Nullable: true},
		{Name: "longitude", Kind: columnar.Float64, Nullable: true},
	}
	depotKm = columnar.Field{Name: "depot_km", Kind: columnar.Float64, Nullable: true}
)

// AddDistance adds the column depot_km to batches that have the Float64 columns latitude and longitude.
func AddDistance(s beam.Scope, batches beam.PCollection, depots Places, device gpu.Choice) beam.PCollection {
	// This ends the reader's stage, so that the runner can spread the batches over all workers and their GPUs.
	batches = redistribute.Arbitrarily(s, batches)
	return beam.ParDo(s, &distanceFn{Depots: depots, Device: device}, batches)
}

type distanceFn struct {
	Depots Places
	Device gpu.Choice

	session *gpu.Session
}

func (fn *distanceFn) Setup() (err error) {
	fn.session, err = gpu.Open(fn.Device)
	return err
}

func (fn *distanceFn) FinishBundle(ctx context.Context) {
	usage := fn.session.Usage()
	log.Infof(ctx, "distances ran on %s. %s", usage.Device(), usage.Note())
}

func (fn *distanceFn) Teardown() { fn.session.Close() }

func (fn *distanceFn) ProcessElement(b *columnar.Batch) (*columnar.Batch, error) {
	positions, err := b.Select(position)
	if err != nil {
		return nil, err
	}
	lat, lon := &positions.Columns[0], &positions.Columns[1]
	fixes := Places{lat.Floats, lon.Floats}
	km := make([]float64, b.Len())
	err = fn.session.Run(gpu.Work{
		OnGPU: func(q *gpu.Queue) error {
			out := q.Alloc[float64](len(km))
			q.Launch(distanceToDepot, gpu.ThreadEach(len(km)),
				q.Upload(fixes.Lat), q.Upload(fixes.Lon), len(km),
				q.Upload(fn.Depots.Lat), q.Upload(fn.Depots.Lon), len(fn.Depots.Lat), out)
			return q.Download(km, out)
		},
		OnCPU: func() error {
			for row := range km {
				km[row] = fn.Depots.distanceFrom(fixes.Lat[row], fixes.Lon[row])
			}
			return nil
		},
	})
	// A null's place in a column holds some number, so both devices work on it and only the result is marked.
	nulls := make([]bool, len(km))
	for row := range nulls {
		nulls[row] = lat.IsNull(row) || lon.IsNull(row)
	}
	return b.With(columnar.Column{Field: depotKm, Floats: km, Nulls: nulls}), err
}

// distanceFrom is the kernel's twin. The two may differ in their last digits, as their sines do.
func (p Places) distanceFrom(lat, lon float64) float64 {
	const radian, earthKm = math.Pi / 180, 6371
	least := 1.0
	for i := range p.Lat {
		north := math.Sin((lat - p.Lat[i]) * radian / 2)
		east := math.Sin((lon - p.Lon[i]) * radian / 2)
		least = min(least, north*north+math.Cos(lat*radian)*math.Cos(p.Lat[i]*radian)*east*east)
	}
	return 2 * earthKm * math.Asin(math.Sqrt(least))
}

func main() {
	input := flag.String("input", "", "a table with the columns latitude and longitude")
	output := flag.String("output", "", "a folder for the result, as CSV")
	device := flag.String("device", string(gpu.Auto), "auto, cuda or cpu")
	flag.Parse()
	beam.Init()
	ctx := context.Background()
	source, err := tableio.Inspect(ctx, tableio.SourceParams{Inputs: []string{*input}, Schema: position})
	if err != nil {
		log.Exit(ctx, err)
	}
	p, s := beam.NewPipelineWithRoot()
	fixes, _ := tableio.Read(s, source)
	depots := Places{Lat: []float64{25.03, -23.55, 69.65}, Lon: []float64{121.56, -46.63, 18.96}}
	measured := AddDistance(s, fixes, depots, gpu.Choice(*device))
	tableio.Write(s, measured, tableio.Params{Dir: *output, Format: tableio.CSV, Schema: append(position, depotKm)})
	if err := beamx.Run(ctx, p); err != nil {
		log.Exit(ctx, failure.Cause(err))
	}
}
