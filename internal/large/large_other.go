//go:build !linux

package large

func advise(_, _ uintptr) {}
