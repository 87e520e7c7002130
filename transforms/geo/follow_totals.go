package geo

import (
	"slices"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/track"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// windowSums are those of one city and id in one window. The city is as the id spells it.
type windowSums struct {
	City, ID string
	Sums     track.Sums
}

func totalWindow(_ int, all func(**windowSums) bool, emit func(*columnar.Batch)) error {
	rows, votes := slices.Collect(wire.Values(all)), map[string]int64{}
	for _, row := range rows {
		votes[row.City] += row.Sums.Fixes
	}
	chosen := track.ChooseSpellings(votes)
	const batchRows = 1 << 15
	for part := range slices.Chunk(rows, batchRows) {
		table, cities := totalsTable{}, newCityCodes(func(spelling string) string { return chosen[track.FoldCity(spelling)] })
		for _, row := range part {
			if err := table.add([]byte(row.ID), cities.of(row.City), &row.Sums); err != nil {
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
