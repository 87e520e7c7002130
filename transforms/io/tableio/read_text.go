package tableio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/csvscan"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/simd"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// grouped matches numbers with commas between their thousands, some of which could also be fractions.
var grouped = regexp.MustCompile(`^\s*[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*$`)

// guessText looks at the top of a CSV file.
func (in *input) guessText() error {
	header := in.Header()
	numbered := func(first int) bool { // as pandas writes an array
		return !slices.ContainsFunc(header, func(name string) bool {
			first++
			return name != strconv.Itoa(first-1)
		})
	}
	isWord := func(name string) bool {
		x, ok := parse.Number([]byte(name))
		return !ok || name != "" && (math.IsNaN(x) || math.IsInf(x, 0))
	}
	if !slices.ContainsFunc(header, isWord) && !numbered(0) {
		return fmt.Errorf("its first line, %s, holds only numbers; add a header line that names the columns", files.Quoted(header))
	}
	type marks struct{ points, commas, fractions int }
	places, seen := make([]int, len(header)), make([]marks, len(header))
	in.guesses = make([]guess, len(header))
	for place := range places {
		places[place] = place
	}
	const enoughRows = 1000
	var s csvscan.Scanner
	rows, enough := 0, errors.New("enough")
	err := in.Read(func(f *os.File) error {
		return in.Scan(context.Background(), f, files.Span{Hi: in.Size}, &s, places, func() error {
			for place := range places {
				g, m := &in.guesses[place], &seen[place]
				for row := range min(s.Len(), enoughRows) {
					cell := s.Column(place).At(row)
					comma := bytes.IndexByte(cell, ',') >= 0
					switch x, ok := parse.Number(cell); {
					case comma && grouped.Match(cell):
						g.numbers, m.commas = g.numbers+1, m.commas+1
					case !ok:
						g.others++
					case comma:
						g.numbers, m.commas, m.fractions = g.numbers+1, m.commas+1, m.fractions+1
					case !math.IsNaN(x):
						g.numbers, m.points = g.numbers+1, m.points+bytes.Count(cell, []byte("."))
					}
				}
			}
			if rows += s.Len(); rows >= enoughRows {
				return enough
			}
			return nil
		})
	})
	for place, m := range seen {
		g, semicolons := &in.guesses[place], in.Dialect.Delimiter == ';'
		if g.kind, g.foreignMark = columnar.String, ','; m.points == 0 && (m.fractions > 0 || semicolons && m.commas == g.numbers) {
			g.foreignMark = '.'
		}
		if semicolons && m.points+m.commas == 0 { // whole numbers so far
			g.foreignMark = 0
		}
	}
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

func (r *reader) readText(ctx context.Context, in *input, f *os.File, sp files.Span) error {
	var s csvscan.Scanner
	var b *columnar.Batch
	var first int64
	flush := func() error {
		full := b
		b, first = nil, first+int64(full.Len())
		return r.finish(full, in, first-int64(full.Len()))
	}
	err := in.Scan(ctx, f, sp, &s, in.Places, func() error {
		if b == nil {
			b = r.newBatch(max(min(r.batchRows, int(in.Size)/len(in.Places)/2), s.Len()))
		}
		before := first + int64(b.Len())
		if bad := s.Unreadable(); len(bad) > 0 {
			line, _ := s.Line(bad[0])
			return fmt.Errorf("row %d, %q, has a stray quote, or not the header's %d cells", before+int64(bad[0]), files.Shorten(string(line), 80), in.Dialect.Columns)
		}
		r.count.Suspect += int64(len(s.Suspect()))
		err := cores.Each(len(in.Places), func(i int) error { return appendCells(&b.Columns[i], s.Column(i), in.Marks[i], before) })
		if err == nil && (b.Len()+s.Len()*9/8 > r.batchRows || b.Size() > maxBatchBytes) {
			return flush()
		}
		return err
	})
	if err == nil && b != nil {
		return flush()
	}
	return err
}

// maxBatchBytes ends a batch of long texts early.
const maxBatchBytes = 16 << 20

// appendCells adds cells, of which the first is the given row of its file, to a String or Float64 column.
func appendCells(c *columnar.Column, cells text.Cells, foreignMark byte, first int64) error {
	refuse := func(row int, why string) error {
		return fmt.Errorf("row %d has %q in column %q, which %s", first+int64(row), files.Shorten(string(cells.At(row)), 40), c.Name, why)
	}
	if c.Kind == columnar.String {
		for row := range cells.Spans {
			if cell := cells.At(row); len(cell) == 0 {
				c.AppendNull()
			} else if c.Text.Append(cell); !utf8.Valid(cell) {
				return refuse(row, "is not UTF-8; save the file as that")
			}
		}
		return nil
	}
	old := len(c.Floats)
	c.Floats = slices.Grow(c.Floats, len(cells.Spans))[:old+len(cells.Spans)]
	simd.Decimals(cells, c.Floats[old:])
	for row, x := range c.Floats[old:] {
		cell, ok := cells.At(row), true
		if foreignMark != 0 && bytes.IndexByte(cell, foreignMark) >= 0 && bytes.ContainsAny(cell, "0123456789") {
			return refuse(row, fmt.Sprintf("is not a plain number: %q could mark thousands or a fraction; save numbers without thousands separators", foreignMark))
		}
		if math.IsNaN(x) {
			x, ok = parse.Number(cell)
		}
		if !ok {
			return refuse(row, "is not a number; make it empty if it is missing, or choose other --columns")
		}
		if c.Floats[old+row] = x; math.IsNaN(x) {
			c.SetNull(old + row)
		}
	}
	return nil
}
