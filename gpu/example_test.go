package gpu_test

import (
	"fmt"

	"github.com/trackbeam/trackbeam/gpu"
)

func ExampleChoice_Validate() {
	fmt.Println(gpu.Auto.Validate())
	fmt.Println(gpu.Choice("tpu").Validate())
	// Output:
	// <nil>
	// unknown device "tpu": use auto, cpu, cuda, or cuda:1 for a second GPU
}
