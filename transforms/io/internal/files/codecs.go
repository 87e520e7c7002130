package files

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// These fill two gaps in arrow-go's codecs.
func init() {
	if snappy, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, lenientSnappy{snappy})
	}
	raw, _ := compress.GetCodec(compress.Codecs.Lz4Raw) // which it has
	if _, err := compress.GetCodec(compress.Codecs.Lz4); err != nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
}

// lenientSnappy takes no bytes for no values, as Spark writes a page of nulls.
type lenientSnappy struct{ compress.Codec }

func (c lenientSnappy) Decode(dst, src []byte) []byte {
	if len(src) == 0 {
		return dst[:0]
	}
	return c.Codec.Decode(dst, src)
}

// hadoopLZ4 reads the codec LZ4, which is blocks with their two sizes before each, or from some writers one bare block.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) Decode(dst, src []byte) []byte {
	filled, rest := 0, src
	for len(rest) >= 8 {
		plain, packed := int(binary.BigEndian.Uint32(rest)), int(binary.BigEndian.Uint32(rest[4:]))
		if packed > len(rest)-8 {
			break
		}
		if n, err := lz4.UncompressBlock(rest[8:8+packed], dst[filled:]); err != nil || n != plain {
			break
		}
		filled, rest = filled+plain, rest[8+packed:]
	}
	if len(rest) > 0 {
		return c.Codec.Decode(dst, src)
	}
	return dst[:filled]
}
