// Package fakemodel is a model server on loopback that speaks the Open Inference Protocol, for tests and benchmarks.
//
// Its model takes one string of bytes as "image", and gives its length as the INT64 "size" and its first four bytes as
// "label". It fails a batch in which a string starts with "corrupt", and hangs on one in which a string starts with "hang".
package fakemodel

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/trackbeam/trackbeam/internal/oip"
)

// A Server works on one call at a time. Set its exported fields before Start.
type Server struct {
	Cost      time.Duration // of each call
	Plaintext bool
	Before    func(ctx context.Context, call int64) error // is asked about each call, from 1

	Address, RootCAs string // set by Start

	calls       atomic.Int64
	mu          sync.Mutex
	busy        time.Duration
	first, last time.Time
	server      atomic.Pointer[grpc.Server]
}

// Start serves until Stop or the end of the test. After Stop it serves at the same address again.
func (s *Server) Start(t testing.TB) *Server {
	var options []grpc.ServerOption
	if !s.Plaintext {
		donor := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
		donor.Close()
		options = append(options, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: donor.TLS.Certificates, MinVersion: tls.VersionTLS12})))
		if s.RootCAs == "" {
			s.RootCAs = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
		}
	}
	listener, err := net.Listen("tcp", cmp.Or(s.Address, "127.0.0.1:0"))
	if err != nil {
		t.Error(err)
		return s
	}
	if s.Address == "" {
		s.Address = listener.Addr().String()
	}
	server := grpc.NewServer(options...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: oip.Service, Methods: []grpc.MethodDesc{
		method(oip.Ready, func(_ context.Context, r *oip.ReadyRequest) (any, error) {
			return &oip.ReadyResponse{Ready: r.GetModel() == "images"}, nil
		}),
		method(oip.Infer, s.infer),
	}}, nil)
	s.server.Store(server)
	go func() { _ = server.Serve(listener) }() // until it is stopped
	t.Cleanup(server.Stop)
	return s
}

// Stop cuts all connections.
func (s *Server) Stop() { s.server.Load().Stop() }

// Calls returns how many inferences have been asked for.
func (s *Server) Calls() int64 { return s.calls.Load() }

// Busy returns the share of the time from its first call to its last that the server has worked.
func (s *Server) Busy() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy.Seconds() / s.last.Sub(s.first).Seconds()
}

func method[Request any](name string, serve func(context.Context, *Request) (any, error)) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		return serve(ctx, request)
	}}
}

func (s *Server) infer(ctx context.Context, r *oip.InferRequest) (any, error) {
	if call := s.calls.Add(1); s.Before != nil {
		if err := s.Before(ctx, call); err != nil {
			return nil, err
		}
	}
	if len(r.GetInputs()) != 1 || r.GetInputs()[0].GetName() != "image" {
		return nil, status.Error(codes.InvalidArgument, `the model takes "image"`)
	}
	values := new(oip.Values)
	for rest := r.GetRaw()[0]; len(rest) > 0; {
		image := rest[4:][:binary.LittleEndian.Uint32(rest)]
		if rest = rest[4+len(image):]; bytes.HasPrefix(image, []byte("corrupt")) {
			return nil, status.Error(codes.InvalidArgument, "cannot decode an image")
		} else if bytes.HasPrefix(image, []byte("hang")) {
			<-ctx.Done()
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		values.Int64S, values.Strings = append(values.Int64S, int64(len(image))), append(values.Strings, image[:min(len(image), 4)])
	}
	s.work()
	shape := r.GetInputs()[0].GetShape()
	response := &oip.InferResponse{Outputs: []*oip.Tensor{
		{Name: "size", Type: "INT64", Shape: shape, Values: &oip.Values{Int64S: values.GetInt64S()}},
		{Name: "label", Type: "BYTES", Shape: shape, Values: &oip.Values{Strings: values.GetStrings()}},
	}}
	if shape[0]%2 == 0 { // servers answer in either form
		sizes, _ := binary.Append(nil, binary.LittleEndian, values.GetInt64S())
		var labels []byte
		for _, label := range values.GetStrings() {
			labels = append(binary.LittleEndian.AppendUint32(labels, uint32(len(label))), label...)
		}
		response.Raw, response.Outputs[0].Values, response.Outputs[1].Values = [][]byte{sizes, labels}, nil, nil
	}
	return response, nil
}

func (s *Server) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	time.Sleep(s.Cost)
	s.first, s.last = cmp.Or(s.first, began), time.Now()
	s.busy += s.last.Sub(began)
}
