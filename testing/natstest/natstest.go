// Package natstest runs a NATS server on loopback for a test.
package natstest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Serve starts a server with one JetStream stream, whose subject has the same name, until the test ends.
func Serve(t testing.TB, stream string) (url string, publish func(messages ...[]byte)) {
	t.Helper()
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	s.ReadyForConnections(time.Minute)
	conn, err := nats.Connect(s.ClientURL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, _ := jetstream.New(conn)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: stream, Storage: jetstream.MemoryStorage}); err != nil {
		t.Fatal(err)
	}
	return s.ClientURL(), func(messages ...[]byte) {
		for _, m := range messages {
			if _, err := js.PublishAsync(stream, m, jetstream.WithStallWait(time.Minute)); err != nil {
				t.Fatal(err)
			}
		}
		<-js.PublishAsyncComplete()
	}
}
