// Package heap readies the command's heap for a short life. Import it for that effect.
//
// It imports next to nothing, and so is initialized before Beam and the cloud clients, whose start-up gains too.
package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"

	"github.com/trackbeam/trackbeam/internal/scratch"
)

const (
	// Go has no setting for huge pages. But memory that was once advised to be on them stays so when it is reused, and
	// takes no room until then.
	hugeBytes = 512 << 20
	// A run's heap is mostly rows without pointers, so a collection takes a few milliseconds whatever its size. Go's own
	// pace, at each doubling, is too quick for a small heap and too slow for a large one.
	headroom, leastPercent = 96 << 20, 25
)

func init() {
	if percent, _ := syscall.Getenv("GOGC"); percent != "" {
		return
	}
	debug.SetGCPercent(-1)
	if canReserve() {
		runtime.KeepAlive(scratch.Make[byte](hugeBytes))
		runtime.GC()
	}
	pace(struct{}{})
}

// pace sets how far the heap may grow before the next collection, and is called again after that.
func pace(struct{}) {
	const smallestHeap = 4 << 20 // to which Go applies the percentage
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live, withPointers := max(heap[0].Value.Uint64(), smallestHeap), heap[1].Value.Uint64()
	debug.SetGCPercent(int(max(100*max(headroom, withPointers)/live, leastPercent)))
	runtime.AddCleanup(new([64]byte), pace, struct{}{})
}
