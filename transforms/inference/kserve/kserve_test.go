package kserve_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/trackbeam/trackbeam/testing/beamtest"
	"github.com/trackbeam/trackbeam/testing/fakemodel"
	"github.com/trackbeam/trackbeam/transforms/inference"
	"github.com/trackbeam/trackbeam/transforms/inference/kserve"
)

type result = inference.Result[kserve.Example, kserve.Example]

func exampleOf(image string) kserve.Example {
	return kserve.Example{ID: image, Tensors: []kserve.Tensor{kserve.Bytes("image", []byte(image))}}
}

func init() { beam.RegisterDoFn(exampleOf) }

func images(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint("jpeg", i))
	}
	return all
}

func run(p *beamtest.Pipeline, images []string, h *kserve.Handler, params inference.Params) (results, failures beam.PCollection) {
	return inference.Run(p.Scope, beam.ParDo(p.Scope, exampleOf, beam.CreateList(p.Scope, images)), h, params)
}

func handlerFor(s *fakemodel.Server) *kserve.Handler {
	return &kserve.Handler{Address: s.Address, Model: "images", RootCAs: s.RootCAs}
}

func TestEveryInputComesOutOnceThroughTimeoutsRestartsAndPoison(t *testing.T) {
	t.Setenv("MODEL_TOKEN", "secret")
	beamtest.Run(t, func(p *beamtest.Pipeline) {
		server := new(fakemodel.Server)
		var restarts sync.WaitGroup
		p.Cleanup(restarts.Wait)
		server.Before = func(ctx context.Context, call int64) error {
			switch {
			case !slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{"Bearer secret"}):
				return status.Error(codes.Unauthenticated, "who is it")
			case call == 10 || call == 60:
				restarts.Go(func() {
					server.Stop()
					time.Sleep(200 * time.Millisecond)
					server.Start(p)
				})
			case call == 3 || call == 40:
				<-ctx.Done()
			case call%25 == 0:
				return status.Error(codes.Internal, "a hiccup")
			}
			return nil
		}
		bad, handler := []string{"corrupt1", "corrupt2", "hang"}, handlerFor(server.Start(p))
		handler.TokenVariable = "MODEL_TOKEN"
		all := slices.Insert(slices.Insert(images(400), 300, bad[1:]...), 0, bad[0])
		results, failures := run(p, all, handler, inference.Params{MaxCount: 4, Timeout: 400 * time.Millisecond})
		beamtest.Check(p, results, func(got []result) {
			var ids []string
			for _, r := range got {
				sizes, _ := kserve.NumbersOf[int64](r.Output, "size")
				labels, err := kserve.BytesOf(r.Output, "label")
				if ids = append(ids, r.Output.ID); !slices.Equal(sizes, []int64{int64(len(r.Input.ID))}) || fmt.Sprintf("%s", labels) != "[jpeg]" {
					p.Errorf("got %+v (%v)", r, err)
				}
			}
			if diff := beamtest.Diff(ids, images(400), 0); diff != "" {
				p.Error(diff)
			}
		})
		beamtest.Check(p, failures, func(got []inference.Failure[kserve.Example]) {
			var ids []string
			for _, f := range got {
				if ids = append(ids, f.Input.ID); !strings.Contains(f.Cause, map[bool]string{true: "DeadlineExceeded", false: "cannot decode"}[f.Input.ID == "hang"]) && !strings.Contains(f.Cause, "hiccup") {
					p.Errorf("got %+v", f)
				}
			}
			if diff := beamtest.Diff(ids, bad, 0); diff != "" {
				p.Error(diff)
			}
		})
	})
}

func TestServerThatCannotServeFailsTheJob(t *testing.T) {
	for want, spoil := range map[string]func(*fakemodel.Server, *kserve.Handler){
		"unavailable for too long": func(s *fakemodel.Server, _ *kserve.Handler) {
			s.Before = func(context.Context, int64) error { go s.Stop(); return status.Error(codes.Unavailable, "going") }
		},
		"certificate":          func(_ *fakemodel.Server, h *kserve.Handler) { h.RootCAs = "" },
		`"other" is not ready`: func(_ *fakemodel.Server, h *kserve.Handler) { h.Model = "other" },
		"a token needs TLS":    func(_ *fakemodel.Server, h *kserve.Handler) { h.Plaintext, h.TokenVariable = true, "HOME" },
	} {
		server := new(fakemodel.Server).Start(t)
		handler := handlerFor(server)
		spoil(server, handler)
		err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
			run(p, images(5), handler, inference.Params{Patience: 500 * time.Millisecond})
		})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBatchesKeepToTheirBytes(t *testing.T) {
	server := new(fakemodel.Server).Start(t)
	err := beamtest.RunOn(t, "direct", func(p *beamtest.Pipeline) {
		run(p, slices.Repeat([]string{strings.Repeat("x", 500)}, 12), handlerFor(server), inference.Params{MaxBytes: 3500, MaxWait: time.Hour})
	})
	if err != nil || server.Calls() != 4 { // the ID doubles each to about 1,000 bytes
		t.Errorf("got %d calls (%v)", server.Calls(), err)
	}
}

func TestNumbersRoundTrip(t *testing.T) {
	e := kserve.Example{Tensors: []kserve.Tensor{kserve.Numbers("x", []float32{1, -2.5, 3, 4}, 2, 2), kserve.Numbers("y", []bool{true})}}
	got, err := kserve.NumbersOf[float32](e, "x")
	if _, wrong := kserve.NumbersOf[int64](e, "x"); err != nil || wrong == nil || !slices.Equal(got, []float32{1, -2.5, 3, 4}) || e.Tensors[0].Type != "FP32" || e.Tensors[1].Type != "BOOL" {
		t.Errorf("got %v (%v) from %+v", got, err, e)
	}
}

// The server takes 5 ms for a call of any size.
func BenchmarkAgainstOneCallEach(b *testing.B) {
	for _, runner := range []string{"direct", "prism"} {
		for _, c := range []struct {
			name   string
			inputs int
			params inference.Params
		}{{"one each", 200, inference.Params{MaxCount: 1, InFlight: 1}}, {"batched", 20_000, inference.Params{}}} {
			b.Run(runner+"/"+c.name, func(b *testing.B) {
				for b.Loop() {
					server, began := (&fakemodel.Server{Cost: 5 * time.Millisecond}).Start(b), time.Now()
					if err := beamtest.RunOn(b, runner, func(p *beamtest.Pipeline) { run(p, images(c.inputs), handlerFor(server), c.params) }); err != nil {
						b.Fatal(err)
					}
					b.ReportMetric(float64(c.inputs)/time.Since(began).Seconds(), "inputs/s")
					b.ReportMetric(100*server.Busy(), "%busy")
				}
			})
		}
	}
}
