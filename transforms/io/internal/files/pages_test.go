package files

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

type buffer struct{ bytes.Buffer }

func (b *buffer) Tell() int64 { return int64(b.Len()) }

type rawPage struct {
	encoding parquet.Encoding
	data     string // of two rows
}

// readPages reads a column of int32 with the dictionary 7, 8, 9. As from older writers, its footer does not mention that.
func readPages(t *testing.T, pages ...rawPage) (string, error) {
	root, _ := schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{schema.NewInt32Node("x", parquet.Repetitions.Optional, -1)}, -1)
	footer, out := metadata.NewFileMetadataBuilder(schema.NewSchema(root), parquet.NewWriterProperties(), nil), new(buffer)
	out.WriteString("PAR1")
	group := footer.AppendRowGroup()
	group.SetNumRows(2 * len(pages))
	pager, _ := file.NewPageWriter(out, compress.Codecs.Uncompressed, 0, group.NextColumnChunk(), 0, 0, memory.DefaultAllocator, false, nil, nil)
	_, err := pager.WriteDictionaryPage(file.NewDictionaryPage(memory.NewBufferBytes([]byte{7, 0, 0, 0, 8, 0, 0, 0, 9, 0, 0, 0}), 3, parquet.Encodings.Plain))
	for _, p := range pages {
		_, failure := pager.WriteDataPage(file.NewDataPageV1(memory.NewBufferBytes([]byte(p.data)), 2, p.encoding, parquet.Encodings.RLE, parquet.Encodings.RLE, int32(len(p.data))))
		err = cmp.Or(err, failure)
	}
	err = cmp.Or(err, pager.Close(true, false), group.Finish(0, 0))
	finished, _ := footer.Finish()
	chunk := finished.RowGroups[0].Columns[0].MetaData
	chunk.DataPageOffset, chunk.DictionaryPageOffset = *chunk.DictionaryPageOffset, nil
	size, _ := finished.WriteTo(out, nil)
	out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), "PAR1"...))
	in, opening := file.NewParquetReader(bytes.NewReader(out.Bytes()))
	if err = cmp.Or(err, opening); err != nil {
		t.Fatal(err)
	}
	var v Values[int32]
	defer v.Close()
	err = cmp.Or(v.Open(in.RowGroup(0), 0), v.Read(2*len(pages)))
	return fmt.Sprint(v.Batch, v.Nulls), err
}

const bothPresent, secondPresent = "\x02\x00\x00\x00\x04\x01", "\x02\x00\x00\x00\x03\x02"

func TestEncodingChangesWithinAColumn(t *testing.T) {
	got, err := readPages(t, rawPage{parquet.Encodings.RLEDict, secondPresent + "\x02\x02\x02"}, rawPage{parquet.Encodings.Plain, secondPresent + "\x05\x00\x00\x00"},
		rawPage{parquet.Encodings.ByteStreamSplit, bothPresent + "\x01\x02\x00\x00\x00\x00\x00\x00"})
	if want := "[0 9 0 5 1 2] [0 2]"; got != want || err != nil {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestDamagedPages(t *testing.T) {
	for data, want := range map[string]string{
		bothPresent + "\x02\x04\x03":           "dictionary lacks",
		bothPresent + "\x02\x04\x04":           "out of range",
		bothPresent + "\x02\x02\x01":           "fewer values",
		"\x02\x00\x00\x00\x04\x03\x02\x04\x01": "out of range",
		"\x09\x00\x00\x00\x04\x01":             "fewer values",
	} {
		if got, err := readPages(t, rawPage{parquet.Encodings.RLEDict, data}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %s (%v), want %q", data, got, err, want)
		}
	}
}
