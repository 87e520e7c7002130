package tableio

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// maxBatchBytes ends a batch of long texts early.
const maxBatchBytes = 16 << 20

func (r *reader) readText(ctx context.Context, in *input, f store.Reader, sp files.Span) error {
	var d *draft
	var first int64
	places, parsers := in.places(), r.parsersFor(in)
	err := in.Scan(ctx, f, sp, new(files.Scanner), places, func(s files.Records) error {
		if d == nil {
			d = r.newDraft(in, parsers, first, max(min(r.batchRows, int(sp.Hi-sp.Lo)/len(parsers)/2), s.Len()))
		}
		for _, row := range s.Suspect() {
			_, offset := s.Line(row)
			r.count.suspect(in.Path, offset)
		}
		if err := d.appendRecords(s, places); err != nil {
			return err
		}
		if d.rows+s.Len()*9/8 <= r.batchRows && d.Size() <= maxBatchBytes {
			return nil
		}
		full := d
		d, first = nil, first+int64(full.rows)
		return r.finish(full)
	})
	if err == nil && d != nil {
		return r.finish(d)
	}
	return err
}

// appendRecords takes records that have the columns at the given places.
func (d *draft) appendRecords(s files.Records, places []int) error {
	for _, row := range s.Unreadable() {
		if line, _ := s.Line(row); len(bytes.TrimSpace(line)) > 0 {
			d.broken = append(d.broken, badCell{row: d.rows + row, text: text.Shorten(string(line), 80), why: d.in.whyBroken()})
		}
	}
	for row := 0; !d.numbered && row < s.Len(); row++ {
		line, offset := s.Line(row)
		d.offsets = append(d.offsets, offset)
		if d.in.isBlank(line) {
			d.blank = append(d.blank, d.rows+row)
		}
	}
	d.rows += s.Len()
	return cores.Each(len(d.parsers), func(i int) error {
		if p := d.parsers[i]; p.Place == inFolder {
			p.appendFolder(&d.Columns[i], s.Len())
		} else {
			p.append(&d.Columns[i], s.Column(slices.Index(places, p.Place)))
		}
		return nil
	})
}

// isBlank reports a line without text, such as a spreadsheet leaves under a table. Where a folder gives a column, one with
// all its delimiters is a row of nulls.
func (in *input) isBlank(line []byte) bool {
	delimited := false
	for _, b := range line {
		if b == in.Dialect.Delimiter {
			delimited = true
		} else if b != ' ' && b != '\t' {
			return false
		}
	}
	return !delimited || !slices.ContainsFunc(in.Origins, func(o origin) bool { return o.Place == inFolder })
}

func (in *input) whyBroken() string {
	if in.Format == files.CSV {
		return fmt.Sprintf("has a stray quote, or not the header's %d cells", in.Dialect.Columns)
	}
	return "is not a JSON object"
}
