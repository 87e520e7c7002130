package gpu

import (
	"testing"
	"time"
)

// StageAtMost shrinks the pinned memory of the lanes that a test opens.
func StageAtMost(t *testing.T, bytes int) {
	old := stagingBytes
	t.Cleanup(func() { stagingBytes = old })
	stagingBytes = bytes
}

// AsIfNew makes Auto forget that the process has started a GPU, and returns what it takes that to cost.
func AsIfNew() time.Duration {
	started.Store(false)
	forgone.Store(0)
	return timeToStart
}
