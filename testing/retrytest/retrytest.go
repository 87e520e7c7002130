// Package retrytest runs a pipeline as roughly as a distributed runner may, for the tests of this module. Neither local
// runner retries a bundle, and both share one process among all DoFns.
//
// Every element passes through its coder, and every DoFn is rebuilt from its encoded form. Bundles are cut at random.
// Before the attempt that counts, one is abandoned part of the way and one is finished and thrown away. Splittable DoFns
// are split while they run. It takes bounded pipelines in the global window.
package retrytest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	"google.golang.org/protobuf/proto"
)

// Options steer a run.
type Options struct {
	Seed uint64
	// Fresh runs each bundle in a process of its own, and makes no other attempts. TestMain must call Serve.
	Fresh bool
}

// Stats say what a run went through.
type Stats struct {
	Abandoned, Replayed, Splits int
	LargestElement              int // bytes
}

// An element is its encoded parts: a value, or a key and a value, or a key and a list of values for each grouped input.
type element [][][]byte

type runner struct {
	Options
	Stats
	rng      *rand.Rand
	contents map[*graph.Node][]element
}

// Run runs a pipeline.
func Run(ctx context.Context, p *beam.Pipeline, o Options) (Stats, error) {
	r := &runner{Options: o, rng: rand.New(rand.NewPCG(o.Seed, 0)), contents: map[*graph.Node][]element{}}
	edges, _, err := p.Build()
	for i := 0; i < len(edges) && err == nil; i++ { // each comes after those that it reads
		if err = r.run(ctx, edges[i]); err != nil {
			err = fmt.Errorf("%s: %w", edges[i].Name(), err)
		}
	}
	return r.Stats, err
}

func (r *runner) run(ctx context.Context, edge *graph.MultiEdge) error {
	var all []element
	switch edge.Op {
	case graph.ParDo:
		return r.parDo(ctx, edge)
	case graph.Impulse:
		var value bytes.Buffer
		if err := coder.EncodeBytes(edge.Value, &value); err != nil {
			return err
		}
		all = []element{{{value.Bytes()}}}
	case graph.Flatten, graph.Reshuffle, graph.WindowInto:
		for _, in := range edge.Input {
			all = append(all, r.shuffled(in.From)...)
		}
	case graph.CoGBK:
		places := map[string]int{}
		for i, in := range edge.Input {
			for _, pair := range r.shuffled(in.From) {
				key := string(pair[0][0])
				if _, known := places[key]; !known {
					places[key], all = len(all), append(all, append(element{pair[0]}, make(element, len(edge.Input))...))
				}
				all[places[key]][1+i] = append(all[places[key]][1+i], pair[1][0])
			}
		}
	default:
		return fmt.Errorf("cannot run %v", edge.Op)
	}
	r.contents[edge.Output[0].To] = all
	return nil
}

func (r *runner) shuffled(node *graph.Node) []element {
	elements := slices.Clone(r.contents[node])
	r.rng.Shuffle(len(elements), func(i, j int) { elements[i], elements[j] = elements[j], elements[i] })
	return elements
}

func (r *runner) parDo(ctx context.Context, edge *graph.MultiEdge) error {
	encoded, err := graphx.EncodeMultiEdge(edge)
	if err != nil {
		return err
	}
	var b bundle
	if b.DoFn, err = proto.Marshal(encoded); err != nil {
		return err
	}
	var nodes []*graph.Node
	for _, in := range edge.Input {
		nodes, b.Inputs = append(nodes, in.From), append(b.Inputs, r.shuffled(in.From))
	}
	for _, out := range edge.Output {
		nodes = append(nodes, out.To)
	}
	for _, node := range nodes {
		var parts []*graphx.CoderRef
		for _, part := range partsOf(node.Coder) {
			ref, err := graphx.EncodeCoderRef(part)
			if parts = append(parts, ref); err != nil {
				return err
			}
		}
		b.Coders = append(b.Coders, parts)
	}
	b.Grouped = coder.IsCoGBK(nodes[0].Coder)

	var kept worker // as a runner keeps a DoFn whose bundle succeeded
	defer kept.stop(ctx)
	for rest := b.Inputs[0]; len(rest) > 0; {
		n := min(1+r.rng.IntN(len(rest)*3/2+1), len(rest))
		b.Inputs[0], rest, b.Seed = rest[:n], rest[n:], r.rng.Uint64()
		done, err := r.attempts(ctx, &kept, b)
		if err != nil {
			return err
		}
		r.Splits += done.Splits
		for i, out := range edge.Output {
			r.contents[out.To] = append(r.contents[out.To], done.Outputs[i]...)
			for _, e := range done.Outputs[i] {
				r.LargestElement = max(r.LargestElement, len(e[len(e)-1][0]))
			}
		}
	}
	return nil
}

func partsOf(c *coder.Coder) []*coder.Coder {
	if coder.IsKV(c) || coder.IsCoGBK(c) {
		return c.Components
	}
	return []*coder.Coder{c}
}

func (r *runner) attempts(ctx context.Context, kept *worker, b bundle) (outcome, error) {
	if r.Fresh {
		return inFreshProcess(ctx, b)
	}
	var doomed worker
	part := b
	part.Abandon, part.Inputs = true, slices.Clone(b.Inputs)
	part.Inputs[0] = part.Inputs[0][:1+r.rng.IntN(len(part.Inputs[0]))]
	_, err := doomed.process(ctx, part)
	if doomed.stop(ctx); err != nil {
		return outcome{}, err
	}
	r.Abandoned++
	if _, err := kept.process(ctx, b); err != nil {
		return outcome{}, err
	}
	if r.Replayed++; r.rng.IntN(2) == 0 {
		kept.stop(ctx)
	}
	b.Seed++
	return kept.process(ctx, b)
}
