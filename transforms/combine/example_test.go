package combine_test

import (
	"fmt"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/combine"
)

func words(line string, emit func(string, int)) {
	for word := range strings.FieldsSeq(line) {
		emit(word, 1)
	}
}

func add(a, b int) int { return a + b }

func init() {
	register.Function2x0(words)
	register.Function2x1(add)
}

func ExamplePerKey() {
	fmt.Println(beamtest.Collect[beamtest.KV[string, int]](func(s beam.Scope) beam.PCollection {
		ones := beam.ParDo(s, words, beam.Create(s, "the cat and the hat", "the end"))
		return combine.PerKey(s, add, ones, combine.Auto())
	}))
	// Output: [{and 1} {cat 1} {end 1} {hat 1} {the 3}]
}

func ExampleGlobally() {
	fmt.Println(beamtest.Collect[int](func(s beam.Scope) beam.PCollection {
		return combine.Globally(s, add, beam.Create(s, 1, 2, 3, 4), combine.Fixed(16))
	}))
	// Output: [10]
}
