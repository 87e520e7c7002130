package tableio

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// A Count says how much was read.
type Count struct {
	Rows int64 // with any that were rejected
	// Suspect counts the CSV records with a quoted cell that spans lines which look like rows.
	Suspect int64
	// Unread is 0, or the pipeline has failed: the runner has lost part of the work.
	Unread int64
}

// Add adds another count.
func (c *Count) Add(o *Count) {
	*c = Count{c.Rows + o.Rows, c.Suspect + o.Suspect, c.Unread + o.Unread}
}

// A BadRow is a row that could not be read, with the first of its faults.
type BadRow struct {
	File string
	// One of these says where it is, from 0, and the other is -1. Text that is read in pieces has only the offset.
	Row, Byte int64
	Column    string // empty if the whole line is at fault
	Text      string // the start of that cell or line
	Cause     string
}

func (b BadRow) precedes(o BadRow) bool {
	return cmp.Or(cmp.Compare(b.File, o.File), cmp.Compare(b.Row, o.Row), cmp.Compare(b.Byte, o.Byte)) < 0
}

func (b BadRow) describe() error {
	where := fmt.Sprint("row ", b.Row)
	if b.Row < 0 {
		where = fmt.Sprint("the row at byte ", b.Byte)
	}
	if b.Column == "" {
		return fmt.Errorf("%s, %q, %s", where, b.Text, b.Cause)
	}
	return fmt.Errorf("%s has %q in column %q, which %s", where, b.Text, b.Column, b.Cause)
}

// findings are made from the data, so they stay exact when bundles are retried.
type findings struct {
	Count
	FirstSuspect BadRow
	Files        map[string]fileFindings // by path, if bad rows are rejected
}

type fileFindings struct {
	Rows, Bad int64
	First     BadRow
}

func (f *findings) suspect(path string, offset int64) {
	f.Add(&findings{Suspect: 1, FirstSuspect: BadRow{File: path, Byte: offset}})
}

func (f *findings) note(path string, rows int, bad []BadRow) {
	found := fileFindings{Rows: int64(rows), Bad: int64(len(bad))}
	if len(bad) > 0 {
		found.First = bad[0]
	}
	f.addFile(path, found)
}

func (f *findings) addFile(path string, o fileFindings) {
	if f.Files == nil {
		f.Files = map[string]fileFindings{}
	}
	sum := f.Files[path]
	sum.add(o)
	f.Files[path] = sum
}

func (f *fileFindings) add(o fileFindings) {
	if f.Bad == 0 || o.Bad > 0 && o.First.precedes(f.First) {
		f.First = o.First
	}
	f.Rows += o.Rows
	f.Bad += o.Bad
}

func (f *findings) Add(o *findings) {
	if f.Suspect == 0 || o.Suspect > 0 && o.FirstSuspect.precedes(f.FirstSuspect) {
		f.FirstSuspect = o.FirstSuspect
	}
	f.Count.Add(&o.Count)
	for path, file := range o.Files {
		f.addFile(path, file)
	}
}

// judgeFn fails the pipeline if the input was misread, or read only in part.
type judgeFn struct {
	MaxBad    float64
	Rejecting bool
}

func (fn *judgeFn) ProcessElement(ctx context.Context, f *findings) (*Count, error) {
	return &f.Count, fault.Report(ctx, cmp.Or(files.CheckWhole(f.Unread), fn.judge(f)))
}

func (fn *judgeFn) judge(f *findings) error {
	const override = "a MaxBad of 1 accepts the data as it is"
	const fewRows = 20 // A partition may well have one row, and that bad. So small files are judged only with all others.
	var all fileFindings
	for _, path := range slices.Sorted(maps.Keys(f.Files)) {
		file := f.Files[path]
		if file.Rows > fewRows && files.TooMany(file.Bad, file.Rows, fn.MaxBad) {
			return fmt.Errorf("%s: %d of %d rows are bad: %w; %s", path, file.Bad, file.Rows, file.First.describe(), override)
		}
		all.add(file)
	}
	if files.TooMany(all.Bad, all.Rows, fn.MaxBad) {
		return fmt.Errorf("%d of %d rows are bad: in %s, %w; %s", all.Bad, all.Rows, all.First.File, all.First.describe(), override)
	}
	if first := f.FirstSuspect; fn.Rejecting && fn.MaxBad < 1 && f.Suspect > 0 {
		return fmt.Errorf("%s: from byte %d, quoted cells span lines that look like rows, which stray quotes would hide; %s", first.File, first.Byte, override)
	}
	return nil
}
