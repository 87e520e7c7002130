package geo

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// windowSums are those of one id in one window.
type windowSums struct {
	ID     string
	Cities []string // as the id spells them, by the codes in Sums
	Sums   []track.CitySums
}

func totalWindow(_ int, all func(**windowSums) bool, emit func(*columnar.Batch)) error {
	ids, votes := slices.Collect(wire.Values(all)), map[string]int64{}
	for _, of := range ids {
		for _, sums := range of.Sums {
			votes[of.Cities[sums.City]] += sums.Fixes
		}
	}
	chosen := track.ChooseSpellings(votes)
	const batchIDs = 1 << 15
	for part := range slices.Chunk(ids, batchIDs) {
		table, cities := totalsTable{}, newCityCodes(func(spelling string) string { return chosen[track.FoldCity(spelling)] })
		for _, of := range part {
			sums := slices.Clone(of.Sums)
			for i := range sums {
				sums[i].City = cities.of(of.Cities[sums[i].City])
			}
			if err := table.add([]byte(of.ID), sums); err != nil {
				return fault.Mark(err)
			}
		}
		emit(table.batch(cities.names))
	}
	return nil
}

// cityCodes numbers cities by a form of their spellings, with 0 for none.
type cityCodes struct {
	formOf           func(string) string
	names, spellings []string // by code: the form, and its first spelling
	ofSpelling       map[string]uint32
	ofName           map[string]uint32
}

func newCityCodes(formOf func(string) string) *cityCodes {
	return &cityCodes{formOf, []string{""}, []string{""}, map[string]uint32{"": 0}, map[string]uint32{"": 0}}
}

func (c *cityCodes) of(spelling string) uint32 {
	code, known := c.ofSpelling[spelling]
	if !known {
		name := c.formOf(spelling)
		if code, known = c.ofName[name]; !known {
			code, c.names, c.spellings = uint32(len(c.names)), append(c.names, name), append(c.spellings, spelling)
		}
		c.ofSpelling[spelling], c.ofName[name] = code, code
	}
	return code
}
