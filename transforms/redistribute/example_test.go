package redistribute_test

import (
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

// At most two workers run whatever follows, which suits a database that takes few connections.
func ExampleInto() {
	fmt.Println(beamtest.Collect[string](func(s beam.Scope) beam.PCollection {
		return redistribute.Into(s, beam.Create(s, "a", "b", "c"), 2)
	}))
	// Output: [a b c]
}
