package tableio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A guess is what a column seems to hold.
type guess struct {
	kind            columnar.Kind // 0 if it cannot be read
	typeName        string
	numbers, others int  // cells at the top of the file
	fractional      bool // holds measurements, which lose nothing as Float64, unlike ids
	sureOfMark      bool // some number shows that the other is no separator of thousands
	foreignMark     byte // the decimal mark that its numbers must not have
}

// grouped matches numbers with separators between their thousands. With one point or comma, they could be fractions too.
var grouped = regexp.MustCompile(`^\s*[-+−]?[1-9]\d{0,2}((,\d{3})+(\.\d*)?|(\.\d{3})+(,\d*)?|([ '’\x{a0}\x{202f}]\d{3})+([.,]\d*)?)\s*$`)

// isData reports whether a first line is a row of numbers, other than the 0, 1, 2 with which pandas heads an array.
func isData(header []string) bool {
	return !files.IsNumbered(header) && !slices.ContainsFunc(header, func(name string) bool {
		x, ok := parse.Number([]byte(name))
		return !ok || name != "" && (math.IsNaN(x) || math.IsInf(x, 0))
	})
}

// marks count a column's numbers by what they show of the decimal mark.
type marks struct {
	points, commas int // that can only be decimal marks
	whole          int // numbers without either
}

func (g *guess) see(cell []byte, m *marks) {
	x, ok := parse.Number(cell)
	switch {
	case grouped.Match(cell):
	case !ok:
		g.others++
		return
	case math.IsNaN(x):
		return
	case bytes.IndexByte(cell, '.') >= 0:
		m.points++
	case bytes.IndexByte(cell, ',') >= 0:
		m.commas++
	default:
		m.whole++
	}
	g.numbers++
}

// guessText looks at the top of a CSV file.
func (in *input) guessText(ctx context.Context, f store.Reader) error {
	header := in.Header()
	if len(header) == 0 {
		return errors.New("has no columns")
	} else if isData(header) {
		return fmt.Errorf("its first line, %s, holds only numbers; add a header line that names the columns", files.Quoted(header))
	}
	places, seen, sawPoint := make([]int, len(header)), make([]marks, len(header)), make([]bool, len(header))
	in.guesses = make([]guess, len(header))
	for place := range places {
		places[place] = place
	}
	const enoughRows = 1000
	rows := 0
	err := in.Scan(ctx, f, in.Top(), new(files.Scanner), places, func(s files.Records) error {
		for place := range places {
			for row := range min(s.Len(), enoughRows) {
				cell := s.Column(place).At(row)
				in.guesses[place].see(cell, &seen[place])
				sawPoint[place] = sawPoint[place] || bytes.IndexByte(cell, '.') >= 0
			}
		}
		if rows += s.Len(); rows >= enoughRows {
			return errEnough
		}
		return nil
	})
	if in.bare = rows == 0; err != nil && !errors.Is(err, errEnough) {
		return err
	}
	anyPoints := slices.ContainsFunc(seen, func(m marks) bool { return m.points > 0 })
	anyCommas := slices.ContainsFunc(seen, func(m marks) bool { return m.commas > 0 })
	for place, m := range seen {
		// Semicolons go with decimal commas, unless all of a column has three digits after a point.
		european := anyCommas || in.Dialect.Delimiter == ';' && (!sawPoint[place] || m.whole > 0)
		in.guesses[place].fractional = sawPoint[place] || m.commas > 0
		in.guesses[place].kind, in.guesses[place].foreignMark = columnar.String, ','
		in.guesses[place].sureOfMark = m.points+m.commas > 0 || in.Format == files.JSONL
		if in.Format == files.JSONL && m.commas == 0 { // Its numbers have points, whatever its other strings hold.
			continue
		}
		if m.points == 0 && (m.commas > 0 || european && !anyPoints) {
			in.guesses[place].foreignMark = '.'
		}
	}
	return nil
}
