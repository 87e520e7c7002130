// Command images sends the files that a Parquet manifest lists to a model server, and writes their labels as a table.
// It passes over the files that are too large, and names those that the model finds corrupt.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/gcs"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	_ "github.com/trackbeam/trackbeam/storage/gcs"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/inference"
	"github.com/trackbeam/trackbeam/transforms/inference/kserve"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
	"github.com/trackbeam/trackbeam/transforms/redistribute"
)

// An Entry is a row of the manifest.
type Entry struct {
	Path  *string `columnar:"path"`
	Bytes *int64  `columnar:"bytes"`
}

// A Labelled is a row of the result.
type Labelled struct {
	Path  string `columnar:"path"`
	Label string `columnar:"label"`
}

func wanted(e Entry, emit func(string)) {
	const largest = 3 << 20 // which leaves room within gRPC's usual limit
	if e.Path != nil && e.Bytes != nil && *e.Bytes > 0 && *e.Bytes <= largest {
		emit(*e.Path)
	}
}

type fetchFn struct{ files filesystem.Interface }

func (fn *fetchFn) ProcessElement(ctx context.Context, path string) (example kserve.Example, err error) {
	if fn.files == nil {
		if fn.files, err = filesystem.New(ctx, path); err != nil {
			return example, err
		}
	}
	image, err := filesystem.Read(ctx, fn.files, path)
	return kserve.Example{ID: path, Tensors: []kserve.Tensor{kserve.Bytes("image", image)}}, err
}

func labelled(r inference.Result[kserve.Example, kserve.Example]) (Labelled, error) {
	labels, err := kserve.BytesOf(r.Output, "label")
	return Labelled{r.Input.ID, string(bytes.Join(labels, []byte(" ")))}, err
}

func skipped(f inference.Failure[kserve.Example]) string { return f.Input.ID + ": " + f.Cause }

func printLine(line string) { fmt.Println("skipped", line) }

func init() {
	beam.RegisterType(reflect.TypeFor[Entry]())
	beam.RegisterType(reflect.TypeFor[Labelled]())
	for _, fn := range []any{wanted, &fetchFn{}, labelled, skipped, printLine} {
		beam.RegisterDoFn(fn)
	}
}

// label returns a line for each image that the model fails on.
func label(ctx context.Context, s beam.Scope, manifest, output string, model *kserve.Handler) (beam.PCollection, error) {
	source, err := tableio.Inspect(ctx, tableio.SourceParams{Inputs: []string{manifest}, Numbers: []string{"bytes"}, Others: []string{"path"}})
	if err != nil {
		return beam.PCollection{}, err
	}
	entries, _ := tableio.Read(s, source)
	paths := redistribute.Arbitrarily(s, beam.ParDo(s, wanted, columnar.ToRows[Entry](s, entries))) // a small manifest is much work
	results, failures := inference.Run(s, beam.ParDo(s, &fetchFn{}, paths), model, inference.Params{})
	tableio.WriteRows[Labelled](s, beam.ParDo(s, labelled, results), tableio.Params{Dir: output, PartitionBy: []string{"label"}})
	return beam.ParDo(s, skipped, failures), nil
}

func main() {
	var model kserve.Handler
	manifest, output := flag.String("manifest", "", "Parquet with the columns path and bytes"), flag.String("output", "", "a folder for the table")
	flag.StringVar(&model.Address, "server", "", "the model server's host:port")
	flag.StringVar(&model.Model, "model", "images", `a model from the BYTES "image" to the BYTES "label"`)
	flag.BoolVar(&model.Plaintext, "plaintext", false, "do without TLS")
	flag.Parse()
	beam.Init()
	p, s := beam.NewPipelineWithRoot()
	failures, err := label(context.Background(), s, *manifest, *output, &model)
	if err == nil {
		beam.ParDo0(s, printLine, failures)
		err = beamx.Run(context.Background(), p)
	}
	if err != nil {
		log.Fatal(err)
	}
}
