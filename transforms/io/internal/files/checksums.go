package files

import (
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/trackbeam/trackbeam/internal/store"
)

// verifyPages checks the checksums of a column chunk's pages, which arrow-go does not. A writer gives them to all pages or
// to none.
func verifyPages(ctx context.Context, in io.ReaderAt, chunk store.Range) error {
	pages := thrift.NewStreamTransportR(io.NewSectionReader(in, chunk.Lo, chunk.Hi-chunk.Lo))
	headers := thrift.NewTCompactProtocolConf(pages, &thrift.TConfiguration{MaxMessageSize: 16 << 20})
	var buf []byte
	for {
		size, want, has, err := readPageHeader(ctx, headers)
		if err != nil || !has {
			return nil //nolint:nilerr // the end, or a damaged header, which the decoder reports
		}
		if buf == nil {
			buf = make([]byte, min(chunk.Hi-chunk.Lo, 256<<10))
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.LimitReader(pages, size), buf); err != nil {
			return err
		}
		if sum.Sum32() != want {
			return errors.New("a page does not match its checksum")
		}
	}
}

func readPageHeader(ctx context.Context, in *thrift.TCompactProtocol) (size int64, checksum uint32, hasChecksum bool, err error) {
	const sizeField, checksumField = 3, 4
	_, err = in.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var field int16
		var value int32
		switch _, kind, field, err = in.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return size, checksum, hasChecksum, in.ReadStructEnd(ctx)
		case kind == thrift.I32 && field == sizeField:
			value, err = in.ReadI32(ctx)
			size = int64(value)
		case kind == thrift.I32 && field == checksumField:
			value, err = in.ReadI32(ctx)
			checksum, hasChecksum = uint32(value), true
		default:
			err = in.Skip(ctx, kind)
		}
	}
	return 0, 0, false, err
}
