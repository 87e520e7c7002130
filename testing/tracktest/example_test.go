package tracktest_test

import (
	"fmt"

	"github.com/trackbeam/trackbeam/testing/tracktest"
)

func ExampleStart() {
	for _, fix := range tracktest.Start("bus", 50, 8).Drive(1, 40, 0).Blank(1).Spike(111).Park(1).Fixes() {
		fmt.Printf("%s %.3f\n", fix.Time.Format("15:04:05"), fix.Lat)
	}
	// Output:
	// 00:00:00 50.000
	// 00:00:10 50.001
	// 00:00:20 NaN
	// 00:00:30 50.999
	// 00:00:40 50.001
}
