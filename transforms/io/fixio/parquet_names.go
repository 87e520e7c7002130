package fixio

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/trackbeam/trackbeam/internal/text"
)

// A nameDecoder reads ids or cities, and looks up each entry of the file's dictionary once and not once a row.
//
// arrow-go's readers expand dictionaries. So the pages go to its Int32 reader with the dictionary swapped for the
// numbers 1, 2, 3 and so on. Where a writer gave up on the dictionary, the byte array reader takes over.
type nameDecoder struct {
	role    role
	pages   numberedPages
	numbers values[int32]
	plain   values[parquet.ByteArray]

	known      []uint32 // by number: 1 + its code in the collector's dictionary
	generation int
	dictionary *text.Dictionary
	codes      []uint32
}

func (d *nameDecoder) open(column *schema.Column, pages file.PageReader, pool *sync.Pool) {
	d.pages.PageReader = pages
	node := schema.NewInt32Node(column.Name(), parquet.Repetitions.Optional, -1)
	d.numbers.open(schema.NewColumn(node, column.MaxDefinitionLevel(), 0), &d.pages, pool)
	d.plain.open(column, &remainingPages{PageReader: pages}, pool)
}

func (d *nameDecoder) decode(into *collector, n int) error {
	if d.dictionary, d.codes = &into.idTexts, into.ids; d.role == cityRole {
		d.dictionary, d.codes = &into.cityTexts, into.cities
	}
	done := 0
	if !d.pages.ended {
		if err := d.numbers.readUpTo(n); err != nil {
			return err
		}
		if d.generation != into.generation {
			d.known, d.generation = resize(d.known, d.pages.entries.Len()), into.generation
			clear(d.known)
		}
		known, codes := d.known, d.codes[:len(d.numbers.batch)]
		for i, number := range d.numbers.batch {
			if known[number] == 0 {
				known[number] = 1 + d.dictionary.Code(d.pages.entries.At(int(number)))
			}
			codes[i] = known[number] - 1
		}
		done = len(codes)
	}
	if done == n {
		return nil
	}
	if !d.pages.ended {
		return errShortColumn
	}
	if err := d.plain.read(n - done); err != nil {
		return err
	}
	for i, name := range d.plain.batch {
		d.codes[done+i] = d.dictionary.Code(name)
	}
	return nil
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
	p.entries = text.List{Data: make([]byte, 0, len(data)), Offsets: make([]int32, 2, most+2)}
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

// remainingPages start with the page at which numberedPages ended.
type remainingPages struct {
	file.PageReader
	started bool
}

func (p *remainingPages) Next() bool {
	if p.started {
		return p.PageReader.Next()
	}
	p.started = true
	return true
}
