// Package oip is the wire format of the Open Inference Protocol.
package oip

//go:generate ./generate

// The service and its methods.
const (
	Service = "inference.GRPCInferenceService"
	Ready   = "ModelReady"
	Infer   = "ModelInfer"
)
