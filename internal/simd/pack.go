package simd

import "math"

// A Fix has the layout of a series.Row of a point.
type Fix struct {
	Time     int64
	Tag      uint32
	Lat, Lon float64
}

// A Packed is a Fix in half the bytes. It takes degrees of up to seven decimals, which is what receivers give, and times
// within four years of an epoch.
type Packed struct {
	When     int64 // the time since the epoch, and then the tag
	Lat, Lon int32
}

// TagBits is how many low bits of Packed.When are the tag.
const TagBits = 16

const (
	missing       = math.MinInt32
	signedRounder = 3 << 51 // adding it leaves the nearest integer in the low bits
	// 1e-7 is split so that a product with the first part is exact, and one with the second too small for its error to
	// change the rounding. Their sum is the quotient by 1e7, without the time of a division.
	unitHigh = 0x1.ad7f2p-24
	unitLow  = 1e-7 - unitHigh
)

// Pack fills dst from fixes, and reports whether Unpack would give the same back.
func Pack(dst []Packed, fixes []Fix, epoch int64) bool {
	return best.pack(dst[:len(fixes)], fixes, epoch)
}

func packGo(dst []Packed, fixes []Fix, epoch int64) bool {
	var lost uint64
	for i := range dst[:len(fixes)] {
		f := &fixes[i]
		lat, lon, when := tenMillionths(f.Lat), tenMillionths(f.Lon), (f.Time-epoch)<<TagBits
		dst[i] = Packed{when | int64(f.Tag), lat, lon}
		lost |= difference(lat, f.Lat) | difference(lon, f.Lon) | uint64((when>>TagBits+epoch)^f.Time) | uint64(f.Tag>>TagBits)
	}
	return lost == 0
}

func tenMillionths(x float64) int32 {
	if math.IsNaN(x) {
		return missing
	}
	return int32(math.Float64bits(float64(x*1e7) + signedRounder))
}

func degrees(k int32) float64 {
	if k == missing {
		return math.NaN()
	}
	return float64(float64(k)*unitHigh) + float64(float64(k)*unitLow)
}

func difference(k int32, x float64) uint64 {
	if math.IsNaN(x) {
		return 0
	}
	return math.Float64bits(degrees(k)) ^ math.Float64bits(x)
}

// Tag returns the tag.
func (p Packed) Tag() uint32 { return uint32(uint16(p.When)) }

// Unpack returns the fix.
func (p Packed) Unpack(epoch int64) Fix {
	return Fix{p.When>>TagBits + epoch, p.Tag(), degrees(p.Lat), degrees(p.Lon)}
}

// A Move sends the next N items, of which there is at least one, to the places from To on.
type Move struct{ To, N uint32 }

// Unpack moves packed fixes into dst, and replaces each tag with its entry in tags. The caller makes sure that the moves
// and tags are in range.
func Unpack(dst []Fix, packed []Packed, moves []Move, epoch int64, tags []uint32) {
	if len(moves) > 0 {
		best.unpack(dst, packed, moves, epoch, tags)
	}
}

func unpackGo(dst []Fix, packed []Packed, moves []Move, epoch int64, tags []uint32) {
	for _, move := range moves {
		to := dst[move.To:][:move.N]
		for i, p := range packed[:len(to)] {
			to[i].Time, to[i].Tag, to[i].Lat, to[i].Lon = p.When>>TagBits+epoch, tags[p.Tag()], degrees(p.Lat), degrees(p.Lon)
		}
		packed = packed[move.N:]
	}
}
