package main

import (
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
	"github.com/trackbeam/trackbeam/testing/fakemodel"
	"github.com/trackbeam/trackbeam/transforms/inference/kserve"
	"github.com/trackbeam/trackbeam/transforms/io/tableio"
)

func TestMain(m *testing.M) { fakecloud.Main(func() { m.Run() }) }

func TestLabelsABucket(t *testing.T) {
	folder, server := fakecloud.GCS().Folder(), new(fakemodel.Server).Start(t)
	entries := []Entry{{new(folder + "/huge"), new(int64(1 << 30))}}
	for _, image := range []string{"cats.jpg", "dogs.jpg", "corrupt.jpg"} {
		if entries = append(entries, Entry{new(folder + "/" + image), new(int64(len(image)))}); store.WriteFile(t.Context(), folder+"/"+image, []byte(image)) != nil {
			t.Fatal("cannot upload")
		}
	}
	if err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		tableio.WriteRows[Entry](p.Scope, beam.CreateList(p.Scope, entries), tableio.Params{Dir: folder + "/manifest"})
	}); err != nil {
		t.Fatal(err)
	}
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		output := fakecloud.GCS().Folder()
		failures, err := label(t.Context(), p.Scope, folder+"/manifest", output, &kserve.Handler{Address: server.Address, Model: "images", RootCAs: server.RootCAs})
		if err != nil {
			p.Fatal(err)
		}
		beamtest.Check(p, failures, func(got []string) {
			if labels, _ := store.Names(t.Context(), output, ""); len(got) != 1 || !strings.Contains(got[0], "corrupt.jpg") || strings.Join(labels, " ") != "label=cats label=dogs" {
				p.Errorf("skipped %q, and wrote %q", got, labels)
			}
		})
	})
}
