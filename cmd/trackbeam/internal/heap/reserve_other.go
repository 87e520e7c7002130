//go:build !linux

package heap

func canReserve() bool { return false }
