package tableio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/wire"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// inFiles returns the parameters without the columns that folders stand for.
func (p Params) inFiles() Params {
	p.Schema = slices.DeleteFunc(slices.Clone(p.Schema), func(f columnar.Field) bool { return slices.Contains(p.PartitionBy, f.Name) })
	return p
}

func (p Params) validatePartitions() error {
	for i, name := range p.PartitionBy {
		if !slices.ContainsFunc(p.Schema, func(f columnar.Field) bool { return f.Name == name && f.Kind != columnar.Float64 }) || slices.Contains(p.PartitionBy[:i], name) {
			return fmt.Errorf("PartitionBy has %q; it takes columns of the Schema that are not Float64, each once", name)
		}
	}
	if len(p.inFiles().Schema) == 0 || p.TargetBytes < 0 {
		return errors.New("PartitionBy must leave a column for the files, and TargetBytes must not be negative")
	}
	return nil
}

// escape leaves only characters that mean nothing in a path, and keeps text from being taken for a null.
func escape(s string) string {
	if s == files.NullFolder || strings.EqualFold(s, "null") {
		return fmt.Sprintf("%%%02X%s", s[0], s[1:])
	}
	if trimmed, ok := strings.CutSuffix(s, "."); ok { // which Windows would drop
		return escape(trimmed) + "%2E"
	}
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}

func folderOf(columns []*columnar.Column, row int) (string, error) {
	var folders []string
	for _, c := range columns {
		value := files.NullFolder
		switch {
		case c.IsNull(row):
		case c.Kind == columnar.String:
			value = escape(string(c.Bytes(row)))
		case c.Kind == columnar.Bool:
			value = strconv.FormatBool(c.Bools[row])
		case c.Kind == columnar.Timestamp:
			value = escape(time.UnixMicro(c.Ints[row]).UTC().Format(time.RFC3339Nano))
		default:
			value = strconv.FormatInt(c.Ints[row], 10)
		}
		const longestName = 255
		if folders = append(folders, escape(c.Name)+"="+value); len(folders[len(folders)-1]) > longestName {
			return "", fmt.Errorf("a value of %q is too long for the name of a folder: %.60s…", c.Name, value)
		}
	}
	return strings.Join(folders, "/"), nil
}

// partitionFn keys rows by their folder. Once a bundle has sent several files' worth to one, it goes on under another
// key, so that small partitions gather and large ones spread.
type partitionFn struct {
	Params Params
	sent   map[string]int
}

func (fn *partitionFn) StartBundle(func(string, *columnar.Batch)) { fn.sent = map[string]int{} }

func (fn *partitionFn) ProcessElement(b *columnar.Batch, emit func(string, *columnar.Batch)) error {
	b, err := b.Select(fn.Params.Schema)
	if err != nil {
		return fault.Mark(err)
	}
	var by []*columnar.Column
	for _, name := range fn.Params.PartitionBy {
		by = append(by, b.Column(name))
	}
	var text layout
	text.null, text.appendString = "-", func(dst, s []byte) []byte {
		return append(binary.AppendUvarint(append(dst, '+'), uint64(len(s))), s...)
	}
	groups, key := map[string]*[]int{}, []byte(nil)
	for row := range b.Len() {
		key = key[:0]
		for _, c := range by {
			key = append(text.appendCell(key, c, row), ',')
		}
		rows := groups[string(key)]
		if rows == nil {
			rows = new([]int)
			groups[string(key)] = rows
		}
		*rows = append(*rows, row)
	}
	rest, _ := b.Select(fn.Params.inFiles().Schema) // a part of what was selected
	for _, rows := range groups {
		folder, err := folderOf(by, (*rows)[0])
		if err != nil {
			return fault.Mark(err)
		}
		const filesPerKey = 32
		part := rest.Take(*rows)
		emit(fmt.Sprint(fn.sent[folder]/filesPerKey/fn.Params.TargetBytes, " ", folder), part)
		fn.sent[folder] += part.Size()
	}
	return nil
}

// fillFn cuts one folder's rows into drafts of about the target size.
type fillFn struct{ Params Params }

func (fn *fillFn) ProcessElement(ctx context.Context, key string, batches func(**columnar.Batch) bool) (*Table, error) {
	_, folder, _ := strings.Cut(key, " ")
	p, drafts := fn.Params.inFiles(), new(Table)
	var writers cores.Group
	var held []*columnar.Batch
	flush := func() {
		name, full := draftName(), held
		drafts.Parts, drafts.Rows, held = append(drafts.Parts, path.Join(folder, name)), drafts.Rows+int64(rowsOf(full)), nil
		writers.Go(func() error { return p.writeDraft(ctx, name, full) })
	}
	const sampleBytes = 1 << 20
	size, room := 0, 0 // in memory
	for b := range wire.Values(batches) {
		held, size = append(held, b), size+b.Size()
		if room == 0 && size >= min(sampleBytes, p.TargetBytes) {
			room = p.roomFor(held, size)
		}
		for room > 0 && size >= room {
			last := held[len(held)-1]
			rows := last.Len()
			fits := max(rows-(size-room)*rows/max(last.Size(), 1), 1)
			held[len(held)-1] = last.Slice(0, fits)
			flush()
			if fits == rows {
				size = 0
			} else {
				held = append(held, last.Slice(fits, rows))
				size = held[0].Size()
			}
		}
	}
	if len(held) > 0 {
		flush()
	}
	return drafts, fault.Report(ctx, writers.Wait())
}

// roomFor returns how many bytes of batches like these make a file of the target size.
func (p Params) roomFor(sample []*columnar.Batch, size int) int {
	const mostShrinkage = 8 // which bounds the memory
	var file bytes.Buffer
	_ = encoders[p.Format](&file, p, sample) // the real writing reports any error
	return max(int(min(float64(size)/float64(max(file.Len(), 1)), mostShrinkage)*float64(p.TargetBytes)), 1)
}
