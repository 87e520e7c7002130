//go:build !linux

package series

func makeLarge[T any](n int) []T { return make([]T, n) }
