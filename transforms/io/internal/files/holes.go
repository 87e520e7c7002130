package files

import (
	"errors"
	"fmt"
	"io"
	"regexp"
)

// A crash or an unfinished download leaves zeros where rows should be. They hold no line break, so any amount of them
// would pass for one bad row. Fewer than a disk's sector may be the padding of a cell.
const shortestHole = 512

// A holeFinder fails at a hole in the text that it reads.
type holeFinder struct {
	io.Reader
	offset int64
	zeros  int // at the end of what has been read
}

func (h *holeFinder) Read(p []byte) (int, error) {
	n, err := h.Reader.Read(p)
	h.offset += int64(n)
	if n == 0 {
		return n, err
	}
	suspect := p[n-1] == 0
	for i := 0; i < n; i += shortestHole {
		suspect = suspect || p[i] == 0
	}
	if !suspect {
		h.zeros = 0
		return n, err
	}
	for i, b := range p[:n] {
		h.zeros++
		if b != 0 {
			h.zeros = 0
		} else if h.zeros == shortestHole {
			return 0, holeError(h.offset - int64(n-i) - shortestHole + 1)
		}
	}
	return n, err
}

// findHole reads all of some text, which starts at the given offset of its file.
func findHole(r io.Reader, offset int64) error {
	_, err := io.Copy(io.Discard, &holeFinder{Reader: r, offset: offset})
	return err
}

func holeError(offset int64) error {
	return fmt.Errorf("is damaged: it has zero bytes in place of text at byte %d, as a crash or an unfinished download leaves; get it again", offset)
}

// neverEmpty matches the names of formats in which even a table without rows takes some bytes.
var neverEmpty = regexp.MustCompile(`(?i)\.(parquet|parq|pq|gz|gzip|zst|zstd|bz2|gpx)$`)

var errNoBytes = errors.New("is damaged: it has no bytes, as a crash or an unfinished download leaves; get it again, or remove it")
