package beamtest_test

import (
	"fmt"
	"math"

	"github.com/trackbeam/trackbeam/testing/beamtest"
)

func ExampleDiff() {
	fmt.Println(beamtest.Diff([]float64{2.0000001, 1}, []float64{1, 2}, 1e-6) == "")
	fmt.Println(beamtest.Diff([]float64{math.NaN()}, []float64{1}, 1e-6))
	// Output:
	// true
	// got 1 elements, want 1; the first differences:
	// unexpected: NaN
	// not found:  1
}
