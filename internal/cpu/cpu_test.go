package cpu

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/trackbeam/trackbeam/internal/lloyd"
	"github.com/trackbeam/trackbeam/internal/lloyd/devicetest"
	"github.com/trackbeam/trackbeam/internal/simd"
)

func TestConformance(t *testing.T) {
	for _, kernel := range simd.ScreenKernels {
		t.Run(kernel.Name, func(t *testing.T) { devicetest.Run(t, Device{kernel}) })
	}
}

func TestRandomShapes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for seed := range uint64(40) {
		c := devicetest.Case{Rows: 1 + rng.IntN(5000), Dims: 1 + rng.IntN(9), K: 1 + rng.IntN(40), Value: devicetest.Blobs, Weighted: seed%3 == 0}
		c.Check(t, Device{}, seed)
	}
}

func BenchmarkTwentyRounds(b *testing.B) {
	for _, shape := range [][3]int{{2e6, 3, 3}, {2e6, 3, 64}, {5e5, 16, 256}, {2e5, 128, 1024}} {
		b.Run(fmt.Sprintf("%dx%d/k=%d", shape[0], shape[1], shape[2]), func(b *testing.B) {
			points, options := devicetest.Race(shape[0], shape[1], shape[2])
			for b.Loop() {
				if _, err := lloyd.InMemory(b.Context(), Device{}, points, options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
