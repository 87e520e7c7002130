package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// Label turns batches of geo.TotalsSchema, in any windows, into those of MatrixSchema. It scores them as c says and
// labels them by the saved c.Model. Without one, no row has a cluster, and the only label is Stationary.
func Label(ctx context.Context, s beam.Scope, totals beam.PCollection, c Config) (beam.PCollection, error) {
	model, err := c.savedModel(ctx)
	if err = cmp.Or(err, c.validateScore()); err != nil {
		return beam.PCollection{}, err
	}
	for _, feature := range c.features() {
		if !slices.Contains(totalsFeatures, feature) {
			return beam.PCollection{}, fmt.Errorf("cannot label by %s: it needs stops, which totals lack", feature)
		}
	}
	s = s.Scope("trackbeam.Label")
	saved := beam.Create(s, cmp.Or(model, c.emptyModel()))
	scored := beam.ParDo(s, &scoreFn{c.KmWeight, c.StuckWeight, c.StationaryWithin}, totals)
	labelled := beam.ParDo(s, withLabels, kmeans.Assign(s, scored, saved, c.clusterParams()), beam.SideInput{Input: saved})
	return beam.ParDo(s, &selectFn{MatrixSchema()}, labelled), nil
}
