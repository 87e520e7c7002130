package files

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

func TestCodecs(t *testing.T) {
	lz4, _ := compress.GetCodec(compress.Codecs.Lz4)
	plain := bytes.Repeat([]byte("fix "), 100)
	bare := lz4.Encode(make([]byte, 1000), plain)
	framed := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(plain))), uint32(len(bare))), bare...)
	for copies, page := range [][]byte{1: bare, 2: bytes.Repeat(framed, 2)} {
		if got, err := compress.Decode(lz4, make([]byte, copies*len(plain)), page); err != nil || !bytes.Equal(got, bytes.Repeat(plain, copies)) {
			t.Errorf("%d blocks give %q, %v", copies, got, err)
		}
	}
	snappy, _ := compress.GetCodec(compress.Codecs.Snappy)
	if got, err := compress.Decode(snappy, nil, nil); len(got) > 0 || err != nil {
		t.Errorf("an empty page gives %q, %v", got, err)
	}
}
