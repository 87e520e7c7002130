package fixio

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/internal/check"
)

// SpellCities replaces the folded names in the "city" column of a PCollection<*columnar.Batch> with the spelling that
// the census found most often. Ties go to the first in byte order.
func SpellCities(s beam.Scope, batches, census beam.PCollection) beam.PCollection {
	const t = check.Transform("fixio.SpellCities")
	t.Elements(batches, reflect.TypeFor[*columnar.Batch]())
	t.Elements(census, reflect.TypeFor[*Census]())
	return beam.ParDo(s.Scope(string(t)), &spellFn{}, batches, beam.SideInput{Input: census})
}

type spellFn struct{ shown map[string]string }

func (fn *spellFn) ProcessElement(b *columnar.Batch, census func(**Census) bool) *columnar.Batch {
	if c := new(Census); fn.shown == nil && census(&c) {
		fn.shown = track.ChooseSpellings(c.Spellings)
	}
	folded := b.Column("city")
	if folded == nil {
		return b
	}
	spelt := *folded
	spelt.Text = columnar.Text{}
	for i := range folded.Text.Len() {
		if shown, ok := fn.shown[string(folded.Text.At(i))]; ok {
			spelt.Text.AppendString(shown)
		} else {
			spelt.Text.Append(folded.Text.At(i))
		}
	}
	return b.With(spelt)
}
