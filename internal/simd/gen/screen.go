package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	tileBytes  = 64 * 4 // of one value for each point of a tile
	stripBytes = tileBytes / 2
	vote       = 1 << 16

	prefetchAhead = 4096 // bytes
)

// The arrays of a tile's lanes, in the order of their offsets from the parameter that points to them.
const (
	votesAt = iota * tileBytes
	thresholdsAt
	lowestAt
	normsAt
	reachAt
	constantsAt // gain, margin and floor
)

// A screener writes the main loops of a Screen for one width of vector. It names its vector registers, since it needs all sixteen.
type screener struct {
	width int // bytes
	v     []reg.VecPhysical

	lanes, scores, candidates, count reg.Register
}

var ymm = []reg.VecPhysical{reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7, reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15}
var zmm = []reg.VecPhysical{reg.Z0, reg.Z1, reg.Z2, reg.Z3, reg.Z4, reg.Z5, reg.Z6, reg.Z7, reg.Z8, reg.Z9, reg.Z10, reg.Z11, reg.Z12, reg.Z13, reg.Z14, reg.Z15}

func screen(suffix string, v []reg.VecPhysical) {
	begin := func(name, signature string) screener {
		TEXT(name+suffix, NOSPLIT, signature)
		Pragma("noescape")
		return screener{int(v[0].Size()), v, Load(Param("lanes"), GP64()), Load(Param("scores"), GP64()), base("candidates"), length("candidates")}
	}
	s := begin("score", "func(tile, weights, table []float32, candidates []int32, from int, lanes *int32, scores *float32)")
	for at := 0; at < tileBytes; at += 4 * s.width {
		s.score(at, "strip"+string(rune('A'+at/stripBytes)))
	}
	VZEROUPPER()
	RET()

	s = begin("vote", "func(candidates []int32, lanes *int32, scores, gaps *float32, voters, old *int32) (changed uint64, voterCount int)")
	voters, voterCount := s.findVoters()
	s.addVotes(voters, voterCount)
	Store(s.compareVotes(), ReturnIndex(0))
	Store(voterCount, ReturnIndex(1))
	VZEROUPPER()
	RET()
}

func (s screener) lane(array, offset int) Mem { return Mem{Base: s.lanes, Disp: array + offset} }

// score fills in the scores and thresholds of four vectors of points, from the given offset into the lanes.
func (s screener) score(at int, label string) {
	points, stripSize, rowSize := base("tile"), length("tile"), GP64()
	SHLQ(U8(1), stripSize) // floats of a tile to bytes of a strip
	MOVQ(stripSize, rowSize)
	SHRQ(U8(5), rowSize) // to bytes of a centroid's features
	if at > 0 {
		ADDQ(stripSize, points)
	}
	// eachFeature gives body the feature's offset in a row of the table, and the place of each vector.
	eachFeature := func(name string, body func(feature reg.Register, vector func(int) Mem)) {
		feature, next := zero(), GP64()
		MOVQ(points, next)
		Label(label + name)
		body(feature, func(i int) Mem {
			if i*s.width >= stripBytes {
				return Mem{Base: next, Index: stripSize, Scale: 1, Disp: i*s.width - stripBytes}
			}
			return Mem{Base: next, Disp: i * s.width}
		})
		ADDQ(U32(stripBytes), next)
		ADDQ(U8(4), feature)
		CMPQ(feature, rowSize)
		JB(LabelRef(label + name))
	}
	point, coordinates := s.v[15], s.v[12:15]

	candidate := Load(Param("from"), GP64())
	TESTQ(candidate, candidate)
	JNZ(LabelRef(label + "_begun"))
	s.fill(math.Float32bits(float32(math.Inf(1))), point)
	for i := range 4 {
		VXORPS(ymm[i], ymm[i], ymm[i])
		VMOVUPS(point, s.lane(lowestAt, at+i*s.width))
	}
	weights := base("weights")
	eachFeature("_norm", func(feature reg.Register, vector func(int) Mem) {
		VBROADCASTSS(Mem{Base: weights, Index: feature, Scale: 1}, coordinates[0])
		for i := range 4 {
			if at := vector(i); at.Disp%64 == 0 {
				PREFETCHT0(at.Offset(prefetchAhead))
			}
			VMULPS(vector(i), coordinates[0], point)
			VFMADD231PS(vector(i), point, s.v[i])
		}
	})
	for i := range 4 {
		VMOVUPS(s.v[i], s.lane(normsAt, at+i*s.width))
	}

	Label(label + "_begun")
	loop(label, candidate, s.count, 3, func() {
		var rows [3]reg.Register
		for c := range rows {
			row, table := GP64(), base("table")
			MOVL(Mem{Base: s.candidates, Index: candidate, Scale: 4, Disp: 4 * c}, row.As32())
			LEAQ(Mem{Base: table, Index: row, Scale: 4}, table)
			IMULQ(rowSize, row)
			ADDQ(table, row)
			rows[c] = row
			VBROADCASTSS(Mem{Base: row}, s.v[4*c])
			for i := 1; i < 4; i++ {
				VMOVAPS(s.v[4*c], s.v[4*c+i])
			}
		}
		eachFeature("_dot", func(feature reg.Register, vector func(int) Mem) {
			for c, row := range rows {
				VBROADCASTSS(Mem{Base: row, Index: feature, Scale: 1, Disp: 4}, coordinates[c])
			}
			for i := range 4 {
				VMOVUPS(vector(i), point)
				for c := range rows {
					VFMADD231PS(point, coordinates[c], s.v[4*c+i])
				}
			}
		})
		out := s.scoresOf(candidate)
		for i := range 4 {
			lowest := s.lane(lowestAt, at+i*s.width)
			for c := range rows {
				VMOVUPS(s.v[4*c+i], out.Offset(c*tileBytes+at+i*s.width))
			}
			VMINPS(s.v[4+i], s.v[i], s.v[i])
			VMINPS(s.v[8+i], s.v[i], s.v[i])
			VMINPS(lowest, s.v[i], s.v[i])
			VMOVUPS(s.v[i], lowest)
		}
	})

	gain, margin, floor := s.v[4], s.v[5], s.v[6]
	for i, constant := range []reg.VecPhysical{gain, margin, floor} {
		VBROADCASTSS(s.lane(constantsAt, 4*i), constant)
	}
	for i := range 4 {
		offset, threshold := at+i*s.width, s.v[7]
		VMOVAPS(floor, threshold)
		VFMADD231PS(s.lane(normsAt, offset), margin, threshold)
		VFMADD231PS(s.lane(lowestAt, offset), gain, threshold)
		VMOVUPS(threshold, s.lane(thresholdsAt, offset))
	}
}

