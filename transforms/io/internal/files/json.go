package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/trackbeam/trackbeam/internal/csvscan"
)

// inspectJSON takes as columns the keys of the first lines. A nested one is named like position.lat, and the items of a
// short list like coordinates.0.
func (f *File) inspectJSON(head []byte, at int) error {
	f.Format, f.FirstRecord = JSONL, int64(at)
	var parser fastjson.Parser
	var visit func(path []string, v *fastjson.Value)
	seen, objects, others := map[string]bool{}, 0, 0
	visit = func(path []string, v *fastjson.Value) {
		const mostItems = 4
		switch items := v.GetArray(); {
		case len(f.header) > maxColumns:
		case v.Type() == fastjson.TypeObject:
			v.GetObject().Visit(func(key []byte, v *fastjson.Value) { visit(append(path, string(key)), v) })
		case len(items) > 0 && len(items) <= mostItems && items[0].Type() == fastjson.TypeNumber:
			for i, item := range items {
				visit(append(path, strconv.Itoa(i)), item)
			}
		case !seen[strings.Join(path, ".")]:
			seen[strings.Join(path, ".")] = true
			f.AddKey(path...)
		}
	}
	for line := range bytes.Lines(head[at:]) {
		if v, err := parser.ParseBytes(line); err == nil && v.Type() == fastjson.TypeObject {
			objects++
			visit(nil, v)
		} else if len(bytes.TrimSpace(line)) > 0 {
			others++
		}
	}
	if objects < others || objects == 1 && slices.Contains(f.header, "features") {
		return errors.New(`is JSON, but not one object on each line; "jq -c '.[]'" makes that of a list, and "jq -c '.features[]'" of one under the key features`)
	}
	return nil
}

// AddKey adds a column to a file of JSON Lines, and returns its place.
func (f *File) AddKey(path ...string) int {
	f.header, f.Keys = append(f.header, strings.Join(path, ".")), append(f.Keys, slices.Clone(path))
	return len(f.Keys) - 1
}

func (f *File) scanJSON(r io.Reader, start, end int64, t *table, places []int) error {
	var parser fastjson.Parser
	var spelt []byte
	lines, next := bufio.NewScanner(r), start
	lines.Buffer(make([]byte, min(64<<10, f.Size+512)), csvscan.MaxLine+1)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		next += int64(n)
		return n, line, err
	})
	for offset := next; offset < end && lines.Scan(); offset, t.skipLine = next, false {
		if t.skipLine || len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		row, err := parser.ParseBytes(lines.Bytes())
		readable := err == nil && row.Type() == fastjson.TypeObject
		for i, place := range places {
			switch v := row.Get(f.Keys[place]...); {
			case v == nil || v.Type() == fastjson.TypeNull:
				t.addCell(i, nil)
			case v.Type() == fastjson.TypeString:
				t.addCell(i, v.GetStringBytes())
			default:
				spelt = v.MarshalTo(spelt[:0])
				if string(spelt) == "NaN" { // as Python writes a missing value of any type
					spelt = spelt[:0]
				}
				t.addCell(i, spelt)
			}
		}
		if err := t.endRow(lines.Bytes(), offset, readable); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return csvscan.ErrLongLine
	} else if lines.Err() != nil {
		return lines.Err()
	}
	return t.flush()
}
