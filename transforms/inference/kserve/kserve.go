// Package kserve is a handler for package inference that calls a model server, such as KServe or Triton, by the Open
// Inference Protocol over gRPC.
package kserve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/trackbeam/trackbeam/internal/oip"
	"github.com/trackbeam/trackbeam/transforms/inference"
)

func init() { inference.Register(&Handler{}) }

// An Example is the tensors of one input or output, without the dimension of the batch.
type Example struct {
	ID      string // not sent; an output has its input's
	Tensors []Tensor
}

// A Handler stacks examples along a new first dimension, and cuts the server's outputs along theirs.
type Handler struct {
	Address        string // host:port
	Model, Version string // the server chooses the version if it is empty

	Plaintext bool   // do without TLS
	RootCAs   string // certificates in PEM, to trust in place of the system's
	// TokenVariable names a variable of the workers' environment that holds a bearer token, which thus stays out of the graph.
	TokenVariable string

	conn *grpc.ClientConn
}

// Load prepares the connection.
func (h *Handler) Load(context.Context) (err error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if h.RootCAs != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(h.RootCAs)) {
			return errors.New("RootCAs holds no certificate in PEM")
		}
	}
	transport := credentials.NewTLS(config)
	switch {
	case h.Address == "" || h.Model == "":
		return errors.New("set both Address and Model")
	case h.TokenVariable != "" && (h.Plaintext || os.Getenv(h.TokenVariable) == ""):
		return fmt.Errorf("a token needs TLS, and a value in $%s on each worker", h.TokenVariable)
	case h.Plaintext:
		transport = insecure.NewCredentials()
	}
	reconnect := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 5 * time.Second}, MinConnectTimeout: 20 * time.Second}
	h.conn, err = grpc.NewClient(h.Address, grpc.WithTransportCredentials(transport), grpc.WithConnectParams(reconnect),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	return err
}

// Close closes the connection.
func (h *Handler) Close() error { return h.conn.Close() }

func (h *Handler) call(ctx context.Context, method string, request, response any) error {
	if h.TokenVariable != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv(h.TokenVariable))
	}
	err := h.conn.Invoke(ctx, "/"+oip.Service+"/"+method, request, response)
	if slices.Contains([]codes.Code{codes.NotFound, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented}, status.Code(err)) {
		return inference.Unavailable(err)
	}
	return err
}

// Ready asks whether the model is.
func (h *Handler) Ready(ctx context.Context) error {
	var response oip.ReadyResponse
	if err := h.call(ctx, oip.Ready, &oip.ReadyRequest{Model: h.Model, Version: h.Version}, &response); err != nil || response.GetReady() {
		return err
	}
	return fmt.Errorf("%s says that %q is not ready", h.Address, h.Model)
}

var requests = sync.Pool{New: func() any { return new(oip.InferRequest) }}

// Predict makes one call.
func (h *Handler) Predict(ctx context.Context, inputs, outputs []Example) error {
	request, first := requests.Get().(*oip.InferRequest), inputs[0].Tensors
	defer requests.Put(request)
	request.Model, request.Version, request.Inputs, request.Raw = h.Model, h.Version, request.Inputs[:0], slices.Grow(request.Raw[:0], len(first))[:len(first)]
	for i, t := range first {
		request.Inputs, request.Raw[i] = append(request.Inputs, &oip.Tensor{Name: t.Name, Type: t.Type, Shape: append([]int64{int64(len(inputs))}, t.Shape...)}), request.Raw[i][:0]
	}
	for _, in := range inputs {
		if !slices.EqualFunc(in.Tensors, first, func(a, b Tensor) bool { return a.Name == b.Name && a.Type == b.Type && slices.Equal(a.Shape, b.Shape) }) {
			return inference.BadInput(errors.New("the examples of a batch differ in shape")) // so that each half goes by itself
		}
		for i, t := range in.Tensors {
			if _, rest, err := t.cut(t.Data); err != nil || len(rest) > 0 {
				return inference.BadInput(fmt.Errorf("tensor %q has %d bytes, which are not %s of shape %v", t.Name, len(t.Data), t.Type, t.Shape))
			}
			request.Raw[i] = append(request.Raw[i], t.Data...)
		}
	}
	var response oip.InferResponse
	if err := h.call(ctx, oip.Infer, request, &response); err != nil {
		return err
	}
	for i := range outputs {
		outputs[i].ID = inputs[i].ID
	}
	if err := split(&response, outputs); err != nil {
		return inference.Unavailable(err)
	}
	return nil
}

func split(response *oip.InferResponse, outputs []Example) error {
	for i, stacked := range response.GetOutputs() {
		shape := stacked.GetShape()
		if len(shape) == 0 || shape[0] != int64(len(outputs)) {
			return fmt.Errorf("output %q has shape %v for a batch of %d; the model must take batches", stacked.GetName(), shape, len(outputs))
		}
		data := rawOf(stacked)
		if i < len(response.GetRaw()) {
			data = response.GetRaw()[i]
		}
		for j := range outputs {
			t := Tensor{Name: stacked.GetName(), Type: stacked.GetType(), Shape: shape[1:]}
			var err error
			if t.Data, data, err = t.cut(data); err != nil {
				return fmt.Errorf("output %q: %w", t.Name, err)
			}
			outputs[j].Tensors = append(outputs[j].Tensors, t)
		}
	}
	return nil
}
