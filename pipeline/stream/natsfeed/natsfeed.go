// Package natsfeed reads fixes from NATS JetStream, with a watermark that follows their own times.
//
// Beam's natsio goes by publishing time and the wall clock, by which all of a replay is late.
package natsfeed

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/trackbeam/trackbeam/internal/wire"
)

// Params say what to read.
type Params struct {
	URL         string // such as nats://localhost:4222; it becomes part of the job's graph
	Credentials string // a .creds file on the workers, if the server wants one
	Stream      string
	Subject     string // a filter; if empty, all of the stream
	From        int64  // the first sequence number to read; if 0, the oldest
	StopAtEnd   bool   // end the pipeline once every message is read, as for a replay
}

// Read returns the messages as a PCollection<[]byte>, for stream.Expand. One worker reads them, in order.
func Read(s beam.Scope, p Params) beam.PCollection {
	if p.URL == "" || p.Stream == "" {
		panic("natsfeed.Read: set both URL and Stream")
	}
	s = s.Scope("natsfeed.Read")
	return beam.ParDo(s, &readFn{Params: p}, beam.Impulse(s))
}

func init() {
	wire.Register[fleetClock]()
	beam.RegisterDoFn(&readFn{})
}

type readFn struct {
	Params Params
	conn   *nats.Conn
}

func (fn *readFn) Teardown() { fn.conn.Close() }

func (fn *readFn) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{Start: max(fn.Params.From, 1), End: math.MaxInt64}
}

func (*readFn) SplitRestriction(_ []byte, r offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{r}
}

func (*readFn) RestrictionSize([]byte, offsetrange.Restriction) float64 { return 1 }

func (*readFn) CreateTracker(r offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(inOrder{offsetrange.NewTracker(r)})
}

// inOrder allows checkpoints, and no other split.
type inOrder struct{ *offsetrange.Tracker }

func (t inOrder) TrySplit(fraction float64) (primary, residual any, err error) {
	if fraction > 0 {
		return t.GetRestriction(), nil, nil
	}
	return t.Tracker.TrySplit(0)
}

func (inOrder) IsBounded() bool { return false }

func (*readFn) InitialWatermarkEstimatorState(beam.EventTime, offsetrange.Restriction, []byte) fleetClock {
	return fleetClock{Watermark: int64(mtime.MinTimestamp)}
}

func (*readFn) CreateWatermarkEstimator(c fleetClock) *fleetClock { return &c }

func (*readFn) WatermarkEstimatorState(c *fleetClock) fleetClock { return *c }

func (fn *readFn) ProcessElement(ctx context.Context, clock *fleetClock, tracker *sdf.LockRTracker, _ []byte, emit func(beam.EventTime, []byte)) (sdf.ProcessContinuation, error) {
	messages, err := fn.fetch(ctx, tracker.GetRestriction().(offsetrange.Restriction).Start)
	if err != nil {
		return sdf.StopProcessing(), fmt.Errorf("reading the NATS stream %q: %w", fn.Params.Stream, err)
	}
	for _, m := range messages {
		about, err := m.Metadata()
		if err != nil || !tracker.TryClaim(int64(about.Sequence.Stream)) {
			return sdf.StopProcessing(), err
		}
		clock.hear(m.Data(), about.Timestamp)
		emit(beam.EventTime(clock.Watermark), m.Data()) // never behind it; the job goes by the time within
	}
	switch clock.advance(); {
	case len(messages) == 0 && fn.Params.StopAtEnd:
		tracker.TryClaim(int64(math.MaxInt64))
		return sdf.StopProcessing(), nil
	case len(messages) == 0:
		return sdf.ResumeProcessingIn(time.Second), nil
	}
	return sdf.ResumeProcessingIn(0), nil
}

// fetch returns the next messages that the server has. The place in the stream is Beam's to keep, so the consumer is brief.
func (fn *readFn) fetch(ctx context.Context, from int64) (messages []jetstream.Msg, err error) {
	p := fn.Params
	if fn.conn == nil {
		options := []nats.Option{nats.MaxReconnects(-1)}
		if p.Credentials != "" {
			options = append(options, nats.UserCredentials(p.Credentials))
		}
		if fn.conn, err = nats.Connect(p.URL, options...); err != nil {
			return nil, err
		}
	}
	server, err := jetstream.New(fn.conn)
	if err != nil {
		return nil, err
	}
	consumer, err := server.CreateConsumer(ctx, p.Stream, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(from), FilterSubject: p.Subject,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = server.DeleteConsumer(ctx, p.Stream, consumer.CachedInfo().Name) }() // or else it expires
	const mostMessages = 16384
	pending := min(consumer.CachedInfo().NumPending, mostMessages)
	if pending == 0 {
		return nil, nil
	}
	batch, err := consumer.Fetch(int(pending), jetstream.FetchMaxWait(10*time.Second))
	if err != nil {
		return nil, err
	}
	for m := range batch.Messages() {
		// After a delivery that was lost on the way, the next fetch takes over.
		if about, err := m.Metadata(); err == nil && about.Sequence.Consumer == uint64(len(messages)+1) {
			messages = append(messages, m)
		}
	}
	if len(messages) == 0 {
		return nil, cmp.Or(batch.Error(), nats.ErrTimeout)
	}
	return messages, nil
}