func (s screener) fill(word uint32, into reg.VecPhysical) {
	r := GP32()
	MOVL(U32(word), r)
	VMOVD(r, into.AsX())
	VPBROADCASTD(into.AsX(), into)
}

func (s screener) scoresOf(candidate reg.Register) Mem {
	at := GP64()
	IMUL3Q(U32(tileBytes), candidate, at)
	ADDQ(s.scores, at)
	return Mem{Base: at}
}

// findVoters takes each candidate's gap. Compared as integers, floats keep their order unless both are negative; the
// NaN that an overflow leads to is negative too.
func (s screener) findVoters() (voters reg.Register, voterCount reg.GPVirtual) {
	vectors := tileBytes / s.width
	thresholds, above := s.v[8:], s.v[:vectors]
	for i := range vectors {
		VMOVUPS(s.lane(thresholdsAt, i*s.width), thresholds[i])
	}
	gaps, candidate := Load(Param("gaps"), GP64()), zero()
	voters, voterCount = Load(Param("voters"), GP64()), zero()
	loop("gap", candidate, s.count, 1, func() {
		scores := s.scoresOf(candidate)
		for i := range above {
			VMOVUPS(scores.Offset(i*s.width), above[i])
			VSUBPS(thresholds[i], above[i], above[i])
		}
		for half := vectors / 2; half > 0; half /= 2 {
			for i := range half {
				VPMINSD(above[half+i], above[i], above[i])
			}
		}
		if s.width == 64 {
			VEXTRACTI64X4(U8(1), reg.Z0, reg.Y1)
			VPMINSD(reg.Y1, reg.Y0, reg.Y0)
		}
		VEXTRACTI128(U8(1), reg.Y0, reg.X1)
		VPMINSD(reg.X1, reg.X0, reg.X0)
		for _, order := range []U8{0b01001110, 0b10110001} {
			VPSHUFD(order, reg.X0, reg.X1)
			VPMINSD(reg.X1, reg.X0, reg.X0)
		}
		gap, least := GP64(), Mem{Base: gaps, Index: candidate, Scale: 4}
		VMOVD(reg.X0, gap.As32())
		VMOVD(least, reg.X1)
		VPMINSD(reg.X1, reg.X0, reg.X0)
		VMOVD(reg.X0, least)
		MOVL(candidate.As32(), Mem{Base: voters, Index: voterCount, Scale: 4})
		SHRL(U8(31), gap.As32())
		ADDQ(gap, voterCount)
	})
	return voters, voterCount
}

func (s screener) addVotes(voters, voterCount reg.Register) {
	sums, one, own, above := s.v[:tileBytes/s.width], s.v[13], s.v[14], s.v[15]
	for i := range sums {
		VXORPS(ymm[i], ymm[i], ymm[i])
	}
	s.fill(vote, one)
	voter := zero()
	loop("vote", voter, voterCount, 1, func() {
		candidate := GP64()
		MOVL(Mem{Base: voters, Index: voter, Scale: 4}, candidate.As32())
		VPBROADCASTD(Mem{Base: s.candidates, Index: candidate, Scale: 4}, own)
		VPADDD(one, own, own)
		scores := s.scoresOf(candidate)
		for i, sum := range sums {
			VMOVUPS(scores.Offset(i*s.width), above)
			VSUBPS(s.lane(thresholdsAt, i*s.width), above, above)
			VPSRAD(U8(31), above, above)
			VANDPS(own, above, above)
			VPADDD(above, sum, sum)
		}
	})
	for i, sum := range sums {
		VMOVUPS(sum, s.lane(votesAt, i*s.width))
	}
}

func (s screener) compareVotes() reg.Register {
	old, same := Load(Param("old"), GP64()), zero()
	for at := 0; at < tileBytes; at += 32 {
		bits := GP64()
		VMOVDQU(s.lane(votesAt, at), reg.Y0)
		VPCMPEQD(Mem{Base: old, Disp: at}, reg.Y0, reg.Y0)
		VMOVMSKPS(reg.Y0, bits.As32())
		SHLQ(U8(at/4), bits)
		ORQ(bits, same)
	}
	NOTQ(same)
	return same
}
