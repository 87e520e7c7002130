package files

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/store"
)

func compressionOf(magic []byte) string {
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		return "zstd"
	case bytes.HasPrefix(magic, []byte("BZh")) && (magic[4] == '1' || magic[4] == 0x17):
		return "bzip2"
	}
	return ""
}

func decompress(r io.Reader, compression string, buffer int) (io.ReadCloser, error) {
	switch compression {
	case "gzip":
		return gzip.NewReader(bufio.NewReaderSize(r, buffer))
	case "zstd":
		decoder, err := zstd.NewReader(bufio.NewReaderSize(r, buffer), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case "bzip2":
		return io.NopCloser(bzip2.NewReader(r)), nil
	}
	return io.NopCloser(r), nil
}

// damaged explains an error that came while decompressing.
func (f *File) damaged(err error) error {
	if err == nil || f.Compression == "" || errors.Is(err, csvscan.ErrLongLine) {
		return WithoutPath(err)
	}
	return fmt.Errorf("the %s stream is cut short or damaged: %w", f.Compression, WithoutPath(err))
}

// headerLine returns the first line that is not empty, with its line end, and its offset.
func headerLine(r *bufio.Reader) (line []byte, offset int64, err error) {
	if mark, _ := r.Peek(3); string(mark) == "\ufeff" {
		_, _ = r.Discard(3) // Peek has them
		offset = 3
	}
	for quoted := false; len(line) <= csvscan.MaxLine; {
		b, err := r.ReadByte()
		if errors.Is(err, io.EOF) {
			return line, offset, nil
		} else if err != nil {
			return nil, 0, err
		}
		if quoted = quoted != (b == '"'); b != '\n' && b != '\r' || quoted && len(line) < csvscan.MaxMultiline {
			line = append(line, b)
		} else if len(bytes.Trim(line, " \t")) == 0 {
			offset, line = offset+int64(len(line))+1, line[:0]
		} else if next, _ := r.Peek(2); b == '\r' && bytes.HasPrefix(bytes.TrimPrefix(next, []byte("\r")), []byte("\n")) {
			line = append(line, b)
		} else {
			return append(line, b), offset, nil
		}
	}
	return nil, 0, csvscan.ErrLongLine
}

func (f *File) inspectText(in io.Reader) error {
	plain, err := decompress(in, f.Compression, 4096)
	if err != nil {
		return f.damaged(err)
	}
	defer plain.Close()
	line, offset, err := headerLine(bufio.NewReader(plain))
	switch {
	case err != nil:
		return f.damaged(err)
	case len(bytes.TrimSpace(line)) == 0 && !bytes.ContainsAny(line, "\r\n"):
		f.Format = Empty
		return nil
	case bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")):
		return errors.New("is UTF-16; save it as UTF-8")
	case bytes.HasPrefix(line, []byte("PK\x03\x04")):
		return errors.New("is a zip archive or a workbook; unpack it, or save it as CSV")
	case bytes.IndexByte(line, 0) >= 0 || bytes.HasPrefix(line, []byte("PAR1")) || bytes.ContainsAny(line[:1], "{<"):
		return errors.New("is neither Parquet nor CSV, plain or in gzip, zstd or bzip2")
	}
	l := &f.Dialect
	if f.Format, l.Newline = CSV, line[len(line)-1]; l.Newline != '\r' {
		l.Newline = '\n'
	}
	for _, delimiter := range []byte(",;\t|") {
		cells, length := csvscan.Dialect{Delimiter: delimiter, Newline: l.Newline}.First(append(line, l.Newline))
		if len(cells) > len(f.header) {
			f.header, l.Delimiter, l.Columns, f.FirstRecord = cells, delimiter, len(cells), offset+int64(min(length, len(line)))
		}
	}
	if f.header == nil {
		return errors.New("the quotes in its header do not pair up")
	}
	return nil
}

// Scan calls do for each batch of the records of a span, of which it reads the columns at the given places.
// A span without Bytes is one of which only the top is wanted.
func (f *File) Scan(ctx context.Context, in store.Reader, sp Span, s *csvscan.Scanner, places []int, do func() error) error {
	if f.Compression == "" {
		const overrun = 128 << 10
		if sp.Bytes > 0 {
			in.Expect(store.Range{Lo: sp.Lo - csvscan.MaxMultiline - 1, Hi: sp.Hi + overrun})
		}
		start, err := s.Sync(in, f.Dialect, f.FirstRecord, sp.Lo, f.Size)
		if err != nil {
			return WithoutPath(err)
		}
		s.Reset(reporter{io.NewSectionReader(in, start, f.Size-start), ctx}, f.Dialect, places, start, sp.Hi)
	} else {
		if sp.Bytes > 0 {
			in.Expect(store.Range{Hi: f.Size})
		}
		plain, err := decompress(reporter{io.NewSectionReader(in, 0, f.Size), ctx}, f.Compression, 64<<10)
		if err != nil {
			return f.damaged(err)
		}
		defer plain.Close()
		if _, err = io.CopyN(io.Discard, plain, f.FirstRecord); err != nil {
			return f.damaged(err)
		}
		s.Reset(plain, f.Dialect, places, f.FirstRecord, math.MaxInt64)
	}
	for s.Scan() {
		if err := do(); err != nil {
			return err
		}
	}
	return f.damaged(s.Err())
}

// A reporter reports progress through a file.
type reporter struct {
	io.Reader
	ctx context.Context //nolint:containedctx // io.Reader has no parameter for it
}

func (r reporter) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	progress.Report(r.ctx, progress.BytesRead, int64(n))
	return n, err
}
