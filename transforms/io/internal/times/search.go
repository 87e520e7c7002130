package times

import (
	"cmp"
	"slices"
	"sync"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// mostSearched bounds the bytes that are read for a date that shows the order.
const mostSearched = 4 << 30

// A Scan passes see the times of a span, whose File is a place in Search's list, until that returns false.
type Scan func(sp files.Span, see func(text.Cells) bool) error

// Search reads files, in places spread over them, until the evidence settles the order of their dates.
func Search(open []*files.File, evidence *parse.OrderEvidence, scan Scan) error {
	var spans []files.Span
	for i := range open {
		for _, sp := range open[i].Spans(4 << 20) {
			sp.File = i
			spans = append(spans, sp)
		}
	}
	scattered := func(sp files.Span) uint64 { return (uint64(sp.File)<<40 + uint64(sp.Lo) + 1) * 0x9e3779b97f4a7c15 }
	slices.SortFunc(spans, func(a, b files.Span) int { return cmp.Compare(scattered(a), scattered(b)) })
	var mu sync.Mutex
	var searched int
	goOn := func(more *parse.OrderEvidence, bytes int) bool {
		mu.Lock()
		defer mu.Unlock()
		evidence.Add(more)
		searched += bytes
		return evidence.Open() && int64(searched) < mostSearched
	}
	return cores.Each(len(spans), func(i int) error {
		found := new(parse.OrderEvidence)
		if !goOn(found, 0) {
			return nil
		}
		return scan(spans[i], func(cells text.Cells) bool {
			for row := range cells.Spans {
				found.See(cells.At(row))
			}
			return goOn(found, len(cells.Buf))
		})
	})
}
