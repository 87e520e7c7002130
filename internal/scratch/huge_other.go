//go:build !linux

package scratch

func advise(_, _ uintptr) {}
