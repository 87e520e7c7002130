package main

import (
	"math"
	"reflect"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// The fake GPU runs the kernel's PTX on any machine, and checks its accesses to memory.
func TestMain(m *testing.M) { fakecuda.Main(m) }

type fix struct {
	Lat float64 `columnar:"latitude"`
	Lon float64 `columnar:"longitude"`
}

type measured struct {
	Lat float64 `columnar:"latitude"`
	Km  float64 `columnar:"depot_km"`
}

func init() {
	beam.RegisterType(reflect.TypeFor[fix]())
	beam.RegisterType(reflect.TypeFor[measured]())
}

func TestDistanceAlongAMeridian(t *testing.T) {
	const kmPerDegree = 6371 * math.Pi / 180
	depots := Places{Lat: []float64{-20, 50}, Lon: []float64{30, 30}}
	var fixes []fix
	var want []measured
	for lat := -80.0; lat < 80; lat += 0.5 {
		fixes = append(fixes, fix{lat, 30})
		want = append(want, measured{lat, kmPerDegree * min(math.Abs(lat+20), math.Abs(lat-50))})
	}
	check := func(t *testing.T, device gpu.Choice) {
		beamtest.Run(t, func(p *beamtest.Pipeline) {
			batches := columnar.FromRows(p.Scope, beam.CreateList(p.Scope, fixes), columnar.Limits{})
			beamtest.Near(p, columnar.ToRows[measured](p.Scope, AddDistance(p.Scope, batches, depots, device)), 1e-9, want...)
		})
	}
	t.Run("on the GPU", func(t *testing.T) { check(t, gpu.CUDA) })
	t.Run("on the CPU", func(t *testing.T) { check(t, gpu.CPU) })
	t.Run("on a GPU without memory", func(t *testing.T) {
		t.Setenv("FAKE_CUDA_MEMORY", "100")
		check(t, gpu.Auto)
	})
}
