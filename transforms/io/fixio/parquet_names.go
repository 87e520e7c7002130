package fixio

import (
	"github.com/trackbeam/trackbeam/internal/scratch"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A nameDecoder reads ids or cities, and looks up each entry of the file's dictionary once and not once a row.
type nameDecoder struct {
	files.Names
	role role

	known          []uint32 // by entry: 1 + its code in the collector's dictionary
	generation     int      // of that dictionary
	unknown        []int    // rows
	spans          []text.Span
	entries, found []uint32
}

func (d *nameDecoder) decode(into *decoded, n int) error {
	dictionary, codes := &into.idTexts, into.ids[:n]
	if d.role == cityRole {
		dictionary, codes = &into.cityTexts, into.cities[:n]
	}
	if err := d.Read(n); err != nil {
		return err
	}
	if d.generation != into.generation {
		d.known, d.generation = d.known[:0], into.generation
	}
	still := min(len(d.known), d.Lasting)
	d.known = scratch.Grow(d.known[:still], d.Entries.Len()-still)[:d.Entries.Len()]
	clear(d.known[still:])

	var all uint32
	known := d.known
	for row, entry := range d.Batch[:len(codes)] {
		codes[row] = known[entry] - 1
		all |= codes[row]
	}
	if all>>31 == 0 {
		return nil
	}
	d.unknown = scratch.Resize(d.unknown, n)
	unknown, misses := d.unknown, 0
	for row, code := range codes {
		unknown[misses] = row
		misses += int(code >> 31) // without a branch, which would often be mispredicted
	}
	d.learn(unknown[:misses], dictionary, codes)
	return nil
}

// learn looks up the entries of some rows, each once. It does so in one batch, whose waits for memory overlap.
func (d *nameDecoder) learn(rows []int, dictionary *text.Dictionary, codes []uint32) {
	known, batch, offsets := d.known, d.Batch, d.Entries.Offsets
	d.spans, d.entries = d.spans[:0], d.entries[:0]
	for _, row := range rows {
		if entry := batch[row]; known[entry] == 0 {
			known[entry], d.entries = 1, append(d.entries, entry)
			d.spans = append(d.spans, text.Span{Lo: uint32(offsets[entry]), Hi: uint32(offsets[entry+1])})
		}
	}
	d.found = scratch.Resize(d.found, len(d.spans))
	dictionary.Codes(text.Cells{Buf: d.Entries.Data, Spans: d.spans}, d.found)
	for i, entry := range d.entries {
		known[entry] = 1 + d.found[i]
	}
	for _, row := range rows {
		codes[row] = known[batch[row]] - 1
	}
}

func (d *nameDecoder) text(row int) string { return string(d.Entries.At(int(d.Batch[row]))) }
