package redistribute

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
)

// A parcel carries an element and its timestamp through a grouping, which would replace the timestamp.
// The element is encoded only if the runner asks for that.
type parcel struct {
	at         beam.EventTime
	key, value any // key is nil unless the parcel holds a pair

	coders  *coders // set when wrapped
	encoded []byte  // set when decoded
}

// The header of an encoded parcel is its timestamp and whether it holds a pair.
const headerSize = 9

func (p *parcel) MarshalBinary() ([]byte, error) {
	if p.coders == nil {
		return p.encoded, nil
	}
	buf := bytes.NewBuffer(binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(p.at)))
	if p.key == nil {
		buf.WriteByte(0)
	} else {
		buf.WriteByte(1)
		if err := p.coders.keyEncoder.Encode(p.key, buf); err != nil {
			return nil, err
		}
	}
	err := p.coders.valueEncoder.Encode(p.value, buf)
	return buf.Bytes(), err
}

func (p *parcel) UnmarshalBinary(data []byte) error {
	if len(data) < headerSize {
		return errors.New("redistribute: encoded element is cut short")
	}
	p.encoded = bytes.Clone(data)
	return nil
}

// coders are those of a collection's keys, if it has any, and values.
type coders struct {
	Key, Value beam.EncodedType

	keyEncoder, valueEncoder beam.ElementEncoder
	keyDecoder, valueDecoder beam.ElementDecoder
}

// codersOf also returns the bindings of the types that unwrapping emits: X for the key, then Y for the value.
func codersOf(col beam.PCollection) (coders, []beam.Option) {
	if !typex.IsKV(col.Type()) {
		t := beam.EncodedType{T: col.Type().Type()}
		return coders{Key: t, Value: t}, []beam.Option{beam.TypeDefinition{Var: beam.YType, T: t.T}}
	}
	key, value := col.Type().Components()[0].Type(), col.Type().Components()[1].Type()
	return coders{Key: beam.EncodedType{T: key}, Value: beam.EncodedType{T: value}},
		[]beam.Option{beam.TypeDefinition{Var: beam.XType, T: key}, beam.TypeDefinition{Var: beam.YType, T: value}}
}

func (c *coders) wrap(at beam.EventTime, key, value any) *parcel {
	if c.valueEncoder == nil {
		c.keyEncoder, c.valueEncoder = beam.NewElementEncoder(c.Key.T), beam.NewElementEncoder(c.Value.T)
	}
	return &parcel{at: at, key: key, value: value, coders: c}
}

var (
	groupCount    = beam.NewCounter("trackbeam.redistribute", "groups")
	groupElements = beam.NewDistribution("trackbeam.redistribute", "group_elements")
)

func (c *coders) unwrap(ctx context.Context, parcels func(**parcel) bool, emit func(*parcel)) error {
	var elements int64
	for p := (*parcel)(nil); parcels(&p); elements++ {
		if p.coders == nil {
			var err error
			if p, err = c.decode(p.encoded); err != nil {
				return err
			}
		}
		emit(p)
	}
	groupCount.Inc(ctx, 1)
	groupElements.Update(ctx, elements)
	return nil
}

func (c *coders) decode(data []byte) (p *parcel, err error) {
	if c.valueDecoder == nil {
		c.keyDecoder, c.valueDecoder = beam.NewElementDecoder(c.Key.T), beam.NewElementDecoder(c.Value.T)
	}
	p = &parcel{at: beam.EventTime(binary.LittleEndian.Uint64(data))}
	r := bytes.NewReader(data[headerSize:])
	if data[headerSize-1] == 1 {
		if p.key, err = c.keyDecoder.Decode(r); err != nil {
			return nil, err
		}
	}
	p.value, err = c.valueDecoder.Decode(r)
	return p, err
}
