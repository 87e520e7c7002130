package series

import "github.com/trackbeam/trackbeam/internal/codec"

// A parcel is a view as it travels: with only its own rows, keys and tags.
type parcel[V Value[V]] struct {
	Runs   []run
	Keys   []byte
	Rows   shelf[V]
	Tags   []string
	Serial uint64
	Around int64
	Parts  []part // of a piece
}

// AppendBinary encodes the block.
func (b *Block[V]) AppendBinary(dst []byte) ([]byte, error) {
	return codec.Append(dst, &parcel[V]{b.runs, b.keys, b.rows, b.tags, b.serial, b.around, nil})
}

// MarshalBinary encodes the block.
func (b *Block[V]) MarshalBinary() ([]byte, error) { return b.AppendBinary(nil) }

// UnmarshalBinary decodes what MarshalBinary wrote.
func (b *Block[V]) UnmarshalBinary(data []byte) error {
	var piece Piece[V]
	err := piece.UnmarshalBinary(data)
	*b = *piece.block
	return err
}

// AppendBinary encodes the piece.
func (p *Piece[V]) AppendBinary(dst []byte) ([]byte, error) {
	last := p.parts[len(p.parts)-1]
	b, view := p.block, View[V]{p.block, p.start, last.end, p.parts[0].firstRun, last.lastRun}
	out := &parcel[V]{Serial: b.serial + uint64(p.start), Around: b.around}
	end := 0
	for i, rows := range view.runs {
		out.Keys, end = append(out.Keys, b.key(i)...), end+rows
		out.Runs = append(out.Runs, run{b.runs[i].hash, uint32(len(out.Keys)), uint32(end)})
	}
	for _, old := range p.parts {
		out.Parts = append(out.Parts, part{old.Cell, old.end - p.start, old.firstRun - view.First, old.lastRun - view.First})
	}
	rows, tags := view.rows()
	out.Rows.add(rows, 0)
	out.Tags = tags
	return codec.Append(dst, out)
}

// MarshalBinary encodes the piece.
func (p *Piece[V]) MarshalBinary() ([]byte, error) { return p.AppendBinary(nil) }

// UnmarshalBinary decodes what MarshalBinary wrote.
func (p *Piece[V]) UnmarshalBinary(data []byte) error {
	var in parcel[V]
	err := codec.Decode(data, &in)
	*p = Piece[V]{block: &Block[V]{in.Runs, in.Keys, in.Rows, in.Tags, in.Serial, in.Around, nil}, parts: in.Parts}
	return err
}
