package fixio

import (
	"flag"
	"sync/atomic"
	"testing"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/store"
)

var input = flag.String("input", "../../../examples/fixes.csv", "the file that BenchmarkDecode reads")

// BenchmarkDecode reads a file's columns on all cores and throws them away, which no job can beat with these decoders.
func BenchmarkDecode(b *testing.B) {
	source, err := Inspect(b.Context(), Params{Inputs: []string{*input}})
	if err != nil {
		b.Fatal(err)
	}
	var rows atomic.Int64
	for b.Loop() {
		for _, a := range source.assignments() {
			err := cores.Each(len(a.Chunks), func(i int) error {
				r := readers.Get().(*reader)
				defer readers.Put(r)
				r.start(b.Context(), nil, nil)
				for _, span := range a.Chunks[i] {
					f := &a.Files[span.File]
					err := store.Read(b.Context(), f.Object, func(in store.Reader) error {
						return r.read(f, in, span, func(origin) error {
							rows.Add(int64(len(r.ids)))
							return nil
						})
					})
					if err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(rows.Load())/float64(b.N), "rows")
}
