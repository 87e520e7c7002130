package tableio

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/transforms/columnar"
)

func writeCSV(w io.Writer, p Params, batches []*columnar.Batch) error {
	fields := p.Schema
	var header []byte
	before := make([]string, len(fields))
	for i, field := range fields {
		if i > 0 {
			before[i] = ","
		}
		header = appendCSV(append(header, before[i]...), []byte(field.Name))
	}
	l := layout{header: append(header, '\n'), before: before, end: "\n", appendString: appendCSV}
	if len(fields) == 1 {
		l.null = `""` // readers skip an empty line
	}
	return l.write(w, batches)
}

func writeJSONL(w io.Writer, p Params, batches []*columnar.Batch) error {
	fields := p.Schema
	before := make([]string, len(fields))
	for i, field := range fields {
		before[i] = "," + string(appendJSON(nil, []byte(field.Name))) + ":"
	}
	before[0] = "{" + before[0][1:]
	return layout{before: before, end: "}\n", null: "null", quote: `"`, finiteOnly: true, appendString: appendJSON}.write(w, batches)
}

// A layout is the punctuation of a format with a line for each row.
type layout struct {
	header           []byte
	before           []string // each cell
	end, null, quote string
	finiteOnly       bool
	appendString     func(dst, s []byte) []byte
}

func (l layout) write(w io.Writer, batches []*columnar.Batch) error {
	out := bufio.NewWriterSize(w, 256<<10) // keeps the first error for Flush
	_, _ = out.Write(l.header)
	for _, b := range batches {
		for row := range b.Len() {
			line := out.AvailableBuffer()
			for i := range b.Columns {
				line = l.appendCell(append(line, l.before[i]...), &b.Columns[i], row)
			}
			_, _ = out.Write(append(line, l.end...))
		}
	}
	return out.Flush()
}

func (l *layout) appendCell(dst []byte, c *columnar.Column, row int) []byte {
	switch {
	case c.IsNull(row), c.Kind == columnar.Float64 && l.finiteOnly && !(math.Abs(c.Floats[row]) <= math.MaxFloat64):
		return append(dst, l.null...)
	case c.Kind == columnar.String:
		return l.appendString(dst, c.Bytes(row))
	case c.Kind == columnar.Float64:
		return appendFloat(dst, c.Floats[row])
	case c.Kind == columnar.Bool:
		return strconv.AppendBool(dst, c.Bools[row])
	case c.Kind == columnar.Timestamp:
		return append(time.UnixMicro(c.Ints[row]).UTC().AppendFormat(append(dst, l.quote...), time.RFC3339Nano), l.quote...)
	}
	return strconv.AppendInt(dst, c.Ints[row], 10)
}

// appendFloat writes the fewest digits that read back exactly. A whole number keeps its point, for readers that guess a
// column's type from its first rows.
func appendFloat(dst []byte, x float64) []byte {
	const places = 1e9
	size := math.Abs(x)
	if scaled := int64(size*places + 0.5); size < 1e6 && size > 0 && float64(scaled)/places == size { // which is quicker to spell
		if x < 0 {
			dst = append(dst, '-')
		}
		dst = strconv.AppendInt(dst, scaled/places, 10)
		point := len(dst)
		dst = strconv.AppendInt(dst, scaled%places+places, 10)
		for dst[point] = '.'; len(dst) > point+2 && dst[len(dst)-1] == '0'; {
			dst = dst[:len(dst)-1]
		}
		return dst
	}
	switch {
	case size >= 1e15 || size < 1e-9 && size != 0:
		return strconv.AppendFloat(dst, x, 'e', -1, 64)
	case x == math.Trunc(x):
		return append(strconv.AppendFloat(dst, x, 'f', -1, 64), ".0"...)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, 64)
}

// appendCSV puts an apostrophe before text that a spreadsheet would run as a formula. A signed number is not one.
func appendCSV(dst, s []byte) []byte {
	formula := len(s) > 0 && strings.IndexByte("=+-@\t\r", s[0]) >= 0
	if formula && (s[0] == '+' || s[0] == '-') && len(bytes.Trim(s[1:], "0123456789.")) == 0 {
		formula = false
	}
	if !formula && len(s) > 0 && !bytes.ContainsAny(s, "\",;\t\r\n") {
		return append(dst, s...)
	}
	if dst = append(dst, '"'); formula {
		dst = append(dst, '\'')
	}
	for _, b := range s {
		if dst = append(dst, b); b == '"' {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

func appendJSON(dst, s []byte) []byte {
	for _, b := range s {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted, _ := json.Marshal(string(s)) // a string cannot fail
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}
