package fixio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A nameDecoder reads ids or cities, and looks up each entry of the file's dictionary once and not once a row.
//
// arrow-go's readers expand dictionaries. So the pages go to its Int32 reader with the dictionary swapped for the
// numbers 1, 2, 3 and so on. Where a writer gave up on the dictionary, the byte array reader takes over.
type nameDecoder struct {
	role    role
	column  *schema.Column
	pages   numberedPages
	numbers file.RecordReader
	read    int64 // rows that came by number, or -1 once the byte array reader has taken over
	plain   files.Values[parquet.ByteArray]

	known      []uint32 // by number: 1 + its code in the collector's dictionary
	unknown    []int32
	spans      []text.Span
	generation int
	dictionary *text.Dictionary
	codes      []uint32
}

// buffers serves the readers of numbers.
var buffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

func (d *nameDecoder) Open(group *file.RowGroupReader, place int) (err error) {
	if d.pages.PageReader, err = group.GetColumnPageReader(place); err != nil {
		return err
	}
	present := d.column.MaxDefinitionLevel()
	node := schema.NewInt32Node(d.column.Name(), parquet.Repetitions.Optional, -1)
	d.numbers = file.NewRecordReader(schema.NewColumn(node, present, 0), file.LevelInfo{DefLevel: present}, arrow.PrimitiveTypes.Int32, memory.DefaultAllocator, &buffers)
	d.numbers.SetPageReader(&d.pages)
	return d.plain.Open(group, place)
}

func (d *nameDecoder) Close() {
	d.numbers.Release()
	d.plain.Close()
}

func (d *nameDecoder) decode(into *decoded, n int) error {
	if d.dictionary, d.codes = &into.idTexts, into.ids; d.role == cityRole {
		d.dictionary, d.codes = &into.cityTexts, into.cities
	}
	done := 0
	if d.read >= 0 {
		var err error
		if done, err = d.decodeNumbers(into.generation, n); err != nil || done == n {
			return err
		}
		if !d.pages.ended {
			return cmp.Or(d.pages.Err(), files.ErrShortColumn)
		}
		if d.read > 0 {
			if err = d.plain.Reader.SeekToRow(d.read); err != nil {
				return err
			}
		}
		d.read = -1
	}
	if err := d.plain.Read(n - done); err != nil {
		return err
	}
	for i, name := range d.plain.Batch {
		d.codes[done+i] = d.dictionary.Code(name)
	}
	return nil
}

// decodeNumbers reads up to n rows, and returns how many there were.
func (d *nameDecoder) decodeNumbers(generation, n int) (int, error) {
	d.numbers.Reset()
	rows, err := d.numbers.ReadRecords(int64(n))
	if err != nil || rows == 0 {
		return 0, err
	}
	numbers := arrow.GetData[int32](d.numbers.Values())[:rows]
	if d.numbers.NullCount() > 0 {
		for i, level := range d.numbers.DefLevels()[:rows] {
			if level != d.column.MaxDefinitionLevel() {
				numbers[i] = 0
			}
		}
	}
	if d.generation != generation {
		d.known, d.generation = resize(d.known, d.pages.entries.Len()), generation
		clear(d.known)
	}
	d.learn(numbers)
	known, codes := d.known, d.codes[:rows]
	for i, number := range numbers {
		codes[i] = known[number] - 1
	}
	d.read += rows
	return int(rows), nil
}

// learn looks up the entries that have no code yet. It does so in one batch, whose waits for memory overlap.
func (d *nameDecoder) learn(numbers []int32) {
	known, entries := d.known, &d.pages.entries
	d.unknown, d.spans = d.unknown[:0], d.spans[:0]
	for _, number := range numbers {
		if known[number] == 0 {
			d.unknown = append(d.unknown, number)
		}
	}
	for _, number := range d.unknown {
		d.spans = append(d.spans, text.Span{Lo: uint32(entries.Offsets[number]), Hi: uint32(entries.Offsets[number+1])})
	}
	d.dictionary.Codes(text.Cells{Buf: entries.Data, Spans: d.spans}, d.codes)
	for i, number := range d.unknown {
		known[number] = 1 + d.codes[i]
	}
}

func (d *nameDecoder) text(row int) string { return string(d.dictionary.At(int(d.codes[row]))) }

// numberedPages are a column's pages up to the first that does not use the dictionary.
type numberedPages struct {
	file.PageReader
	page    file.Page
	entries text.List // by number, with the empty string for 0, which is what a null reads as
	ended   bool
	err     error
}

func (p *numberedPages) Page() file.Page { return p.page }

func (p *numberedPages) Err() error { return errors.Join(p.err, p.PageReader.Err()) }

func (p *numberedPages) Next() bool {
	if p.ended || !p.PageReader.Next() {
		return false
	}
	p.page = p.PageReader.Page()
	if dictionary, ok := p.page.(*file.DictionaryPage); ok {
		p.page, p.err = p.number(dictionary)
		return p.err == nil
	}
	encoding := parquet.Encoding(p.page.Encoding())
	p.ended = encoding != parquet.Encodings.RLEDict && encoding != parquet.Encodings.PlainDict
	return !p.ended
}

// GetDictionaryPage is asked only if Next met no dictionary before a page that needs one.
func (p *numberedPages) GetDictionaryPage() (*file.DictionaryPage, error) {
	return nil, errors.New("a page refers to a dictionary that is not there")
}

func (p *numberedPages) number(page *file.DictionaryPage) (*file.DictionaryPage, error) {
	data := page.Data()
	most := min(int(page.NumValues()), len(data)/4)
	p.entries = text.List{Data: make([]byte, 0, len(data)+text.Padding), Offsets: make([]int32, 2, most+2)}
	numbers := make([]byte, 0, 4*most)
	for range page.NumValues() {
		if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
			return nil, errors.New("a dictionary ends early")
		}
		end := 4 + binary.LittleEndian.Uint32(data)
		numbers = binary.LittleEndian.AppendUint32(numbers, uint32(p.entries.Len()))
		p.entries.Append(data[4:end])
		data = data[end:]
	}
	return file.NewDictionaryPage(memory.NewBufferBytes(numbers), page.NumValues(), parquet.Encodings.Plain), nil
}
