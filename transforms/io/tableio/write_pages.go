package tableio

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/klauspost/compress/s2"

	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// pageRows keeps a page in a core's own cache.
const pageRows = 16 << 10

// A page is the makings of a Parquet data page, in memory that is reused.
type page struct {
	rows    int
	levels  []uint32 // 1 for a value and 0 for a null; may stop after the last null
	values  []byte   // in the plain encoding
	indices []uint32 // into the dictionary, or booleans

	body, compressed []byte
}

var pages = sync.Pool{New: func() any { return new(page) }}

// writeChunk writes one column of some batches.
func writeChunk(out *sink, meta *metadata.ColumnChunkMetaDataBuilder, columns []*columnar.Column, rows int) error {
	pager, err := file.NewPageWriter(out, compress.Codecs.Snappy, 0, meta, 0, 0, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return err
	}
	p, e := pages.Get().(*page), encoderFor(columns, rows)
	if e.entries > 0 {
		_, err = pager.WriteDictionaryPage(file.NewDictionaryPage(memory.NewBufferBytes(e.dictionary), int32(e.entries), parquet.Encodings.Plain))
	}
	var nulls int64
	for i, c := range columns {
		for lo := 0; lo < c.Len() && err == nil; {
			hi := min(c.Len(), lo+pageRows-p.rows)
			eachRun(c, lo, hi, func(from, to int) { e.add(p, i, from, to) })
			for row := lo; row < min(hi, len(c.Nulls)); row++ {
				if c.Nulls[row] {
					for nulls++; len(p.levels) < p.rows+row-lo; {
						p.levels = append(p.levels, 1)
					}
					p.levels = append(p.levels, 0)
				}
			}
			p.rows, lo = p.rows+hi-lo, hi
			if p.rows == pageRows || len(p.values) >= 8*pageRows || lo == c.Len() && (i == len(columns)-1 || e.pagePerBatch) {
				err = p.flush(pager, e, c.Nullable)
			}
		}
	}
	if err != nil {
		return err
	}
	pages.Put(p)
	stats := metadata.EncodedStatistics{Signed: columns[0].Kind != columnar.String && columns[0].Kind != columnar.Bool}
	if stats.SetNullCount(nulls); e.least != nil {
		stats.SetMin(e.least).SetMax(e.most).ApplyStatSizeLimits(4096)
	}
	meta.SetStats(stats)
	return pager.Close(e.entries > 0, false)
}

// eachRun calls do for the ranges of rows, from lo up to hi, that are not null.
func eachRun(c *columnar.Column, lo, hi int, do func(lo, hi int)) {
	for lo < hi {
		end := hi
		if null := slices.Index(c.Nulls[min(lo, len(c.Nulls)):min(hi, len(c.Nulls))], true); null >= 0 {
			end = lo + null
		}
		if end > lo {
			do(lo, end)
		}
		lo = end + 1
	}
}

func (p *page) flush(pager file.PageWriter, e *encoder, nullable bool) error {
	p.body = p.body[:0]
	if nullable {
		if p.body = append(p.body, 0, 0, 0, 0); len(p.levels) == 0 {
			p.body = appendRun(p.body, 1, p.rows, 1)
		} else {
			for len(p.levels) < p.rows {
				p.levels = append(p.levels, 1)
			}
			p.body = appendHybrid(p.body, p.levels, 1)
		}
		binary.LittleEndian.PutUint32(p.body, uint32(len(p.body)-4))
	}
	p.body = e.finish(p.body, p)
	p.compressed = s2.EncodeSnappy(p.compressed[:cap(p.compressed)], p.body)
	_, err := pager.WriteDataPage(file.NewDataPageV1(memory.NewBufferBytes(p.compressed), int32(p.rows), e.encoding, parquet.Encodings.RLE, parquet.Encodings.RLE, int32(len(p.body))))
	p.rows, p.levels, p.values, p.indices = 0, p.levels[:0], p.values[:0], p.indices[:0]
	return err
}

// appendHybrid appends values of the given width in bits, as one run of Parquet's RLE encoding: repeated or packed.
func appendHybrid(dst []byte, values []uint32, width int) []byte {
	if len(values) == 0 {
		return dst
	}
	if !slices.ContainsFunc(values, func(v uint32) bool { return v != values[0] }) {
		return appendRun(dst, values[0], len(values), width)
	}
	groups := (len(values) + 7) / 8
	dst = binary.AppendUvarint(dst, uint64(groups<<1|1))
	end := len(dst) + groups*width
	return append(appendPacked(dst, values, width), make([]byte, 32)...)[:end]
}

func appendRun(dst []byte, value uint32, count, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count<<1))
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

// appendPacked packs values from the lowest bit up.
func appendPacked(dst []byte, values []uint32, width int) []byte {
	var word uint64
	used := 0
	for _, v := range values {
		word |= uint64(v) << (used & 63)
		if used += width; used >= 32 {
			dst, word, used = binary.LittleEndian.AppendUint32(dst, uint32(word)), word>>32, used-32
		}
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(word))[:len(dst)+(used+7)/8]
}
