package failure_test

import (
	"errors"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/failure"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func TestCauseIsOneLine(t *testing.T) {
	beamtest.OnBothRunners(t, func(t *testing.T, runner string) {
		err := beamtest.RunOn(t, runner, func(p *beamtest.Pipeline) {
			batch := &columnar.Batch{Columns: []columnar.Column{{Name: "speed", Kind: columnar.Float64, Floats: []float64{1}}}}
			kmeans.Fit(p.Scope, beam.Create(p.Scope, batch), kmeans.DefaultParams("sped"))
		})
		const want = `a batch has no Float64 or Int64 column "sped" of 1 rows; its columns are `
		if cause := failure.Cause(err); cause == nil || cause.Error() != want+"[{speed Float64 false}]" {
			t.Errorf("got %v", cause)
		}
	})
	if other := errors.New("other"); !errors.Is(failure.Cause(other), other) || failure.Cause(nil) != nil {
		t.Error("an error that is not the library's is changed")
	}
}
