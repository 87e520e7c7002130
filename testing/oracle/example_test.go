package oracle_test

import (
	"fmt"

	"github.com/trackbeam/trackbeam/testing/oracle"
	"github.com/trackbeam/trackbeam/testing/tracktest"
	"github.com/trackbeam/trackbeam/transforms/geo"
)

func ExampleRules_Run() {
	fixes := tracktest.Start("bus", 50, 8).Drive(3, 36, 90).Spike(80).Park(3).Drive(2, 36, 90).Fixes()
	result := oracle.Rules(geo.DefaultParams()).Run(fixes)
	fmt.Printf("%.1f km, %d halt, rejected as %s\n", result.Matrix[0].Km, result.Matrix[0].Stuck, result.Rejected[0].Reason)
	// Output: 0.5 km, 1 halt, rejected as spike
}
