package files

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/readahead"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/progress"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/text"
)

func compressionOf(magic []byte) string {
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(magic[1:], []byte("\x2a\x4d\x18")): // or a skippable frame
		return "zstd"
	case bytes.HasPrefix(magic, []byte("BZh")) && (magic[4] == '1' || magic[4] == 0x17):
		return "bzip2"
	}
	return ""
}

// CheckEncoding refuses a name that is no text encoding's.
func CheckEncoding(name string) error {
	if _, err := htmlindex.Get(name); err != nil && name != "" {
		return fmt.Errorf("unknown encoding %q: give --encoding a name such as windows-1252, big5, gbk, shift_jis or utf-16le", name)
	}
	return nil
}

// withText passes use the file's text in UTF-8.
func (f *File) withText(r io.Reader, buffer int, use func(io.Reader) error) (err error) {
	switch f.Compression {
	case "gzip":
		r, err = gzip.NewReader(bufio.NewReaderSize(r, buffer))
	case "zstd":
		decoder, _ := zstd.NewReader(bufio.NewReaderSize(r, buffer), zstd.WithDecoderConcurrency(1)) // fails only on a bad option
		defer decoder.Close()
		r = decoder
	case "bzip2":
		r = bzip2.NewReader(r)
	}
	if err != nil {
		return f.damaged(err)
	}
	if f.Compression != "" {
		r = explained{r, f}
	}
	if encoding, err := htmlindex.Get(f.Encoding); err == nil {
		r = transform.NewReader(r, encoding.NewDecoder())
	}
	return use(r)
}

func (f *File) damaged(err error) error {
	return fmt.Errorf("the %s stream is cut short or damaged: %w", f.Compression, err)
}

// explained names the errors of a decompressor.
type explained struct {
	io.Reader
	file *File
}

func (e explained) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = e.file.damaged(err)
	}
	return n, err
}

// head returns whole lines from the top of the text: enough for titles, a header and some rows.
func (f *File) head(in store.Reader, least int64) (head []byte, err error) {
	err = f.withText(io.NewSectionReader(in, 0, f.Size), 4096, func(r io.Reader) error {
		var buf bytes.Buffer
		for size := least; ; size = min(4*size, csvscan.MaxLine+1) {
			buf.Grow(int(size) - buf.Len() + bytes.MinRead)
			_, err := io.CopyN(&buf, r, size-int64(buf.Len()))
			if head = buf.Bytes(); err != nil {
				return unlessEOF(err)
			}
			lines := max(bytes.Count(head, []byte("\n")), bytes.Count(head, []byte("\r")))
			if lines > mostTitleLines+5 || size > csvscan.MaxLine || size >= csvscan.MaxMultiline && (lines > 1 || isXML(head)) {
				if end := bytes.LastIndexAny(head, "\r\n"); end >= 0 && !isXML(head) {
					head = head[:end+1]
				} else if !isXML(head) && bytes.IndexByte(head, 0) < 0 {
					return csvscan.ErrLongLine
				}
				return nil
			}
		}
	})
	return head, err
}

func unlessEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // one that a decompressor has wrapped is damage
		return nil
	}
	return err
}

const byteOrderMark = "\ufeff"

func firstBytes(head []byte) []byte { return bytes.TrimLeft(head, byteOrderMark+" \t\r\n") }

// startsJSON matches any comment lines, and then an object or a list of them.
var startsJSON = regexp.MustCompile(`^((?:\s*(?:#|//).*\n)*)\s*\[?\s*\{`)

func isXML(head []byte) bool {
	return bytes.HasPrefix(firstBytes(head), []byte("<?xml")) || bytes.HasPrefix(firstBytes(head), []byte("<gpx")) || bytes.HasPrefix(firstBytes(head), []byte("<!"))
}

