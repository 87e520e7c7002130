package tableio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trackbeam/trackbeam/internal/cores"
	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/internal/text"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
	"github.com/trackbeam/trackbeam/transforms/io/internal/times"
)

// settleTimes finds out what the numbers in a column of times mean, and the order of its dates.
func (s *Source) settleTimes(ctx context.Context, column int) error {
	p, name := &s.params, s.Schema[column].Name
	samples := make([][]string, len(s.files))
	err := cores.Each(len(s.files), func(i int) (err error) {
		if in := &s.files[i]; in.guessAt(in.Origins[column]).kind != columnar.Timestamp {
			samples[i], err = in.sample(ctx, column)
		}
		return err
	})
	if err != nil {
		return err
	}
	formats := slices.Repeat([]string{p.TimeFormat}, len(samples))
	if p.TimeFormat == "" {
		formats, err = times.FormatsOf(samples)
	}
	if err != nil {
		return fmt.Errorf("column %q %w", name, err)
	}
	shown := make([]parse.OrderEvidence, len(s.files))
	for i, format := range formats {
		s.files[i].Origins[column].Time.Format = format
		shown[i] = times.EvidenceIn(samples[i], parse.Style{Format: format})
	}
	order := parse.Order(p.DateOrder)
	if order == "" {
		order, err = s.orderOf(ctx, column, shown)
	}
	for i := range s.files {
		o := &s.files[i].Origins[column]
		o.Time.Order, o.OrderFromData = order, order != "" && p.DateOrder == ""
	}
	return err
}

// orderOf reads on where what the tops of the files have shown leaves the order open.
func (s *Source) orderOf(ctx context.Context, column int, shown []parse.OrderEvidence) (parse.Order, error) {
	var evidence parse.OrderEvidence
	var open []*input
	var plain []*files.File
	for i := range shown {
		if shown[i].Seen {
			evidence.Add(&shown[i])
			open, plain = append(open, &s.files[i]), append(plain, &s.files[i].File)
		}
	}
	if len(open) == 0 {
		return "", nil
	}
	err := times.Search(plain, &evidence, func(sp files.Span, see func(text.Cells) bool) error {
		return open[sp.File].scanColumn(ctx, column, sp, see)
	})
	if err != nil {
		return "", err
	}
	order, err := evidence.Order()
	if err != nil {
		return "", fmt.Errorf("%s: in %q, %w", open[0].Path, s.Schema[column].Name, err)
	}
	return order, nil
}

// sample returns the text of the first few hundred cells of a column that are not missing.
func (in *input) sample(ctx context.Context, column int) ([]string, error) {
	var sample times.Sample
	err := in.scanColumn(ctx, column, in.Top(), func(batch text.Cells) bool {
		return sample.Take(len(batch.Spans), func(row int) string {
			cell := bytes.TrimSpace(batch.At(row))
			if parse.IsNull(cell) {
				return ""
			}
			return string(cell)
		})
	})
	return sample.Cells, err
}

// scanColumn passes see the text of a column in a span, until it returns false.
func (in *input) scanColumn(ctx context.Context, column int, sp files.Span, see func(text.Cells) bool) error {
	alone := &input{File: in.File, Origins: in.Origins[column:][:1]}
	var cells text.Cells
	r := &reader{schema: columnar.Schema{{Kind: columnar.String, Nullable: true}}, location: time.UTC, batchRows: 1024, reject: func([]BadRow) {}}
	r.yield = func(b *columnar.Batch) error {
		if cells = spell(cells, &b.Columns[0]); see(cells) {
			return nil
		}
		return errEnough
	}
	if err := r.readSpan(ctx, alone, sp); err != nil && !errors.Is(err, errEnough) {
		return fmt.Errorf("%s: %w", in.Path, err)
	}
	return nil
}
