package pipeline

import (
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/pipeline/internal/report"
	"github.com/trackbeam/trackbeam/transforms/geo"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

func beamIterator[T any](values ...T) func(*T) bool {
	return func(into *T) bool {
		if len(values) == 0 {
			return false
		}
		*into, values = values[0], values[1:]
		return true
	}
}

// Each DoFn is given what it would see if the runner went on after a bundle had failed.
func TestLostWorkIsNeverCommitted(t *testing.T) {
	errOf := func(_ any, err error) error { return err }
	audit := func(census *fixio.Census) error {
		return errOf(new(auditFn).ProcessElement(t.Context(), nil, census, beamIterator[*geo.Tally]()))
	}
	commit := func(table *tableio.Table) error {
		return errOf((&commitFn{Tables: []string{"matrix", "rejected"}}).ProcessElement(t.Context(), &Summary{MatrixRows: 5}, new(kmeans.Model), nil, beamIterator(table)))
	}
	for want, err := range map[string]error{
		"1 chunks left unread":     audit(&fixio.Census{Unread: 1}),
		"0 rows accounted for":     audit(&fixio.Census{Files: map[string]*fixio.FileCensus{"f": {Rows: 3}}}),
		"2 fixes in the matrix":    errOf(new(summarizeFn).ProcessElement(nil, &account{Rows: Rows{Kept: 3}}, new(kmeans.Model), &members{[]report.Totals{{Fixes: 2}}}, nil)),
		"4 rows written to matrix": commit(&tableio.Table{Dir: "matrix", Rows: 4}),
		"1 tables left unwritten":  commit(&tableio.Table{Dir: "matrix", Rows: 5}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