func (f *File) inspectText(in store.Reader, o *Options) error {
	const usualHead = 8 << 10
	head, err := f.head(in, usualHead)
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		f.Encoding = "utf-16le"
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		f.Encoding = "utf-16be"
	case !bytes.HasPrefix(head, []byte(byteOrderMark)) && o.Encoding != "":
		encoding, _ := htmlindex.Get(o.Encoding)
		if name, _ := htmlindex.Name(encoding); name != "utf-8" {
			f.Encoding = name
		}
	}
	if f.Encoding != "" {
		head, err = f.head(in, usualHead)
	}
	first, at := firstBytes(head), len(head)-len(bytes.TrimLeft(head, byteOrderMark))
	line, _, _ := bytes.Cut(first, []byte("\n"))
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("is a zip archive or a workbook; unpack it, or save it as CSV")
	case err != nil:
		return err
	case len(line) > 3 && (line[0] == 0) != (line[1] == 0) && (line[0] == 0) == (line[2] == 0) && (line[1] == 0) == (line[3] == 0) && f.Encoding == "":
		return errors.New("looks like UTF-16 without a byte-order mark; give --encoding utf-16le or utf-16be")
	case bytes.IndexByte(line, 0) >= 0 || bytes.HasPrefix(head, []byte("PAR1")):
		return errors.New("is not Parquet, nor CSV, JSON Lines or GPX that is plain or in gzip, zstd or bzip2")
	case isXML(head):
		return f.inspectGPX(head)
	case startsJSON.Match(head[at:]):
		at += len(startsJSON.FindSubmatch(head[at:])[1])
		if head, err = f.head(in, csvscan.MaxMultiline); err != nil {
			return err
		}
		return cmp.Or(findHole(bytes.NewReader(head), 0), f.inspectJSON(head, at))
	}
	return f.inspectCSV(head, at, o)
}

// Records are a batch of rows of a text file, with the columns that were asked for. csvscan.Scanner says what each
// method gives.
type Records interface {
	Len() int
	Column(i int) text.Cells
	Unreadable() []int
	Suspect() []int
	Line(i int) ([]byte, int64)
}

// A Scanner is memory for Scan to reuse. The zero value is ready to use.
type Scanner struct {
	csv   csvscan.Scanner
	table table
}

// Scan calls do for each batch of the records of a span, of which it reads the columns at the given places.
// A span without Bytes is one of which only the top is wanted.
func (f *File) Scan(ctx context.Context, in store.Reader, sp Span, s *Scanner, places []int, do func(Records) error) error {
	s.table.reset(len(places), do)
	scan := func(r io.Reader, start, end int64) error {
		r = &holeFinder{Reader: r, offset: start}
		switch f.Format {
		case JSONL:
			return f.scanJSON(r, start, end, &s.table, places)
		case GPX:
			return f.scanGPX(r, &s.table, places)
		}
		for s.csv.Reset(r, f.Dialect, places, start, end); s.csv.Scan(); {
			if err := do(&s.csv); err != nil {
				return err
			}
		}
		return s.csv.Err()
	}
	if f.IsStream() {
		if sp.Bytes > 0 {
			in.Expect(store.Range{Hi: f.Size})
		}
		return f.withText(reporter{io.NewSectionReader(in, 0, f.Size), ctx}, 64<<10, func(r io.Reader) error {
			const buffers, bufferBytes = 8, 1 << 20
			if sp.Bytes > bufferBytes { // unpacking takes one core, and leaves the rows to another
				ahead, _ := readahead.NewReaderSize(r, buffers, bufferBytes) // fails only on bad sizes
				defer ahead.Close()
				r = ahead
			}
			if _, err := io.CopyN(io.Discard, r, f.FirstRecord); err != nil {
				return err
			}
			return scan(r, f.FirstRecord, math.MaxInt64)
		})
	}
	const overrun = 128 << 10
	if sp.Bytes > 0 {
		in.Expect(store.Range{Lo: sp.Lo - csvscan.MaxMultiline - 1, Hi: sp.Hi + overrun})
	}
	start, err := max(sp.Lo-1, f.FirstRecord), error(nil) // in JSON Lines, within the line before
	if f.Format == CSV {
		if start, err = s.csv.Sync(in, f.Dialect, f.FirstRecord, sp.Lo, f.Size); err != nil {
			around := max(sp.Lo-csvscan.MaxLine, 0) // A long hole looks like a long line.
			return cmp.Or(findHole(io.NewSectionReader(in, around, 2*csvscan.MaxLine), around), err)
		}
	}
	s.table.skipLine = sp.Lo > f.FirstRecord
	return scan(reporter{io.NewSectionReader(in, start, f.Size-start), ctx}, start, sp.Hi)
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
