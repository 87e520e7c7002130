package gpu_test

import (
	"fmt"
	"log"

	"github.com/trackbeam/trackbeam/gpu"
)

func ExampleOpen() {
	device, err := gpu.Open(gpu.Auto)
	if err != nil {
		log.Fatal(err)
	}
	points, err := device.Load(gpu.Points{Columns: [][]float64{{1, 2, 10}}})
	if err != nil {
		log.Fatal(err)
	}
	defer points.Close()
	fmt.Println(points.Round([]float64{0, 9}))
	// Output: {[2 1] [3 10] 6} <nil>
}
